// Destroys a cuBLAS handle whose creation failed, and which still holds what was in memory before.
#include <cublas_v2.h>

#include <cstring>

#include "../sample.hpp"

void sample(bool fixed) {
  cublasHandle_t handle;
  std::memset(&handle, 0x41, sizeof(void*));
  const bool is_created = false;  // As after a cublasCreate that failed.
  if (is_created || !fixed) keep(cublasDestroy(handle));
}
