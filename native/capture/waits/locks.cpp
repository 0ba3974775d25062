#include "capture/waits/locks.hpp"

#include <linux/futex.h>
#include <pthread.h>

#include "capture/python/gil.hpp"
#include "capture/stack/name_frames.hpp"
#include "knowledge/libraries.hpp"
#include "support/names.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kDeepestInLibc = 6;  // Frames from the system call to the locking function.
constexpr size_t kLongestLockName = 200;

// The arguments of futex(2).
struct FutexCall {
  Address address;
  uint64_t operation;
  uint64_t expected;  // The thread sleeps while the futex has this value.
  Address timeout;

  // Only threads of this process can wake a private futex.
  bool is_private() const { return (operation & FUTEX_PRIVATE_FLAG) != 0; }
  bool is_wait() const {
    return has(std::array{FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_LOCK_PI}, static_cast<int>(operation) & FUTEX_CMD_MASK);
  }
};

// Without debug symbols only the exported function has a name, and a tail call may have hidden even that.
bool is_inside_function(const Process& process, std::span<const StackFrame> frames, std::string_view pattern) {
  for (const StackFrame& frame : frames.first(std::min(frames.size(), kDeepestInLibc))) {
    const auto own = process.function_at(frame.code_address());
    if (own && matches(own->name, pattern)) return true;
    const auto called = called_function(process, frame);
    if (called && matches(called->symbol, pattern)) return true;

    const Module* module = process.module_at(frame.code_address());
    const bool has_left_libc = module == nullptr || !is_system_runtime(module->path);
    if (has_left_libc) break;
  }
  return false;
}

// A debugger outside a container knows the threads by other numbers than glibc does.
bool glibc_uses_same_ids(const Process& process, const ThreadState& thread) {
  const std::string descriptor = process.bytes(process.descriptor_of(thread).value_or(0), kThreadDescriptorSize);
  bool has_id = false;
  for_each_entry<int>(descriptor, [&](int word) { has_id |= word == thread.id; });
  return has_id;
}

SeenWait wait_for_lock(const Process& process, WaitKind kind, Address lock) {
  SeenWait wait{{.kind = kind, .object = lock}};
  const Module* module = process.module_at(lock);
  if (module == nullptr) return wait;
  wait.library = module->index;
  if (const auto symbol = module->object_at(lock)) wait.name = abbreviate(demangle(symbol->name), kLongestLockName);
  return wait;
}

// `owner_field` is where the lock keeps its holder's thread id.
void set_holder(const Process& process, const ThreadState& waiter, const FutexCall& futex, Address owner_field,
                Wait& wait) {
  const int id = process.get<int>(owner_field).value_or(0);
  if (process.has_thread(id)) {
    wait.holder = id;
    return;
  }
  // The holder of a shared lock may be alive in another process.
  wait.holder_is_gone = id > 0 && futex.is_private() && glibc_uses_same_ids(process, waiter);
  if (wait.holder_is_gone) wait.holder = id;
}

SeenWait read_mutex(const Process& process, const ThreadState& waiter, const FutexCall& futex) {
  SeenWait wait = wait_for_lock(process, WaitKind::mutex, futex.address);
  set_holder(process, waiter, futex, futex.address + offsetof(pthread_mutex_t, __data.__owner), wait);
  return wait;
}

// glibc's pthread_rwlock_t, from 2.25 on. It starts with __readers, which is a futex too.
constexpr uint64_t kRwlockPhaseFutex = 8;     // __wrphase_futex
constexpr uint64_t kRwlockWritersFutex = 12;  // __writers_futex
constexpr uint64_t kRwlockWriter = 24;        // __cur_writer
constexpr unsigned kRwlockReaderShift = 3;    // __readers has three flags below its count.

// The three futexes are told apart by their alignment and their values.
Address start_of_rwlock(const FutexCall& futex) {
  if (futex.address % 8 != 0) return futex.address - kRwlockWritersFutex;
  const bool counts_readers = futex.expected >= 1U << kRwlockReaderShift;
  return counts_readers ? futex.address : futex.address - kRwlockPhaseFutex;
}

