// A stand-in for the CUDA runtime, shared or static, since the real one accepts no driver but NVIDIA's. It reaches the
// driver as the real one does: through dlopen, dlsym and cuGetProcAddress, which it first asks for itself.
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace cudart {

using GetProcAddress = int(const char*, void**, int, uint64_t, int*);
constexpr int kVersion = 13000;
constexpr int kUnloading = 4;

static GetProcAddress* get_proc_address = nullptr;
static bool has_shut_down = false;

template <class... Arguments>
[[gnu::noipa]] static int call(const char* name, Arguments... arguments) {
  void* function = nullptr;
  int status = get_proc_address(name, &function, kVersion, 0, nullptr);
  if (status == 0) status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  asm volatile("");
  return status;
}

static void shut_down() {
  has_shut_down = true;
  call("cuDevicePrimaryCtxRelease", 0);
  asm volatile("");
}

static bool start() {
  get_proc_address = reinterpret_cast<GetProcAddress*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  get_proc_address("cuGetProcAddress", reinterpret_cast<void**>(&get_proc_address), kVersion, 0, nullptr);
  void* context = nullptr;
  return call("cuDevicePrimaryCtxRetain", &context, 0) == 0 && std::atexit(shut_down) == 0;
}

[[gnu::always_inline]] static inline int driver(const char* name, auto... arguments) {
  static const bool has_started = start();
  const int status = has_started && !has_shut_down ? call(name, arguments...) : kUnloading;
  asm volatile("");
  return status;
}

}  // namespace cudart

using cudart::driver;

extern "C" {
int cudaDeviceReset() { return driver("cuDevicePrimaryCtxReset", 0); }
int cudaStreamCreate(void** stream) { return driver("cuStreamCreate", stream, 0); }
int cudaStreamDestroy(void* stream) { return driver("cuStreamDestroy", stream); }
int cudaStreamSynchronize(void* stream) { return driver("cuStreamSynchronize", stream); }
int cudaEventCreate(void** event) { return driver("cuEventCreate", event, 0); }
int cudaEventDestroy(void* event) { return driver("cuEventDestroy", event); }
int cudaEventRecord(void* event, void* stream) { return driver("cuEventRecord", event, stream); }
int cudaMalloc(void** memory, size_t size) { return driver("cuMemAlloc", memory, size); }
int cudaFree(void* memory) { return driver("cuMemFree", memory); }
int cudaMallocHost(void** memory, size_t size) { return driver("cuMemHostAlloc", memory, size, 0); }
int cudaFreeHost(void* memory) { return driver("cuMemFreeHost", memory); }
int cudaLaunchHostFunc(void* stream, void (*function)(void*), void* data) {
  return driver("cuLaunchHostFunc", stream, function, data);
}
const char* cudaGetErrorString(int /*status*/) { return "unknown error"; }
}
