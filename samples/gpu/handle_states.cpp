// Usage: handle_states KIND live|freed. Makes a handle, destroys it or not, and queries it. A debugger that stops in
// the query sees each kind of handle in each state.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nccl.h>

#include <string_view>

[[gnu::noipa]] void before_query() {}

int main(int /*argc*/, char** argv) {
  const std::string_view kind = argv[1];
  const bool freed = argv[2] == std::string_view("freed");
  long storage[64] = {};
  void* answer = storage;
  cudaFree(nullptr);

  if (kind == "stream") {
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    if (freed) cudaStreamDestroy(stream);
    before_query();
    cudaStreamGetFlags(stream, static_cast<unsigned*>(answer));
  } else if (kind == "event") {
    cudaEvent_t event = nullptr;
    cudaEventCreate(&event);
    cudaEventRecord(event);
    cudaEventSynchronize(event);
    if (freed) cudaEventDestroy(event);
    before_query();
    cudaEventElapsedTime(static_cast<float*>(answer), event, event);
  } else if (kind == "context") {
    CUcontext context = nullptr;
    cuCtxCreate(&context, nullptr, 0, 0);
    if (freed) cuCtxDestroy(context);
    before_query();
    cuCtxGetApiVersion(context, static_cast<unsigned*>(answer));
  } else if (kind == "cublas") {
    cublasHandle_t handle = nullptr;
    cublasCreate(&handle);
    if (freed) cublasDestroy(handle);
    before_query();
    cublasGetVersion(handle, static_cast<int*>(answer));
  } else if (kind == "cublaslt") {
    cublasLtHandle_t handle = nullptr;
    cublasLtCreate(&handle);
    if (freed) cublasLtDestroy(handle);
    before_query();
    int count = 0;
    cublasLtMatmulAlgoGetIds(handle, CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 4,
                             static_cast<int*>(answer), &count);
  } else if (kind == "cudnn") {
    cudnnHandle_t handle = nullptr;
    cudnnCreate(&handle);
    if (freed) cudnnDestroy(handle);
    before_query();
    cudnnGetStream(handle, static_cast<cudaStream_t*>(answer));
  } else if (kind == "nccl") {
    ncclComm_t communicator = nullptr;
    ncclCommInitAll(&communicator, 1, nullptr);
    if (freed) ncclCommDestroy(communicator);
    before_query();
    ncclCommCount(communicator, static_cast<int*>(answer));
  }
}
