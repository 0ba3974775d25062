// PyTorch's caching allocator tells its profiler of each tensor, whether or not the profiler is on. That call goes from
// libc10_cuda to libc10, and the recorder stands between them. A release without it loses its tensors, and no more.
//
// In a rank it also listens to what libc10 logs, to hear of a collective that has timed out.
#pragma once

#include "recorder/intercept/loaded_object.hpp"
#include "recorder/layout.hpp"

namespace cuda_why::recorder {

void watch_pytorch(const LoadedObject& new_library);
bool is_in_pytorch(uint64_t pc);                         // In the library that has its CUDA operators.
bool is_launch_by_pytorch(const record::Event& launch);  // From that library, through the runtime or not.

}  // namespace cuda_why::recorder
