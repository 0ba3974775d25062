#pragma once

namespace cuda_why {

// What an error message means. Rules see these, never the message's words.
enum class ErrorKind {
  // From CUDA.
  kernel_fault,
  gpu_hardware,
  device_memory,
  device_memory_on_host,
  shutting_down,
  not_initialised,
  forked,
  old_driver,
  stub_driver,
  split_driver,  // libcuda and the kernel module disagree.
  no_kernel,
  bad_handle,
  context_destroyed,
  already_destroyed,
  parent_destroyed,
  release_clash,  // A library found that its partner is of another release.
  other_cuda,
  // From the loader.
  undefined_symbol,
  missing_version,
  missing_library,
  // From glibc, the C++ runtime, sanitizers and the kernel.
  double_free,
  invalid_free,
  heap_damage,
  host_memory,
  shared_memory,
  stack_exhausted,
  host_memory_error,  // A checker caught the bad access itself.
  second_copy,        // A runtime found another copy of itself.
  peer_lost,          // Another rank of the job has gone, or stopped answering.
  built_for_other,    // A module found that it was built for another framework or ABI.
};

constexpr bool is_from_cuda(ErrorKind kind) { return kind <= ErrorKind::other_cuda; }

}  // namespace cuda_why
