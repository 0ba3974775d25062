// Uses cuBLAS correctly. The mistake is in how it is linked or run, which brings in another release's libcublasLt.
#include <cublas_v2.h>

#include "../sample.hpp"

void sample(bool /*fixed*/) {
  cublasHandle_t handle = nullptr;
  if (cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS) keep(cublasDestroy(handle));
}
