// With -msse4.1 the compiler rounds with an instruction that an AMD Phenom lacks. With -march=armv8.1-a it counts with
// one that a Cortex-A57 lacks.
#include <atomic>
#include <cmath>

static std::atomic<int> streams;

int init_cuda_stream_state(double share) {
  return streams.fetch_add(1, std::memory_order_relaxed) + static_cast<int>(std::floor(share * 32) + std::ceil(share));
}
