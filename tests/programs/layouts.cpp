// Usage: layouts STATE [on-thread]. As descriptors.cpp, but it needs only the oldest glibc and cuBLASLt.
#include <pthread.h>

#include <cstdio>
#include <cstring>

extern "C" {
int cublasLtMatrixLayoutCreate(void** layout, int type, size_t rows, size_t columns, long stride);
int cublasLtMatrixLayoutDestroy(void* layout);
int cublasLtMatrixLayoutGetAttribute(void* layout, int attribute, void* out, size_t size, size_t* written);
}

void* use(void* argument) {
  const char* state = static_cast<const char*>(argument);
  if (std::strcmp(state, "newest-cpu") == 0) asm volatile("vpxor %ymm0, %ymm0, %ymm0");
  void* layouts[64] = {};
  std::puts("Made:");  // stdout's buffer must not take a freed layout's place.
  for (void*& layout : layouts) cublasLtMatrixLayoutCreate(&layout, 0, 8, 8, 8);
  void* layout = layouts[61];
  std::printf("%p\n", layout);
  std::fflush(stdout);
  // A thread's cache holds only so many blocks of a size. Later ones go to the arena's bins.
  for (size_t i = 0; i < 60 && std::strcmp(state, "freed-to-bin") == 0; i += 2) cublasLtMatrixLayoutDestroy(layouts[i]);
  if (std::strncmp(state, "freed", 5) == 0) cublasLtMatrixLayoutDestroy(layout);
  constexpr int kRows = 2;
  size_t size = 0;
  std::printf("%d\n", cublasLtMatrixLayoutGetAttribute(layout, kRows, reinterpret_cast<void*>(0x10), 8, &size));
  return nullptr;
}

int main(int argc, char** argv) {
  pthread_t thread{};
  if (argc > 2 && pthread_create(&thread, nullptr, use, argv[1]) == 0) pthread_join(thread, nullptr);
  use(argv[1]);
}
