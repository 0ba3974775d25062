// Hands device memory to an MPI that is not CUDA-aware.
#include <cuda_runtime_api.h>
#include <mpi.h>

#include <vector>

#include "../sample.hpp"

void sample(bool fixed) {
  constexpr int kCount = 1024;
  MPI_Init(nullptr, nullptr);
  std::vector<float> staged(kCount);
  std::vector<float> sums(kCount);
  void* gradients = nullptr;
  check(cudaMalloc(&gradients, kCount * sizeof(float)));
  check(cudaMemcpy(staged.data(), gradients, kCount * sizeof(float), cudaMemcpyDeviceToHost));
  MPI_Allreduce(fixed ? staged.data() : gradients, sums.data(), kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
}
