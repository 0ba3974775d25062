// Frees device memory twice, and destroys a stream after the runtime has shut down. It survives both.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

struct Worker {
  cudaStream_t stream = nullptr;
  [[gnu::noinline]] ~Worker() {
    if (stream != nullptr) keep(cudaStreamDestroy(stream));
  }
} worker;

void sample(bool fixed) {
  void* values = nullptr;
  check(cudaMalloc(&values, 4096));
  check(cudaFree(values));
  if (fixed) return;
  keep(cudaFree(values));
  check(cudaStreamCreate(&worker.stream));
}
