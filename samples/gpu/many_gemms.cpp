// Uses cuBLAS correctly, in several of the ways that reach libcublasLt.
#include <cuda_runtime_api.h>

#include "../sample.hpp"
#include "gemm.hpp"

void sample(bool /*fixed*/) {
  const float one = 1;
  float* in = new_matrix();
  float* out = new_matrix();
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  gemm(handle, &one, in, out);
  for (const cudaDataType type : {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F}) {
    for (const int side : {1, 8, 64}) {
      cublasGemmStridedBatchedEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &one, in, type, side, 0, in, type,
                                 side, 0, &one, out, type, side, side * side, 4, CUBLAS_COMPUTE_32F,
                                 CUBLAS_GEMM_DEFAULT);
    }
  }
  check(cudaDeviceSynchronize());
  keep(cublasDestroy(handle));
}
