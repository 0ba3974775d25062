#include "analysis/causes/causes.hpp"

namespace cuda_why {
namespace {

// fork copies the driver's state but not its threads; a process that started CUDA itself has them.
bool has_lost_driver_threads(const Crash& crash) {
  const bool has_threads = std::ranges::any_of(crash.stacks, [](const StackView& stack) {
    return stack.started_by != nullptr && stack.started_by->id == "driver";
  });
  return !crash.is_text() && crash.snapshot.driver_started == true && crash.snapshot.forked != false && !has_threads &&
         (crash.snapshot.forked || crash.stacks.size() == 1) && crash.phase != Phase::exit;
}

bool runs_in_forked_worker(const Crash& crash) {
  return std::ranges::any_of(crash.frames(), [](const ViewFrame& frame) {
    return frame.duty == Duty::forking || frame.file.ends_with("multiprocessing/popen_fork.py");
  });
}

}  // namespace

Lead fork_after_init(const Crash& crash) {
  if (crash.was_sent()) return std::nullopt;
  const KnownError* error = crash.error({ErrorKind::forked, ErrorKind::not_initialised});
  const bool lost_threads = has_lost_driver_threads(crash);
  const bool is_child = lost_threads || crash.snapshot.forked == true || runs_in_forked_worker(crash);
  const Milestone* fork = last_milestone(crash.snapshot, MilestoneKind::fork);
  if (fork != nullptr && fork->pid == crash.snapshot.pid) fork = nullptr;  // This is the parent.
  const Life* memory = crash.faulted_allocation();
  const bool was_parents = fork != nullptr && memory != nullptr && !memory->destroyed &&
                           memory->kind != "device-memory" && memory->created.time < fork->event.time;
  const bool lost_memory = was_parents || (lost_threads && crash.fault_in(RegionKind::device_gap));
  const bool fails_in_cuda = crash.in_cuda() && (lost_threads || (is_child && crash.is_text()));
  if (error == nullptr && !lost_memory && !fails_in_cuda) return std::nullopt;
  if (!is_child && error->kind != ErrorKind::forked &&
      (crash.snapshot.forked == false || crash.phase == Phase::static_init))
    return std::nullopt;

  const bool is_stated = error != nullptr && error->kind == ErrorKind::forked;
  Finding finding = found((error != nullptr && lost_threads) || was_parents ? Confidence::certain
                          : is_child || is_stated                           ? Confidence::likely
                                                                            : Confidence::possible,
                          "{} used {} in a child that was forked after its parent had started CUDA.",
                          capitalised(culprit(crash)), lost_memory && error == nullptr ? "CUDA's memory" : "CUDA");
  if (crash.snapshot.forked == true) finding.evidence.add("The process is a forked child that has not called exec.");
  if (lost_threads)
    finding.evidence.add(
        "It has the driver's device files mapped, but none of the driver's threads: fork does not copy them.");
  if (!lost_threads && runs_in_forked_worker(crash)) finding.evidence.add("The stack is that of a forked worker.");
  if (error != nullptr) finding.evidence.add("{}", said(*error));
  if (lost_memory) finding.evidence.add("{} A child does not inherit it.", fault_sentence(crash));
  if (fork != nullptr) {
    finding.history.push_back(act_of(crash.snapshot, *fork));
    finding.evidence.add("It was {}.", finding.history.back().phrase());
  }
  finding.fixes.add(
      "Start workers without fork: multiprocessing.set_start_method(\"spawn\") in Python, or exec in the child.");
  finding.fixes.add("Or fork before the first CUDA call, and keep CUDA's objects out of the children.");
  return finding;
}

}  // namespace cuda_why
