// Who waits for whom among the threads of one process.
#pragma once

#include "analysis/facts/thread_activity.hpp"

namespace cuda_why {

// Each thread waits for the next. The last waits for no thread, or for the one at which the cycle starts.
struct WaitChain {
  std::vector<const ThreadActivity*> threads;
  std::optional<size_t> cycle;  // The index at which it starts.

  const ThreadActivity& end() const { return *threads.back(); }
  std::span<const ThreadActivity* const> in_cycle() const {
    return std::span(threads).subspan(cycle.value_or(threads.size()));
  }
  bool ends_at_abandoned_lock() const { return end().waits_forever() && end().wait->holder_is_gone; }
  const ThreadActivity* callback_in_cuda() const;  // Or the thread that a callback has had make the call.
  // No other process, and no passing of time, can let it go on.
  bool is_deadlocked() const { return cycle || ends_at_abandoned_lock() || callback_in_cuda() != nullptr; }
};

struct Stall {
  Stall(const Snapshot& snapshot, std::span<const StackView> stacks);
  Stall(const Stall&) = delete;
  Stall& operator=(const Stall&) = delete;

  std::vector<ThreadActivity> threads;  // One for each stack.
  const ThreadActivity* main = nullptr;
  WaitChain chain;                          // The one that best explains the stall.
  const ThreadActivity* subject = nullptr;  // The one whose code has to change.

  const ThreadActivity* holder_for(const ThreadActivity& thread) const;
  // The other threads that wait for the same lock, themselves or through others, with no timeout.
  std::vector<const ThreadActivity*> held_up_with(const ThreadActivity& waiter) const;
  bool all_threads_wait_forever()
      const;  // All the program's threads wait, for ever, for what only one of them could do.

 private:
  std::map<int, const ThreadActivity*> by_thread_id_;
  std::vector<const ThreadActivity*> callbacks_;
};

int interest_of(Obstacle obstacle);  // How much it tells of a stall; the higher, the more.

}  // namespace cuda_why
