#include "analysis/facts/stall.hpp"

#include <climits>
#include <functional>

namespace cuda_why {
namespace {

using enum Obstacle;

constexpr size_t kLongestChain = 64;
constexpr double kBusy = 0.05;  // The share of a CPU from which a thread counts as working.

WaitChain chain_from(const Stall& stall, const ThreadActivity& first) {
  WaitChain chain{{&first}};
  while (chain.end().is_still && chain.threads.size() < kLongestChain) {
    const ThreadActivity* next = stall.holder_for(chain.end());
    if (next == nullptr) break;
    const auto again = std::ranges::find(chain.threads, next);
    if (again == chain.threads.end()) {
      chain.threads.push_back(next);
      continue;
    }
    // A timeout anywhere in the cycle would break it.
    const auto has_no_timeout = [](const ThreadActivity* it) { return it->waits_forever() || it->obstacle == gpu; };
    if (std::all_of(again, chain.threads.end(), has_no_timeout)) chain.cycle = again - chain.threads.begin();
    break;
  }
  return chain;
}

bool is_working(const ThreadActivity& thread) {
  if (thread.is_slow()) return true;
  if (thread.is_still) return false;
  const auto& motion = thread.captured().motion;
  return motion ? motion->busy >= kBusy : thread.obstacle == work;
}

// The thread that an idle main thread most probably waits for. Null if no other says more than the main thread does.
const ThreadActivity* most_interesting_other_thread(const Stall& stall) {
  // Of a thread that is being joined, even an idle wait is of interest.
  int most = stall.main->obstacle == Obstacle::join ? -1 : interest_of(sleep);
  const ThreadActivity* best = nullptr;
  for (const ThreadActivity& thread : stall.threads) {
    const bool does_jobs_work = thread.runs_user_code() || thread.waits_for_gpu_or_ranks() || thread.is_slow();
    const bool has_clear_state = thread.is_still || is_working(thread);
    if (&thread == stall.main || !does_jobs_work || !has_clear_state) continue;
    const int interest = is_working(thread) ? INT_MAX : interest_of(thread.obstacle);
    if (interest <= most) continue;
    most = interest;
    best = &thread;
  }
  return best;
}

// A deadlock anywhere comes first. Otherwise it is the main thread's, unless that only waits for the others to be done.
WaitChain chain_to_report(const Stall& stall) {
  WaitChain from_main = chain_from(stall, *stall.main);
  if (from_main.is_deadlocked()) return from_main;
  for (const ThreadActivity& thread : stall.threads) {
    if (WaitChain chain = chain_from(stall, thread); chain.is_deadlocked()) return chain;
  }
  const bool main_is_idle =
      from_main.threads.size() == 1 && has(std::array{Obstacle::join, condition, sleep, input}, stall.main->obstacle);
  const ThreadActivity* other = main_is_idle ? most_interesting_other_thread(stall) : nullptr;
  if (other != nullptr) return chain_from(stall, *other);
  return from_main;
}

// The best suspects first. Some are null.
std::array<const ThreadActivity*, 4> suspects_in(const WaitChain& chain) {
  const auto cycle = chain.in_cycle();
  const ThreadActivity* const* gpu_waiter =
      find_where(cycle, [](const ThreadActivity* it) { return it->obstacle == gpu; });
  const ThreadActivity* exiting = chain.threads.front()->is_exiting() ? chain.threads.front() : nullptr;
  return {chain.callback_in_cuda(), gpu_waiter != nullptr ? *gpu_waiter : nullptr,
          cycle.empty() ? exiting : cycle.front(), &chain.end()};
}

const ThreadActivity* subject_of(const Stall& stall) {
  for (const ThreadActivity* thread : suspects_in(stall.chain)) {
    if (thread != nullptr && thread->place != nullptr && is_own_code(*thread->place)) return thread;
  }
  const auto& threads = stall.chain.threads;
  const auto own = std::find_if(threads.rbegin(), threads.rend(), std::mem_fn(&ThreadActivity::runs_user_code));
  return own != threads.rend() ? *own : stall.main;
}

}  // namespace

const ThreadActivity* WaitChain::callback_in_cuda() const {
  const ThreadActivity* waiter = cycle == 0 ? threads.back() : nullptr;  // For the thread at hand.
  for (const ThreadActivity* thread : threads) {
    const bool callback_joins_it = waiter != nullptr && waiter->is_callback() && waiter->obstacle == Obstacle::join;
    const bool waits_in_cuda = thread->is_still && thread->api != nullptr;
    if (waits_in_cuda && (thread->is_callback() || callback_joins_it)) return thread;
    waiter = thread;
  }
  return nullptr;
}

Stall::Stall(const Snapshot& snapshot, std::span<const StackView> stacks) {
  for (const StackView& stack : stacks) threads.emplace_back(snapshot, stack);
  for (const ThreadActivity& thread : threads) {
    if (thread.captured().id) by_thread_id_.emplace(*thread.captured().id, &thread);
    if (thread.is_callback()) callbacks_.push_back(&thread);
  }
  main = find_where(threads, [&](const ThreadActivity& thread) { return thread.captured().id == snapshot.pid; });
  if (main == nullptr) main = &threads.front();
  chain = chain_to_report(*this);
  subject = subject_of(*this);
}

// The driver finishes a stream's work only when its callbacks have returned.
const ThreadActivity* Stall::holder_for(const ThreadActivity& thread) const {
  if (thread.obstacle == gpu) {
    const auto callback = std::ranges::find_if(callbacks_, [&](const ThreadActivity* other) {
      return other != &thread || contains(thread.call, "Synchronize");
    });
    return callback != callbacks_.end() ? *callback : nullptr;
  }
  if (thread.wait == nullptr || !thread.wait->holder) return nullptr;
  const auto holder = by_thread_id_.find(*thread.wait->holder);
  return holder != by_thread_id_.end() ? holder->second : nullptr;
}

std::vector<const ThreadActivity*> Stall::held_up_with(const ThreadActivity& waiter) const {
  std::vector<const ThreadActivity*> found;
  for (const ThreadActivity& thread : threads) {
    const WaitChain own = chain_from(*this, thread);
    const bool ends_at_same_lock = own.end().wait != nullptr && own.end().wait->object == waiter.wait->object;
    const bool has_no_timeout = std::ranges::all_of(own.threads, std::mem_fn(&ThreadActivity::waits_forever));
    if (&thread != &waiter && ends_at_same_lock && has_no_timeout) found.push_back(&thread);
  }
  return found;
}

bool Stall::all_threads_wait_forever() const {
  // Libraries keep threads that sleep or poll for ever. Those will not wake the program's.
  const auto is_idle_helper = [](const ThreadActivity& thread) {
    if (thread.frames.empty() || thread.runs_user_code() || thread.runs_generated_code()) return false;
    return !is_working(thread) && !thread.waits_for_gpu_or_ranks();
  };
  // A thread that is being joined is no mere helper: when its timeout comes it may end.
  const auto joins_one_that_may_end = [&](const ThreadActivity& thread) {
    const ThreadActivity* joined = thread.obstacle == Obstacle::join ? holder_for(thread) : nullptr;
    return joined != nullptr && !joined->waits_for_other_threads();
  };
  if (!main->waits_for_other_threads() || joins_one_that_may_end(*main)) return false;
  return std::ranges::all_of(
      threads, [&](const ThreadActivity& it) { return it.waits_for_other_threads() || is_idle_helper(it); });
}

int interest_of(Obstacle obstacle) {
  // From the least to the most.
  constexpr std::array kOrder{input,      condition, Obstacle::join, sleep, work,       ptx,    compiling,
                              checkpoint, socket,    file,           pipe,  child,      gil,    lock,
                              lock_file,  full_pipe, worker,         gpu,   collective, stopped};
  return static_cast<int>(std::ranges::find(kOrder, obstacle) - kOrder.begin());
}

}  // namespace cuda_why
