#include "run/held_threads.hpp"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/live/pause.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr int kWaits = 1000;  // Of 0.1 ms; a thread inside the GPU's kernel module may not stop at all.

}  // namespace

HeldThreads::~HeldThreads() {
  for (const auto& [task, signal] : held_) ptrace(PTRACE_DETACH, task, nullptr, static_cast<long>(signal));
}

std::optional<ThreadState> HeldThreads::stop(int task) {
  if (ptrace(PTRACE_SEIZE, task, nullptr, nullptr) != 0) return std::nullopt;
  ptrace(PTRACE_INTERRUPT, task, nullptr, nullptr);
  int status = 0;
  for (int waits = 0; waits < kWaits && waitpid(task, &status, __WALL | WNOHANG) == 0; ++waits) usleep(100);
  held_[task] = WIFSTOPPED(status) && status >> 16 == 0 ? WSTOPSIG(status) : 0;
  return read_stopped_thread(task);
}

void HeldThreads::hold(int pid, const std::vector<ThreadState>& stopped, TargetFacts& facts) {
  size_t missed = 0;
  const bool may_trace = may_call_ptrace();
  for (const Task& task : read_tasks(pid)) {
    const int id = task.thread.id;
    if (id == facts.threads.front().id) {
      facts.threads.front().name = task.thread.name;
      continue;
    }
    const auto known = std::ranges::find(stopped, id, &ThreadState::id);
    const std::optional<ThreadState> thread = known != stopped.end() ? *known
                                              : may_trace            ? stop(task.id)
                                                                     : std::nullopt;
    if (!thread && !task.has_place()) ++missed;
    facts.threads.push_back(thread.value_or(task.thread));
    facts.threads.back().id = id;
    facts.threads.back().name = task.thread.name;
  }
  if (missed > 0)
    facts.gaps.push_back(
        fmt::format("{} could not be stopped, so no stack is known there.", count_of(missed, "other thread")));
}

}  // namespace cuda_why
