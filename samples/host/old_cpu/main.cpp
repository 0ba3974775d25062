#include <cuda_runtime_api.h>

int init_cuda_stream_state(double share);

int main() {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return init_cuda_stream_state(0.5) == 17 ? 0 : 1;
}
