// Destroys a cuBLAS handle after cudaDeviceReset has destroyed the events that it holds.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  if (fixed) cublasDestroy(handle);
  check(cudaDeviceReset());
  if (!fixed) keep(cublasDestroy(handle));
}
