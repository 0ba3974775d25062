// A forked child touches its parent's managed memory.
#include <cuda_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../sample.hpp"

void sample(bool fixed) {
  void* values = nullptr;
  if (!fixed) check(cudaMallocManaged(&values, 4096));
  if (fork() == 0) {
    if (fixed) check(cudaMallocManaged(&values, 4096));
    *static_cast<volatile int*>(values) = 1;
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status != 0) _exit(1);
}
