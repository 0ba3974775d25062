// Usage: app MISTAKE [fixed]. Mistakes with the handles and pointers of the other libraries.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

template <class T = float>
T* allocate(size_t bytes = 4096) {
  void* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return static_cast<T*>(memory);
}

struct Solver {
  cusolverDnHandle_t handle = nullptr;
  Solver() { cusolverDnCreate(&handle); }
  ~Solver() { cusolverDnDestroy(handle); }
};

int workspace_size(const Solver& solver) {
  int size = 0;
  return cusolverDnSgetrf_bufferSize(solver.handle, 8, 8, allocate(), 8, &size);
}

int size_from_copy(Solver copy) { return workspace_size(copy); }  // NOLINT(performance-unnecessary-value-param)

int solver_copy(bool fixed) {
  const Solver solver;
  return fixed ? workspace_size(solver) : size_from_copy(solver);
}

int destroyed_plan(bool fixed) {
  cufftHandle plan = 0;
  auto* values = allocate<cufftComplex>();
  cufftPlan1d(&plan, 64, CUFFT_C2C, 1);
  if (!fixed) cufftDestroy(plan);
  return cufftExecC2C(plan, values, values, CUFFT_FORWARD);
}

int aborted_communicator(bool fixed) {
  ncclComm_t communicator = nullptr;
  float* values = allocate();
  ncclCommInitAll(&communicator, 1, nullptr);
  if (!fixed) ncclCommAbort(communicator);
  return ncclAllReduce(values, values, 8, ncclFloat, ncclSum, communicator, nullptr);
}

int missing_interface(bool fixed) {
  setenv("NCCL_SOCKET_IFNAME", fixed ? "lo" : "=ib9", 1);
  ncclComm_t communicator = nullptr;
  return ncclCommInitAll(&communicator, 1, nullptr);
}

int freed_staging_buffer(bool fixed) {
  constexpr size_t kBytes = 64'000'000;
  void* staging = nullptr;
  void* on_gpu = nullptr;
  cudaMalloc(&on_gpu, kBytes);
  cudaMallocHost(&staging, kBytes);
  if (!fixed) cudaFreeHost(staging);
  return cudaMemcpyAsync(on_gpu, staging, kBytes, cudaMemcpyHostToDevice, nullptr);
}

int sparse_alpha(bool fixed) {
  cusparseHandle_t handle = nullptr;
  cusparseSpVecDescr_t x = nullptr;
  cusparseDnVecDescr_t y = nullptr;
  const float one = 1;
  cusparseCreate(&handle);
  cusparseCreateSpVec(&x, 8, 1, allocate(), allocate(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  cusparseCreateDnVec(&y, 8, allocate(), CUDA_R_32F);
  return cusparseAxpby(handle, fixed ? &one : allocate(), x, &one, y);
}

int host_generator(bool fixed) {
  curandGenerator_t generator = nullptr;
  float* values = allocate();
  (fixed ? curandCreateGenerator : curandCreateGeneratorHost)(&generator, CURAND_RNG_PSEUDO_DEFAULT);
  return curandGenerateUniform(generator, values, 64);
}

int unchecked_allocation(bool fixed) {
  allocate(1L << 30);
  float* values = allocate(fixed ? 4096 : 1L << 50);
  return cudaMemcpy(values, &fixed, 1, cudaMemcpyHostToDevice);
}

int copy_after_free(bool fixed) {
  float* values = allocate(64 << 20);
  if (!fixed) cudaFree(values);
  return cudaMemcpy(values, &fixed, 1, cudaMemcpyHostToDevice);
}

// Host memory that the host has not been given access to.
int host_mapping(bool fixed) {
  constexpr size_t kSize = 2 << 20;
  CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
  const CUmemAccessDesc access{where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr address = 0;
  allocate();
  cuMemCreate(&memory, kSize, &where, 0);
  cuMemAddressReserve(&address, kSize, 0, 0, 0);
  cuMemMap(address, kSize, 0, memory, 0);
  cuMemSetAccess(address, kSize, &access, 1);
  if (!fixed) cuMemUnmap(address, kSize);
  return *reinterpret_cast<volatile int*>(address) = 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, int (*)(bool)> mistakes{
      {"solver", solver_copy},          {"plan", destroyed_plan},      {"communicator", aborted_communicator},
      {"alpha", sparse_alpha},          {"generator", host_generator}, {"unchecked", unchecked_allocation},
      {"copy", copy_after_free},        {"mapping", host_mapping},     {"interface", missing_interface},
      {"staging", freed_staging_buffer}};
  const int status = mistakes.at(argv[1])(argc > 2);
  if (status != 0) std::fprintf(stderr, "failed with status %d\n", status);
  return status != 0;
}
