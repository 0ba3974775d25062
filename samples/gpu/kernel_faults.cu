// Usage: app MISTAKE [fixed]. A kernel faults, and only the later wait can tell. It prints what that wait returned.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

constexpr long kBytes = 64 << 20;  // Large enough to be unmapped when it is freed.

__device__ __forceinline__ void twice(float* value) { *value *= 2; }

__global__ void scale_rows(float* rows, long stride) {
  const long row = blockIdx.x * blockDim.x + threadIdx.x;
  twice(rows + row * stride);
}

__global__ void copy_vectors(const float* in, float* out) {
  reinterpret_cast<float4*>(out)[threadIdx.x] = reinterpret_cast<const float4*>(in)[threadIdx.x];
}

__global__ void reverse_tile(float* values, int step) {
  __shared__ float tile[32];
  tile[threadIdx.x * step] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[31 - threadIdx.x];
}

// It ends without waiting for its store, so no warp is left by the time of the dump.
__global__ void clear_row(float* row) { row[threadIdx.x] = 0; }

float* allocate() {
  float* values = nullptr;
  cudaMalloc(&values, kBytes);
  return values;
}

void overrun(bool fixed) {
  float* rows = allocate();
  scale_rows<<<1, 32>>>(rows, 1);
  scale_rows<<<1, 32>>>(rows, fixed ? 2 : 1 << 24);
  scale_rows<<<1, 32>>>(rows, 3);
}

void freed(bool fixed) {
  float* rows = allocate();
  if (!fixed) cudaFree(rows);
  scale_rows<<<1, 32>>>(rows, 4);
}

void host_pointer(bool fixed) {
  float* rows = fixed ? allocate() : new float[4096];
  scale_rows<<<1, 32>>>(rows, 5);
}

void misaligned(bool fixed) { copy_vectors<<<1, 32>>>(allocate() + (fixed ? 4 : 1), allocate()); }

void shared_overrun(bool fixed) { reverse_tile<<<1, 32>>>(allocate(), fixed ? 1 : 4096); }

void ended_kernel(bool fixed) {
  float* rows = allocate();
  scale_rows<<<1, 32>>>(rows, 1);
  clear_row<<<1, 32>>>(rows + (fixed ? 32 : kBytes * 1024));
}

void graph(bool fixed) {
  float* rows = allocate();
  cudaStream_t stream = nullptr;
  cudaGraph_t captured = nullptr;
  cudaGraphExec_t step = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  scale_rows<<<1, 32, 0, stream>>>(rows, 6);
  cudaStreamEndCapture(stream, &captured);
  cudaGraphInstantiate(&step, captured);
  cudaGraphLaunch(step, stream);
  cudaStreamSynchronize(stream);
  if (!fixed) cudaFree(rows);
  cudaGraphLaunch(step, stream);
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(bool)> mistakes{
      {"overrun", overrun},       {"freed", freed}, {"host", host_pointer}, {"misaligned", misaligned},
      {"shared", shared_overrun}, {"graph", graph}, {"ended", ended_kernel}};
  cudaDeviceSynchronize();
  mistakes.at(argv[1])(argc > 2);
  const cudaError_t status = cudaDeviceSynchronize();
  std::fprintf(stderr, "the wait returned %s\n", cudaGetErrorName(status));
  return status != cudaSuccess;
}
