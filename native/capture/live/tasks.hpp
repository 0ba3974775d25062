// A process's threads, as /proc shows them without disturbing them.
#pragma once

#include "target/target.hpp"

namespace cuda_why {

constexpr size_t kMostTasks = 16384;

struct Task {
  int id = 0;          // As we see it. In a container, `thread.id` is another.
  ThreadState thread;  // If it is blocked, with its system call, its stack pointer and its pc.
  bool is_runnable = false;
  uint64_t wakings = 0;
  double cpu_seconds = 0;

  bool has_place() const { return thread.registers.has_pc(); }
};

Task read_task(int pid, int id);
std::vector<Task> read_tasks(int pid);  // The first thread first.
Address thread_pointer_of(int id, const Target& target);

}  // namespace cuda_why
