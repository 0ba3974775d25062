// Gives cuBLAS an alpha in device memory without setting its pointer mode.
#include <cuda_runtime_api.h>

#include "../sample.hpp"
#include "gemm.hpp"

void sample(bool fixed) {
  const float host_alpha = 1;
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  keep(gemm(handle, fixed ? &host_alpha : new_matrix(), new_matrix(), new_matrix()));
}
