// A wrapper that owns a cuBLASLt descriptor is copied, so both copies destroy it.
#include <cublasLt.h>

#include "../sample.hpp"

struct Matmul {
  cublasLtMatmulDesc_t descriptor = nullptr;
  Matmul() { cublasLtMatmulDescCreate(&descriptor, CUBLAS_COMPUTE_32F, CUDA_R_32F); }
  [[gnu::noinline]] ~Matmul() { keep(cublasLtMatmulDescDestroy(descriptor)); }
};

void sample(bool fixed) {
  const Matmul first;
  const Matmul second = fixed ? Matmul() : first;
}
