// What the threads of a process that has not faulted wait for. These are asked only of a view of the waits.
#pragma once

#include <csignal>
#include <functional>

#include "analysis/signs/ending.hpp"
#include "analysis/words/waits.hpp"
#include "snapshot/job.hpp"

namespace cuda_why {

inline const WaitChain& chain_of(const Scene& scene) { return scene.stall->chain; }

inline const OtherRanks& others_of(const Scene& scene) {
  static const OtherRanks kNone;
  return scene.snapshot.others ? *scene.snapshot.others : kNone;
}

inline std::string for_how_long(const Scene& scene) {
  const double seconds = scene.snapshot.look->seconds;
  return seconds > 0
             ? fmt::format(" None of them moved in the {:.1f} s between the first and the last sample.", seconds)
             : "";
}

// It was ended while it waited, by a person, a launcher or a watchdog of its own.
inline Answer was_ended_while_waiting(const Scene& scene) {
  const Snapshot& snapshot = scene.snapshot;
  if (!snapshot.signal) return false;
  if (scene.signal_was_sent()) return yes(observed, "Process {} sent the signal.", *snapshot.signal->sender);
  if (!scene.died_of(SIGABRT)) return true;
  const auto is_timeout = [](const SeenError& error) { return error.kind == ErrorKind::timed_out; };
  const ThreadActivity& aborter = *find_where(scene.stall->threads, [&](const ThreadActivity& thread) {
    return &thread.captured() == &snapshot.threads[*snapshot.focus];
  });
  const auto is_watchdog = [](std::string_view name) {
    return has_word(name, {"watchdog", "watch dog", "watchdg", "heartbeat", "timeout", "deadline", "alarm"});
  };
  const bool is_in_handler = aborter.frames.size() < aborter.stack->frames.size() && aborter.is_still;
  const bool has_such_name =
      is_watchdog(aborter.captured().name) || std::ranges::any_of(aborter.stack->frames, is_watchdog, &ViewFrame::name);
  const bool has_other_reason = !std::ranges::all_of(scene.errors, is_timeout);
  const bool looks_like_watchdog = is_in_handler || has_such_name || !scene.errors.empty();
  return yes_if(looks_like_watchdog && !has_other_reason, inferred, "A watchdog of the process's own aborted it.");
}

inline Answer threads_wait_in_cycle(const Scene& scene) {
  const size_t count = chain_of(scene).in_cycle().size();
  if (count == 0) return false;
  if (count == 1) return yes(observed, "The thread waits for itself, with no timeout.");
  return yes(observed, "{} threads wait for each other in a cycle, with no timeout.{}", count, for_how_long(scene));
}

// The others, apart from those that cannot go on until the writer does.
inline bool has_other_thread_where(const Scene& scene, auto predicate) {
  const ThreadActivity& writer = chain_of(scene).end();
  const std::vector<const ThreadActivity*> behind = scene.stall->held_up_with(writer);
  return std::ranges::any_of(scene.stall->threads, [&](const ThreadActivity& it) {
    const bool is_programs = it.frames.empty() || it.runs_user_code() || it.runs_generated_code() || !it.is_still;
    return &it != &writer && !has(behind, &it) && is_programs && predicate(it);
  });
}

// glibc counts a lock's readers, but does not say who they are.
inline Answer readers_wait_for_writer(const Scene& scene) {
  const ThreadActivity& writer = chain_of(scene).end();
  if (!writer.waits_for_other_threads() || writer.wait->readers == 0 || !writer.wait->object) return false;
  const auto may_let_go = [](const ThreadActivity& it) { return !it.waits_for_other_threads(); };
  return yes_if(!has_other_thread_where(scene, may_let_go), inferred,
                "Every thread of the program waits for another, with no timeout, so no reader will let go.");
}

inline Answer cycle_includes_callback(const Scene& scene) {
  return std::ranges::any_of(chain_of(scene).in_cycle(), [](const ThreadActivity* thread) {
    return thread->is_callback() && thread->is_on_lock_or_gil();
  });
}

inline Answer cycle_includes_loader_lock(const Scene& scene) {
  return std::ranges::any_of(chain_of(scene).in_cycle(), [&](const ThreadActivity* thread) {
    return thread->wait != nullptr && thread->wait->library &&
           is_loader(scene.snapshot.libraries[*thread->wait->library].path);
  });
}

inline Answer callback_waits_in_cuda(const Scene& scene) {
  const ThreadActivity* callback = chain_of(scene).callback_in_cuda();
  return callback != nullptr ? yes(observed, "A host callback waits for a CUDA call, which it may not make.") : false;
}

inline Answer callback_holds_up_stream(const Scene& scene) {
  const auto& threads = chain_of(scene).threads;
  return chain_of(scene).end().is_still &&
         std::any_of(threads.begin() + 1, threads.end(), std::mem_fn(&ThreadActivity::is_callback));
}

inline Answer lock_holder_is_gone(const Scene& scene) {
  return yes_if(chain_of(scene).ends_at_abandoned_lock(), observed,
                "The lock names its holder, and that thread does not exist.");
}

inline Answer was_forked(const Scene& scene) {
  return yes_if(scene.snapshot.forked == true, observed,
                "The process was forked, and fork copies only the thread that calls it.");
}

inline Answer all_threads_wait(const Scene& scene) {
  return yes_if(scene.stall->all_threads_wait_forever(), observed,
                "Each of the program's threads waits with no timeout, so none is left to wake another.");
}

// A server may well have all its threads wait for work, but not for a lock. OpenMP's pool does not survive a fork.
inline Answer some_thread_waits_for_lock(const Scene& scene) {
  return std::ranges::any_of(scene.stall->threads, [&](const ThreadActivity& thread) {
    if (!thread.waits_forever() || !thread.runs_user_code()) return false;
    const Library* library = thread.inner != nullptr ? thread.inner->library : nullptr;
    const bool is_in_openmp = library != nullptr && singleton_runtime(library->path) == "OpenMP";
    return thread.obstacle == Obstacle::lock || (is_in_openmp && scene.snapshot.forked == true);
  });
}

inline Answer all_wait_and_one_for_lock(const Scene& scene) {
  return some_thread_waits_for_lock(scene).is_yes() ? all_threads_wait(scene) : false;
}

inline Answer library_thread_listens(const Scene& scene) {
  if (some_thread_waits_for_lock(scene).is_yes() || scene.stall->main->is_exiting()) return false;
  const ThreadActivity* listener = find_where(scene.stall->threads, [](const ThreadActivity& thread) {
    return thread.obstacle == Obstacle::input && thread.stack->started_by == nullptr;
  });
  return listener != nullptr ? yes(inferred, "{} waits for input, as in a server that is idle.",
                                   capitalised(thread_name(scene, *listener)))
                             : false;
}

// A handler can set an event, but would not release a lock.
inline bool could_be_woken_by(const Scene& scene, int signal) {
  return has(scene.snapshot.look->handled_signals, signal) && !some_thread_waits_for_lock(scene).is_yes() &&
         !scene.stall->main->is_exiting();
}

// With an alarm, a program has a timeout of its own.
inline Answer waits_for_own_alarm(const Scene& scene) { return could_be_woken_by(scene, SIGALRM); }

// A daemon may wait for nothing but a signal. SIGINT does not count, since every Python handles that.
inline Answer may_wait_for_signal(const Scene& scene) {
  constexpr std::array<std::pair<int, std::string_view>, 4> kAwaitedSignals{
      {{SIGTERM, "SIGTERM"}, {SIGHUP, "SIGHUP"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}}};
  for (const auto& [signal, name] : kAwaitedSignals) {
    if (could_be_woken_by(scene, signal))
      return yes(inferred, "The program has a handler for {}, which could end the wait.", name);
  }
  return false;
}

// Python waits at its end for threads that may be serving, or working.
inline Answer waits_at_exit(const Scene& scene) {
  const ThreadActivity& main = *scene.stall->main;
  if (!main.is_exiting() || !main.is_still) return false;
  const bool is_native_exit = main.stack->phase == Phase::exit;
  if (!is_native_exit && !scene.stall->all_threads_wait_forever()) return false;
  const WaitChain& chain = chain_of(scene);
  return yes_if(chain.end().is_still || chain.threads.front() == &main, observed, "The main thread had begun to exit.");
}

inline Answer job_is_overdue(const Scene& scene) {
  const Look& look = *scene.snapshot.look;
  if (look.is_overdue) return yes(observed, "The job had made no progress for {:.0f} s.", look.quiet_for.value_or(0));
  const auto& others = scene.snapshot.others;
  if (others && !others->followers.empty())
    return yes(observed, "This is where it was when {} timed out.", rank_list(others->followers));
  return said<ErrorKind::timed_out>(scene);
}

// The kernel frees its own locks when their holder ends, so such a lock is in use. A mere file may have been left
// behind.
inline bool waits_for_kernels_file_lock(const Scene& scene) {
  const Wait* wait = chain_of(scene).end().wait;
  return wait != nullptr && wait->kind == WaitKind::file_lock;
}

inline Answer lock_file_may_be_stale(const Scene& scene) {
  return waits_for_kernels_file_lock(scene) ? false : job_is_overdue(scene);
}

inline Answer is_still_running(const Scene& scene) {
  const ThreadActivity& end = chain_of(scene).end();
  return yes_if(!end.is_still, observed, "It is running there, so it may only be slow.");
}

inline Answer is_at_slow_work(const Scene& scene) { return chain_of(scene).end().is_slow(); }

// Those that wait for it are no news while it works, unless they have waited too long.
inline Answer is_only_busy(const Scene& scene) {
  return is_at_slow_work(scene).is_yes() || (is_still_running(scene).is_yes() && !job_is_overdue(scene).is_yes());
}

template <Obstacle... obstacles>
Answer waits_for(const Scene& scene) {
  const ThreadActivity& end = chain_of(scene).end();
  return end.is_still && ((end.obstacle == obstacles) || ...);
}

// A wait for the GPU is often one for a collective, which NCCL runs there.
inline Answer gpu_waits_for_ranks(const Scene& scene) {
  const Snapshot& snapshot = scene.snapshot;
  if (!waits_for<Obstacle::gpu>(scene).is_yes()) return false;
  if (scene.error({ErrorKind::timed_out}) != nullptr) return true;
  if (snapshot.recording && !snapshot.recording->communicators.empty()) return true;
  return world_size_of(snapshot) > 1 && std::ranges::any_of(snapshot.libraries, [](const Library& library) {
           return family_of_library(library.path) == family_with_id("nccl");
         });
}

inline Answer lock_holder_is_waiting(const Scene& scene) {
  const auto waits_for_held_lock = [](const ThreadActivity* thread) {
    if (!thread->waits_forever() || !thread->is_on_lock_or_gil()) return false;
    return thread->wait->holder || thread->wait->readers > 0;
  };
  const WaitChain& chain = chain_of(scene);
  return chain.end().is_still && std::ranges::any_of(chain.threads, waits_for_held_lock);
}

// A child that signals its parent is not what kept it.
inline Answer waits_for_io_child_or_lock(const Scene& scene) {
  using enum Obstacle;
  const ThreadActivity& end = chain_of(scene).end();
  if (scene.signal_was_sent() && end.wait != nullptr && has(end.wait->processes, scene.snapshot.signal->sender))
    return false;
  return waits_for<child, pipe, full_pipe, socket, file, lock, gil>(scene);
}

inline const ProcessState* parent_that_does_not_read(const Scene& scene) {
  const ThreadActivity& end = chain_of(scene).end();
  const std::vector<ProcessState>& waiters = others_of(scene).waiters;
  if (!end.is_still || end.obstacle != Obstacle::full_pipe || waiters.empty()) return nullptr;
  const ProcessState& parent = waiters.back();
  const bool has_other_end = has(end.wait->processes, parent.pid);
  return parent.obstacle == Obstacle::child && has_other_end ? &parent : nullptr;
}

inline Answer parent_waits_without_reading(const Scene& scene) {
  const ProcessState* parent = parent_that_does_not_read(scene);
  return yes_if(parent != nullptr, parent != nullptr && parent->is_single_threaded ? observed : inferred,
                "The process that has the pipe's other end is not reading it: it waits for this one to end.");
}

inline Answer dataloader_waits_for_worker(const Scene& scene) {
  return waits_for<Obstacle::worker>(scene).is_yes() ||
         std::ranges::count(others_of(scene).waiters, Obstacle::worker, &ProcessState::obstacle) > 0;
}

// A rank that timed out also knows which were absent, but not where any of them stood.
inline Answer other_ranks_wait_for_it(const Scene& scene) {
  return !others_of(scene).absent.empty() && !others_of(scene).rank_states.empty();
}

inline Answer collective_counts_show_absent_rank(const Scene& scene) {
  const OtherRanks& others = others_of(scene);
  if (!others.absence_is_shown || others.collectives.empty()) return false;
  const int number = others.collectives.front().number.value_or(1);
  return yes(observed, "On that communicator, the recorder counted {} on {}, and more on the ranks that wait.",
             count_of(number - 1, "collective"), rank_list(others.absent));
}

inline Answer ranks_are_in_different_collectives(const Scene& scene) { return !others_of(scene).disagreement.empty(); }

inline Answer disagreement_was_recorded(const Scene& scene) {
  const std::vector<ProcessState>& rank_states = others_of(scene).disagreement;
  const bool is_one_turn = rank_states.size() > 1 && rank_states.front().number && rank_states.front().elements;
  return yes_if(is_one_turn, observed, "The recorder saw these calls as the same turn of one communicator.");
}

inline Answer some_ranks_are_unseen(const Scene& scene) {
  const std::vector<int>& unseen = others_of(scene).unseen;
  return unseen.empty() ? false : yes(inferred, "There is no stack of {}.", rank_list(unseen));
}

// A dump with no exception is one that somebody asked for.
inline Answer kernel_was_running(const Scene& scene) {
  const auto& kernel = scene.snapshot.kernel;
  return yes_if(kernel && kernel->exception.empty() && scene.snapshot.ending == Ending::stuck, observed,
                "It was running when the driver was asked for a dump.");
}

}  // namespace cuda_why
