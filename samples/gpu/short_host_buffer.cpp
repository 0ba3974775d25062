// Copies more bytes than the host buffer has.
#include <cuda_runtime_api.h>

#include <vector>

#include "../sample.hpp"

void sample(bool fixed) {
  constexpr size_t kBytes = 256 << 20;
  void* device = nullptr;
  check(cudaMalloc(&device, kBytes));
  const std::vector<char> host(fixed ? kBytes : 1 << 20);
  keep(cudaMemcpy(device, host.data(), kBytes, cudaMemcpyHostToDevice));
}
