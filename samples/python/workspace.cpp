// A static workspace whose destructor frees device memory, and checks the result as PyTorch's code does.
#include <c10/cuda/CUDAException.h>

struct Workspace {
  void* memory = nullptr;
  void release() {
    if (memory != nullptr) C10_CUDA_CHECK(cudaFree(memory));
    memory = nullptr;
  }
  ~Workspace() { release(); }
};

static Workspace workspace;

extern "C" void reserve() { C10_CUDA_CHECK(cudaMalloc(&workspace.memory, 1 << 20)); }
extern "C" void release() { workspace.release(); }
