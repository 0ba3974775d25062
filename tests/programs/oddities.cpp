// Usage: oddities MODE. Small crashes that exercise unwinding, naming and the reading of last words.
#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cassert>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <vector>

extern "C" void __cudaUnregisterFatBinary(void** module);

int* volatile nowhere = nullptr;

inline void inlined_store(int* where) {
  *where = 1;  // MARK: inlined store
}

[[gnu::noipa]] void outer_store() {
  inlined_store(nowhere);  // MARK: outer store
}

[[gnu::noipa]] int jump_to(long address) { return reinterpret_cast<int (*)()>(address)() + 1; }

[[gnu::noipa]] int unregister() {
  __cudaUnregisterFatBinary(reinterpret_cast<void**>(8));
  return 1;
}

[[gnu::noipa]] int sum(const volatile char* values, size_t count) {
  int total = 0;
  for (size_t i = 0; i < count; ++i) total += values[i];
  return total;
}

[[gnu::noipa]] int huge_frame() {
  volatile char local[32 << 20];
  local[0] = 1;
  return local[0];
}

[[gnu::noipa, gnu::optimize("stack-protector-all")]] void smash(size_t count) {
  char local[8];
  for (size_t i = 0; i < count; ++i) static_cast<volatile char*>(local)[i] = 'A';
}

struct Custom : std::runtime_error {
  using runtime_error::runtime_error;
};

int main(int argc, char** argv) {
  const std::string_view mode = argv[1];
  int version = 0;
  cudaRuntimeGetVersion(&version);
  std::vector<std::thread> idle;
  for (int i = 0; i < 3 && mode == "threads"; ++i) idle.emplace_back(pause);
  if (mode == "threads") usleep(100'000);
  if (mode == "inlined" || mode == "threads") outer_store();
  if (mode == "wild") return jump_to(0xe);
  if (mode == "impossible-jump") return jump_to(0x4141414141414141);
  if (mode == "tail-call") return unregister();
  if (mode == "bad-argument") return cudaRuntimeGetVersion(reinterpret_cast<int*>(8)) + 1;
  if (mode == "huge-frame") return huge_frame();
  if (mode == "throw") throw Custom(argv[argc - 1]);
  if (mode == "rethrow") std::rethrow_exception(std::make_exception_ptr(std::out_of_range("row 7")));
  if (mode == "throw-int") throw 7;
  if (mode == "assert") assert(argc == 99);
  if (mode == "smash") smash(160);
  if (mode == "abort") std::abort();
#ifdef __aarch64__
  if (mode == "newest-cpu") asm volatile(".inst 0x2598e3e0");  // SVE's ptrue.
#else
  if (mode == "newest-cpu") asm volatile(".byte 0x8f, 0xe8, 0x78, 0xc2, 0xc0, 0x01");  // XOP, which no current CPU has.
#endif
  if (mode == "sleep") pause();
  if (mode == "reserved")
    return sum(static_cast<char*>(mmap(nullptr, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + (32 << 20),
               1);
  if (mode == "overrun" || mode == "freed") {
    auto* block =
        static_cast<char*>(mmap(nullptr, 3 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    munmap(block + (1 << 20), 1 << 20);
    return mode == "overrun" ? sum(block, 2 << 20) : sum(block + (1 << 20) + 16, 1);
  }
  return 0;
}
