// Destroys a stream that cudaDeviceReset has already destroyed.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  if (fixed) check(cudaStreamDestroy(stream));
  check(cudaDeviceReset());
  if (!fixed) keep(cudaStreamDestroy(stream));
}
