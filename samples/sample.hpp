// What the one-file samples share. Each defines sample(), which makes its mistake unless it is given an argument.
#pragma once

#include <stdexcept>
#include <string>

[[gnu::noinline]] void sample(bool fixed);

// Keeps a value, and the frame that computed it, from being optimised away.
template <class T>
void keep(T value) {
  asm volatile("" : : "g"(value) : "memory");
}

#ifdef CUDART_VERSION
inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}
#endif

int main(int argc, char** /*argv*/) { sample(argc > 1); }  // NOLINT(misc-definitions-in-headers)
