#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

constexpr int kSide = 256;

inline float* new_matrix() {
  void* matrix = nullptr;
  cudaMalloc(&matrix, sizeof(float) * kSide * kSide);
  return static_cast<float*>(matrix);
}

[[gnu::noinline]] inline bool gemm(cublasHandle_t handle, const float* alpha, float* in, float* out) {
  const float beta = 0;
  return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, alpha, in, kSide, in, kSide, &beta, out,
                     kSide) == CUBLAS_STATUS_SUCCESS;
}
