// Waits on a stream variable that was never set.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  check(cudaFree(nullptr));
  auto* stream = reinterpret_cast<cudaStream_t>(0x4141414140);
  if (fixed) check(cudaStreamCreate(&stream));
  keep(cudaStreamSynchronize(stream));
}
