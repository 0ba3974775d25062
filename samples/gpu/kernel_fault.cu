// A kernel writes through a bad pointer, and a later, innocent call throws.
#include <cuda_runtime.h>

#include "../sample.hpp"

__global__ void fill(int* values) { values[threadIdx.x] = 1; }

void sample(bool fixed) {
  int* values = nullptr;
  if (fixed) check(cudaMalloc(&values, 4096));
  fill<<<1, 32>>>(values);
  check(cudaDeviceSynchronize());
}
