// An extension that registers a kernel by hand, as nvcc's generated code does. It then writes over the record that
// the runtime gave it, which nothing notices until the runtime's exit handler walks that record.
#include <cstring>

extern "C" void** __cudaRegisterFatBinary(void* image);
extern "C" void __cudaRegisterFatBinaryEnd(void** module);
extern "C" void __cudaRegisterFunction(void** module, const void* host, const char* device, const char* name, int limit,
                                       void* tid, void* bid, void* block, void* grid, int* warp);

namespace {

const long kNoCode[16] = {};
struct {
  int magic = 0x466243b1;  // FATBINC_MAGIC, from <fatbinary_section.h>.
  int version = 1;
  const void* code = kNoCode;
  void* unused = nullptr;
} image;

}  // namespace

extern "C" void run() {
  void** module = __cudaRegisterFatBinary(&image);
  __cudaRegisterFunction(module, &image, "kernel", "kernel", -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  __cudaRegisterFatBinaryEnd(module);
#ifndef FIXED
  std::memset(module, 0x41, 128);
#endif
}
