// Writes past a host buffer. cuBLASLt is merely the next to allocate.
#include <cublasLt.h>

#include <cstdlib>
#include <cstring>

#include "../sample.hpp"

void sample(bool fixed) {
  constexpr size_t kCount = 10'000;
  void* values = std::malloc(fixed ? (kCount + 8) * sizeof(float) : kCount * sizeof(float));
  keep(values);
  keep(std::memset(values, 0xff, (kCount + 8) * sizeof(float)));
  for (int i = 0; i < 10'000; ++i) {
    cublasLtMatmulDesc_t descriptor = nullptr;
    cublasLtMatmulDescCreate(&descriptor, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  }
}
