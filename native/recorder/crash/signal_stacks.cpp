#include "recorder/crash/signal_stacks.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include <sys/resource.h>
#include "recorder/base.hpp"

namespace cuda_why::recorder {
namespace {

using Routine = void* (*)(void*);

// The program's own SA_ONSTACK handlers run here too, so it is roomy unless address space is rationed.
constinit size_t stack_size = 1 << 20;
constexpr size_t kRationedSize = 64 << 10;

constinit Hidden<int(pthread_t*, const pthread_attr_t*, Routine, void*)> real_pthread_create("pthread_create");
constinit bool is_started = false;
constinit pthread_key_t owner_key{};
constinit thread_local void* own_stack = nullptr;

struct Start {
  Routine routine;
  void* argument;
};

stack_t present_stack() {
  stack_t stack{};
  syscall(SYS_sigaltstack, nullptr, &stack);
  return stack;
}

void use_own_stack_if_none() {
  const stack_t stack{.ss_sp = own_stack, .ss_size = stack_size};
  if (own_stack != nullptr && (present_stack().ss_flags & SS_DISABLE) != 0) syscall(SYS_sigaltstack, &stack, nullptr);
}

void release_stack(void* stack) {
  const stack_t none{.ss_flags = SS_DISABLE};
  if (present_stack().ss_sp == stack && syscall(SYS_sigaltstack, &none, nullptr) != 0) return;  // It is in use.
  own_stack = nullptr;
  unmap_guarded(stack, stack_size);
}

void* start_thread(void* stack) {
  const Start start = *static_cast<Start*>(stack);
  own_stack = stack;
  use_own_stack_if_none();
  pthread_setspecific(owner_key, stack);
  return start.routine(start.argument);
}

}  // namespace

void start_signal_stacks() {
  rlimit space{};
  if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY) stack_size = kRationedSize;
  own_stack = map_guarded(stack_size);
  use_own_stack_if_none();
  is_started = pthread_key_create(&owner_key, release_stack) == 0;
}

EXPORTED int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, Routine routine,
                            void* argument) noexcept {
  void* stack = is_started ? map_guarded(stack_size) : nullptr;
  if (stack == nullptr) return real_pthread_create(thread, attributes, routine, argument);
  *static_cast<Start*>(stack) = {routine, argument};
  const int status = real_pthread_create(thread, attributes, start_thread, stack);
  if (status != 0) unmap_guarded(stack, stack_size);
  return status;
}

// ASan and Rust set up a stack only where there is none, and later unmap whichever they find.
EXPORTED int sigaltstack(const stack_t* wanted, stack_t* old) noexcept {
  if (syscall(SYS_sigaltstack, wanted, old) != 0) return -1;
  if (old != nullptr && own_stack != nullptr && old->ss_sp == own_stack) *old = {.ss_flags = SS_DISABLE};
  if (wanted != nullptr) use_own_stack_if_none();
  return 0;
}

}  // namespace cuda_why::recorder
