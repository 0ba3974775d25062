// Usage: app [async]. The last block of threads runs past the buffer's end, and nothing notices.
#include <cstdio>

constexpr int kCount = 1000;
constexpr int kThreads = 256;

__global__ void add_one(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main(int argc, char** /*argv*/) {
  float* values = nullptr;
  constexpr size_t kBytes = kCount * sizeof(float);
  argc > 1 ? cudaMallocAsync(&values, kBytes, nullptr) : cudaMalloc(&values, kBytes);
  cudaMemset(values, 0, kBytes);
  add_one<<<(kCount + kThreads - 1) / kThreads, kThreads>>>(values);
  const cudaError_t status = cudaDeviceSynchronize();
  std::puts(cudaGetErrorName(status));
  return status != cudaSuccess;
}