SeenWait read_rwlock(const Process& process, const ThreadState& waiter, const FutexCall& futex) {
  const Address lock = start_of_rwlock(futex);
  SeenWait wait = wait_for_lock(process, WaitKind::rwlock, lock);
  set_holder(process, waiter, futex, lock + kRwlockWriter, wait);
  if (!wait.holder) wait.readers = static_cast<int>(process.get<uint32_t>(lock).value_or(0) >> kRwlockReaderShift);
  wait.readers_are_threads = wait.readers > 0 && futex.is_private();
  return wait;
}

// Where the GIL lies differs between releases, but it points to a thread's state from just before its futexes.
std::optional<SeenWait> read_gil(const Process& process, const Interpreter& python, Address futex) {
  for (uint64_t back = sizeof(Gil); back <= sizeof(Gil) + sizeof(pthread_cond_t); back += alignof(Gil)) {
    const Address address = round_down(futex, alignof(Gil)) - back;
    const auto gil = process.get<Gil>(address);
    const bool looks_held = gil && gil->is_locked == 1 && gil->interval > 0;
    const auto holder = looks_held ? python.thread_of(gil->holder) : std::nullopt;
    if (!holder) continue;

    SeenWait wait{{.kind = WaitKind::gil, .is_endless = true, .object = address}, gil->switches};
    if (const ThreadState* thread = process.thread_with(*holder)) wait.holder = thread->id;
    return wait;
  }
  return std::nullopt;
}

// pthread_join waits on a word in the other thread's descriptor. The kernel wakes it, so the futex is not private.
const ThreadState* joined_thread(const Process& process, const ThreadState& waiter, const FutexCall& futex) {
  const ThreadState* joined = futex.is_private() ? nullptr : process.thread_with(futex.address);
  return joined != &waiter ? joined : nullptr;
}

// The lock of a FILE is glibc's _IO_lock_t: the futex, how often it has been taken, and its owner's pthread_t.
const ThreadState* holder_of_stdio_lock(const Process& process, const FutexCall& futex) {
  constexpr uint64_t kLockedWithWaiters = 2;
  constexpr uint64_t kCountField = 4;
  constexpr uint64_t kOwnerField = 8;
  const bool is_taken = futex.expected == kLockedWithWaiters && process.get<int>(futex.address + kCountField) > 0;
  const auto owner = is_taken ? process.word(futex.address + kOwnerField) : std::nullopt;
  return owner ? process.thread_with(*owner) : nullptr;
}

SeenWait read_glibc_wait(const Process& process, const ThreadState& waiter, std::span<const StackFrame> frames,
                         const FutexCall& futex) {
  if (is_inside_function(process, frames, "*pthread_rwlock_*lock*")) return read_rwlock(process, waiter, futex);
  if (is_inside_function(process, frames, "*pthread_mutex_*lock*")) return read_mutex(process, waiter, futex);
  if (const ThreadState* joined = joined_thread(process, waiter, futex))
    return {{.kind = WaitKind::join, .holder = joined->id}};
  if (const ThreadState* holder = holder_of_stdio_lock(process, futex)) {
    SeenWait wait = wait_for_lock(process, WaitKind::mutex, futex.address);
    wait.holder = holder->id;
    return wait;
  }
  return {{.kind = futex.is_private() ? WaitKind::futex : WaitKind::shared_futex, .object = futex.address}};
}

}  // namespace

std::optional<SeenWait> read_futex(const Process& process, const Interpreter& python, const ThreadState& thread,
                                   std::span<const StackFrame> frames, const SystemCall& call) {
  const FutexCall futex{.address = call.arguments[0],
                        .operation = call.arguments[1],
                        .expected = call.arguments[2],
                        .timeout = call.arguments[3]};
  if (!futex.is_wait()) return std::nullopt;
  if (auto gil = read_gil(process, python, futex.address)) return gil;
  SeenWait wait = read_glibc_wait(process, thread, frames, futex);
  wait.is_endless = futex.timeout == 0;
  return wait;
}

}  // namespace cuda_why
