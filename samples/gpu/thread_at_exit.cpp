// main returns while a detached thread is still in cuBLAS.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "../sample.hpp"
#include "gemm.hpp"

std::atomic<bool> stop;
std::atomic<int> steps;

void sample(bool fixed) {
  std::atexit([] { usleep(300'000); });  // A real program's other exit handlers take time too.
  std::thread worker([] {
    const float alpha = 1;
    float* in = new_matrix();
    float* out = new_matrix();
    cublasHandle_t handle = nullptr;
    cublasCreate(&handle);
    for (; !stop; ++steps) gemm(handle, &alpha, in, out);
  });
  while (steps < 1000) usleep(1000);
  stop = fixed;
  fixed ? worker.join() : worker.detach();
}
