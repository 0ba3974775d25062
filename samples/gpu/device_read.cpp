// Reads device memory on the host.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  void* values = nullptr;
  check(cudaMalloc(&values, 4096));
  int first = 0;
  if (fixed) {
    check(cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost));
  } else {
    first = *static_cast<int*>(values);
  }
  keep(first);
}
