#pragma once

#include "capture/stack/unwind.hpp"

namespace cuda_why {

// Attaches each thread's Python calls to the interpreter frames that run them. `threads` are the named `stacks`.
std::optional<Python> add_python_frames(const Process& process, const std::vector<Stack>& stacks,
                                        std::vector<Thread>& threads);

}  // namespace cuda_why
