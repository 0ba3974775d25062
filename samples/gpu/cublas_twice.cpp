// Destroys a cuBLAS handle twice.
#include <cublas_v2.h>

#include "../sample.hpp"

void sample(bool fixed) {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  cublasDestroy(handle);
  if (!fixed) keep(cublasDestroy(handle));
}
