// A static object launches a kernel before the file that defines the kernel has registered it.
#include <cuda_runtime.h>

#include "../sample.hpp"

__global__ void warm_up() {}

struct Engine {
  [[gnu::noinline]] Engine() {
    warm_up<<<1, 1>>>();
    check(cudaGetLastError());
  }
};

#ifdef FIXED
void sample(bool /*fixed*/) { static const Engine engine; }
#else
[[gnu::init_priority(200)]] Engine engine;  // Stands for an object in a file that is linked earlier.
void sample(bool /*fixed*/) {}
#endif
