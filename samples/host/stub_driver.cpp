// Calls what cuGetProcAddress gave it without a check. Run with the toolkit's stub, that is null.
#include <cuda.h>

#include "../sample.hpp"

void sample(bool fixed) {
  void* function = nullptr;
  const CUresult status = cuGetProcAddress("cuInit", &function, CUDA_VERSION, 0, nullptr);
  if (fixed && status != CUDA_SUCCESS) return;
  keep(reinterpret_cast<CUresult (*)(unsigned)>(function)(0));
}
