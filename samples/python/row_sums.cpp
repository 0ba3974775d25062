// A PyTorch operator that sums a host tensor in a callback, and does not keep the tensor alive for it.
#include <ATen/core/Tensor.h>
#include <cuda_runtime_api.h>
#include <torch/library.h>

namespace {

struct Job {
  const float* values;
  int64_t count;
};

volatile float total;

void sum_rows(void* data) {
  const std::unique_ptr<Job> job(static_cast<Job*>(data));
  for (int64_t i = 0; i < job->count; ++i) total = total + job->values[i];
}

void queue(const at::Tensor& rows) {
  cudaLaunchHostFunc(nullptr, sum_rows, new Job{rows.data_ptr<float>(), rows.numel()});
}

}  // namespace

TORCH_LIBRARY(row_sums, library) { library.def("queue", queue); }
