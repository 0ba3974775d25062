// Passes a value where CUDA wants the address of a variable.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  int version = 12;
  keep(cudaRuntimeGetVersion(fixed ? &version : reinterpret_cast<int*>(static_cast<long>(version))));
}
