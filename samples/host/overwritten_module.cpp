// An extension writes over the record that the runtime gave it for its kernels. Nothing notices until the runtime's
// exit handler walks that record.
#include <malloc.h>

#include <cstring>

extern "C" void** __cudaRegisterFatBinary(void* image);
extern "C" void __cudaRegisterFatBinaryEnd(void** module);
extern "C" void __cudaRegisterFunction(void** module, const void* host, const char* device, const char* name, int limit,
                                       void* tid, void* bid, void* block, void* grid, int* warp);

// What nvcc's generated code does, by hand: no nvcc of this runtime's time is at hand.
static void** register_kernel() {
  static const long no_code[16] = {};
  static struct {  // __fatBinC_Wrapper_t, from <fatbinary_section.h>.
    int magic = 0x466243b1;
    int version = 1;
    const void* code = no_code;
    void* unused = nullptr;
  } image;
  void** module = __cudaRegisterFatBinary(&image);
  __cudaRegisterFunction(module, &image, "kernel", "kernel", -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  return module;
}

extern "C" void run() {
  void** module = register_kernel();
  __cudaRegisterFatBinaryEnd(module);
#ifndef FIXED
  std::memset(module, 0x41, malloc_usable_size(module));
#endif
}
