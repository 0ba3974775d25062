// Destroys a stream twice.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamDestroy(stream));
  if (!fixed) keep(cudaStreamDestroy(stream));
}
