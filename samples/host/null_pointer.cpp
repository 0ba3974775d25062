// An ordinary null dereference, in a program that has used CUDA correctly.
#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include "../sample.hpp"

struct Settings {
  long unused[3];
  int runtime_version;
};

void sample(bool fixed) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  keep(cublasLtGetVersion());
  Settings found{};
  Settings* volatile settings = fixed ? &found : nullptr;
  settings->runtime_version = version;
  keep(&found);
}
