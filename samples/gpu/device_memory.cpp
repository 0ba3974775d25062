// Asks for more device memory than there is.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  void* values = nullptr;
  check(cudaMalloc(&values, fixed ? 1ULL << 20 : 1ULL << 40));
}
