// Reads a pinned buffer after freeing it.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

[[gnu::noinline]] void release(void* buffer) {
  check(cudaFreeHost(buffer));
  keep(buffer);
}

void sample(bool fixed) {
  void* buffer = nullptr;
  check(cudaMallocHost(&buffer, 8 << 20));
  if (!fixed) release(buffer);
  keep(static_cast<volatile int*>(buffer)[16]);
  if (fixed) release(buffer);
}
