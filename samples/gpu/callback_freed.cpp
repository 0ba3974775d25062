// Queues a host callback on a buffer, and frees the buffer without waiting.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <numeric>
#include <vector>

#include "../sample.hpp"

constexpr size_t kCount = 1 << 20;

void earlier_work(void* /*data*/) { usleep(200'000); }

void sum_rows(void* data) {
  const auto* values = static_cast<const float*>(data);
  keep(std::accumulate(values, values + kCount, 0.0F) > 0);
}

void sample(bool fixed) {
  check(cudaLaunchHostFunc(nullptr, earlier_work, nullptr));
  {
    std::vector<float> values(kCount, 1);
    check(cudaLaunchHostFunc(nullptr, sum_rows, values.data()));
    if (fixed) check(cudaStreamSynchronize(nullptr));
  }
  check(cudaStreamSynchronize(nullptr));
}
