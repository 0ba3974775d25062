// Multiplies with a cuBLAS handle that has been destroyed.
#include <cuda_runtime_api.h>

#include "../sample.hpp"
#include "gemm.hpp"

void sample(bool fixed) {
  const float alpha = 1;
  float* in = new_matrix();
  float* out = new_matrix();
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  if (!fixed) cublasDestroy(handle);
  keep(gemm(handle, &alpha, in, out));
}
