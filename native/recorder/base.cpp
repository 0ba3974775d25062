#include "recorder/base.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace cuda_why::recorder {
namespace {

constinit thread_local int known_thread_id = 0;

}  // namespace

alignas(kAlignment) constinit Record the_record{};

uint64_t now() {
  static uint64_t start = 0;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const uint64_t nanoseconds = time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
  if (start == 0) start = nanoseconds - 1;
  return nanoseconds - start;
}

int thread_id() {
  if (known_thread_id == 0) known_thread_id = static_cast<int>(syscall(SYS_gettid));
  return known_thread_id;
}

void forget_thread_id() { known_thread_id = 0; }

void nap() {
  const timespec length{.tv_nsec = 50'000};
  syscall(SYS_nanosleep, &length, nullptr);
}

// The kernel reads the signal set before it refuses the operation.
bool is_readable(uint64_t address) {
  const int before = errno;
  const bool was_read = address != 0 && syscall(SYS_rt_sigprocmask, ~0, address, nullptr, 8) != 0 && errno != EFAULT;
  errno = before;
  return was_read;
}

void* map_guarded(size_t size) {
  const size_t guard = getpagesize();
  const long start =
      syscall(SYS_mmap, nullptr, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
  if (start == -1) return nullptr;
  void* memory = &at<char>(start + guard);
  syscall(SYS_munlock, start, size + 2 * guard);        // Or mlockall would make all of it resident.
  syscall(SYS_madvise, memory, size, MADV_NOHUGEPAGE);  // Most programs touch little of it.
  if (syscall(SYS_mprotect, memory, size, PROT_READ | PROT_WRITE) == 0) return memory;
  syscall(SYS_munmap, start, size + 2 * guard);
  return nullptr;
}

Lock::Lock(std::atomic<bool>& flag) {
  constexpr int kSpins = 200;
  constexpr int kNaps = 5000;
  for (int attempt = 0; attempt < kSpins + kNaps; ++attempt) {
    if (!flag.exchange(true, std::memory_order_acquire)) {
      flag_ = &flag;
      return;
    }
    if (attempt >= kSpins) nap();
  }
  ++the_record.lost;
}

}  // namespace cuda_why::recorder
