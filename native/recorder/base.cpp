#include "recorder/base.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace cuda_why::recorder {
namespace {

constinit thread_local int known_thread_id = 0;
constinit uint64_t start_time = 0;
constinit std::atomic<uint64_t> latest_time = 0;

uint64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

}  // namespace

alignas(kAlignment) constinit Record the_record{};

uint64_t now() {
  const uint64_t nanoseconds = read_clock(CLOCK_MONOTONIC);
  if (start_time == 0) start_time = nanoseconds - 1;
  latest_time.store(nanoseconds - start_time, std::memory_order_relaxed);
  return nanoseconds - start_time;
}

uint64_t roughly_now() {
  const uint64_t nanoseconds = read_clock(CLOCK_MONOTONIC_COARSE);
  return std::max(nanoseconds - std::min(nanoseconds, start_time), latest_time.load(std::memory_order_relaxed));
}

int thread_id() {
  if (known_thread_id == 0) known_thread_id = static_cast<int>(system_call(SYS_gettid));
  return known_thread_id;
}

void forget_thread_id() { known_thread_id = 0; }

void nap() {
  const timespec length{.tv_nsec = 50'000};
  system_call(SYS_nanosleep, &length, nullptr);
}

// The kernel reads the signal set before it refuses the operation.
bool is_readable(uint64_t address) {
  constexpr int kNoOperation = -1;
  return address != 0 && system_call(SYS_rt_sigprocmask, kNoOperation, address, nullptr, kSignalSetSize) == -EINVAL;
}

bool read_limit(int resource, rlimit& limit) { return system_call(SYS_prlimit64, 0, resource, nullptr, &limit) == 0; }

void* map_guarded(size_t size) {
  constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const size_t guard = getpagesize();
  const long start = system_call(SYS_mmap, nullptr, size + 2 * guard, PROT_NONE, kPrivate, -1, 0);
  if (start < 0) return nullptr;

  // The kernel counts a mapping that may grow down as stack, not as data. The guard below keeps it from growing.
  void* memory = &at<char>(start + guard);
  const bool is_mapped =
      system_call(SYS_mmap, memory, size, PROT_NONE, kPrivate | MAP_FIXED | MAP_GROWSDOWN, -1, 0) >= 0;
  system_call(SYS_munlock, start, size + 2 * guard);        // Or mlockall would make all of it resident.
  system_call(SYS_madvise, memory, size, MADV_NOHUGEPAGE);  // Most programs touch little of it.
  if (is_mapped && system_call(SYS_mprotect, memory, size, PROT_READ | PROT_WRITE) == 0) return memory;
  system_call(SYS_munmap, start, size + 2 * guard);
  return nullptr;
}

bool Lock::wait_for(std::atomic<bool>& flag) {
  constexpr int kSpins = 200;
  constexpr int kNaps = 5000;
  for (int attempt = 0; attempt < kSpins + kNaps; ++attempt) {
    if (!flag.exchange(true, std::memory_order_acquire)) return true;
    if (attempt >= kSpins) nap();
  }
  ++the_record.lost;
  return false;
}

}  // namespace cuda_why::recorder
