// A trap instruction raises SIGILL too, on any CPU.
#include <cuda_runtime_api.h>

#include "../sample.hpp"

void sample(bool fixed) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  if (version > 0 && !fixed) __builtin_trap();
}
