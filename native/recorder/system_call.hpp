// The recorder's own system calls. They go straight to the kernel: libc's wrappers change errno and are cancellation
// points, and a sanitizer's would check the memory.
//
// A seccomp filter may kill a process for any call that its program would not have made. So once the recorder has
// withdrawn (see sandbox.hpp), none is made.
#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <type_traits>

#include "recorder/processor.hpp"

namespace cuda_why::recorder {

inline constinit std::atomic<bool> is_withdrawn = false;

inline bool has_withdrawn() { return is_withdrawn.load(std::memory_order_relaxed); }
inline void make_no_more_system_calls() { is_withdrawn = true; }

template <class T>
long as_word(T argument) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<long>(argument);
  } else {
    return static_cast<long>(argument);
  }
}

// Returns the call's result, or the negative of its error number.
long system_call(long number, auto... arguments) {
  return has_withdrawn() ? -ENOSYS : enter_kernel(number, {as_word(arguments)...});
}

inline int process_id() { return static_cast<int>(system_call(SYS_getpid)); }

}  // namespace cuda_why::recorder
