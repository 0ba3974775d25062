// Records an event after destroying it.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  if (!fixed) check(cudaEventDestroy(event));
  keep(cudaEventRecord(event, nullptr));
}
