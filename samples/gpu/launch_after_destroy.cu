// Launches a kernel on a stream that has been destroyed.
#include "../sample.hpp"

__global__ void nothing() {}

void sample(bool fixed) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  if (!fixed) check(cudaStreamDestroy(stream));
  nothing<<<1, 1, 0, stream>>>();
  check(cudaDeviceSynchronize());
}
