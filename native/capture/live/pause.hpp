// Holds the threads that are running for a moment. Neither way can leave one stopped, even if we are killed.
#pragma once

#include <functional>

#include "capture/live/tasks.hpp"

namespace cuda_why {

std::optional<ThreadState> read_stopped_thread(int id);  // That this thread traces.
bool may_call_ptrace();                                  // A seccomp filter may answer it by killing its caller.

// Each gives the tasks their places, and calls `read` while they stand still. A task that did not stop gets no place.
void pause_by_ptrace(const std::vector<Task*>& tasks, const std::function<void()>& read);
void pause_by_recorder(int pid, const std::vector<Task*>& tasks, const std::function<void()>& read);

}  // namespace cuda_why
