#include "trials/inquiry.hpp"

#include "analysis/facts/suspects.hpp"
#include "system/terminal.hpp"
#include "trials/trial_words.hpp"

namespace cuda_why {
namespace {

// The runs of a proof come in blocks, changed and then unchanged, up to each of these counts. Taking turns singly would
// mistake a failure that comes every other time for a cure.
constexpr std::array kRunsAfterEachBlock{3U, 5U, 10U, 20U, 40U, 80U};
constexpr unsigned kRunsToSeeFailureAgain = 10;

// With no recorder there is no report of a crash to compare, and a shell passes a signal on as a status.
bool is_same_failure(const Trial& first, const Trial& later) {
  constexpr int kShellsSignalBase = 128;
  const auto status_of = [](const Trial& trial) {
    return trial.exit_status.value_or(kShellsSignalBase + trial.signal.value_or(0));
  };
  if (later.watching == Watching::nothing || (!first.diagnosis && !later.diagnosis))
    return status_of(first) == status_of(later);
  if (!first.diagnosis || !later.diagnosis) return false;
  const Cause cause = first.diagnosis->verdict->cause;
  // A kernel's fault is noticed elsewhere once launches are serialised, or under a dump.
  if (cause == Cause::gpu_fault) return later.diagnosis->verdict->cause == cause;
  return first.diagnosis->group == later.diagnosis->group;
}

// How much a diagnosis knows of the kernel that faulted.
int clarity_of(const Trial& trial) {
  if (!trial.diagnosis || !trial.diagnosis->snapshot().kernel) return 0;
  return trial.diagnosis->snapshot().kernel->is_inferred ? 1 : 2;
}

class Inquirer {
 public:
  Inquirer(const TryOptions& options, TrialRunner& runner, Interruptions& interruptions, Inquiry& inquiry)
      : options_(options), runner_(runner), interruptions_(interruptions), inquiry_(inquiry) {}

  void proceed() {
    while (inquiry_.first_failure == nullptr && inquiry_.unchanged.runs < options_.repeat && !inquiry_.halt)
      run_unchanged();
    if (inquiry_.first_failure == nullptr) {
      // An overrun seldom makes a job fail.
      if (inquiry_.unchanged.runs > 0 && inquiry_.trials.front().used_gpu) run_under_fence();
      return;
    }

    const auto& diagnosis = inquiry_.first_failure->diagnosis;
    if (diagnosis && would_gpu_dump_add(*diagnosis)) run({.invocation = unchanged_, .watching = Watching::gpu_dump});
    if (would_fence_add(*inquiry_.clearest_failure)) run_under_fence();
    if (inquiry_.fence.caught == nullptr && suspects_neighbour(*inquiry_.clearest_failure)) compare_neighbours();
    if (inquiry_.bad_access() != nullptr) return;

    Plan plan = plan_for(*inquiry_.clearest_failure);
    inquiry_.not_tried.add_all(plan.not_tried);
    for (Candidate& candidate : plan.candidates) {
      if (inquiry_.cure != nullptr || inquiry_.unproven != nullptr) return;
      if (may_run_another()) {
        attempt(inquiry_.attempts.emplace_back(Attempt{std::move(candidate)}));
      } else {
        inquiry_.not_tried.add("It was not run {}.", candidate.invocation.title());
      }
    }
  }

 private:
  bool may_run_another() {
    if (inquiry_.trials.size() >= options_.most_trials && !inquiry_.halt) inquiry_.halt = Halt::trial_limit;
    note_if_halted();
    return !inquiry_.halt;
  }

  void note_if_halted() {
    if (TrialClock::now() > deadline_) inquiry_.halt = Halt::time_limit;
    if (interruptions_.signal()) inquiry_.halt = Halt::interrupted;
  }

  // Null if a limit forbids it.
  const Trial* run(Trial planned, TrialClock::time_point own_deadline = TrialClock::time_point::max()) {
    if (!may_run_another()) return nullptr;
    Trial& trial = inquiry_.trials.emplace_back(std::move(planned));
    std::fputs(printable(fmt::format("Trial {}, {}: ", inquiry_.trials.size(), trial_title(trial))).c_str(), stderr);
    runner_.run(trial, std::min(deadline_, own_deadline));
    if (trial.outcome == Outcome::stopped) note_if_halted();
    if (trial.watching != Watching::fence) compare_with_first_failure(trial);
    std::fputs((printable(outcome_phrase(trial)) + "\n").c_str(), stderr);
    return &trial;
  }

  void compare_with_first_failure(Trial& trial) {
    const Trial* first = inquiry_.first_failure;
    if (first == nullptr) {
      if (trial.has_failed()) inquiry_.first_failure = inquiry_.clearest_failure = &trial;
      return;
    }
    if (trial.has_failed() && !is_same_failure(*first, trial)) trial.outcome = Outcome::failed_differently;
    // With the driver off its path, a framework may quietly fall back to the CPU.
    const bool has_lost_gpu = first->used_gpu && !trial.used_gpu && trial.watching != Watching::nothing;
    const bool is_changed = !trial.invocation.title().empty();
    if (trial.outcome == Outcome::passed && has_lost_gpu && is_changed) trial.outcome = Outcome::passed_without_gpu;
    if (trial.outcome == Outcome::failed && clarity_of(trial) > clarity_of(*inquiry_.clearest_failure))
      inquiry_.clearest_failure = &trial;
  }

  void run_under_fence() {
    inquiry_.fence = search_with_fence([&](const record::FenceSettings& fence) {
      return run({.invocation = unchanged_, .watching = Watching::fence, .fence = fence});
    });
  }

  // A job may behave otherwise once the fence has moved its tensors, and an old driver allows no fence.
  void compare_neighbours() {
    // Its waits never end if a kernel waits for the host.
    constexpr double kMostSlowdown = 20;
    const std::chrono::seconds patience(60 + static_cast<int64_t>(kMostSlowdown * inquiry_.first_failure->seconds));
    const Trial* trial =
        run({.invocation = unchanged_, .watching = Watching::neighbours}, TrialClock::now() + patience);
    if (trial == nullptr) return;
    if (trial->outcome == Outcome::stopped)
      inquiry_.not_tried.add("The run that compares neighbouring tensors was {}, so it rules nothing out.",
                             outcome_phrase(*trial));
    if (trial->diagnosis && overwritten_argument(trial->diagnosis->snapshot()) != nullptr) inquiry_.overwrite = trial;
  }

  void run_unchanged() {
    const Trial* trial = run({.invocation = unchanged_});
    if (trial == nullptr || trial->outcome == Outcome::stopped) return;
    ++inquiry_.unchanged.runs;
    if (trial->has_failed()) ++inquiry_.unchanged.failures;
  }

  // The second run is of the very line that the report will give.
  void run_changed(Attempt& attempt) {
    const Watching watching = attempt.passes == 1 ? Watching::nothing : Watching::recorder;
    const Trial* trial = run({.invocation = attempt.invocation, .watching = watching});
    if (trial == nullptr) return;
    if (trial->outcome != Outcome::passed) {
      attempt.setback = trial;
      return;
    }
    ++attempt.passes;
    attempt.near_misses.add_all(trial->near_misses);
  }

  void attempt(Attempt& attempt) {
    const auto chance = [&] { return chance_of_luck(inquiry_.unchanged, attempt.passes); };
    const auto is_open = [&] { return attempt.setback == nullptr && !inquiry_.halt; };
    for (const unsigned runs : kRunsAfterEachBlock) {
      while (is_open() && attempt.passes < runs) run_changed(attempt);
      while (is_open() && inquiry_.unchanged.runs < runs && chance() > kChanceSought) run_unchanged();
      const bool has_failure_gone = inquiry_.unchanged.failures == 1 && runs >= kRunsToSeeFailureAgain;
      if (!is_open() || chance() <= kChanceSought || has_failure_gone) break;
    }
    const bool was_only_stopped = attempt.setback == nullptr || attempt.setback->outcome == Outcome::stopped;
    if (!was_only_stopped || attempt.passes == 0) return;
    const bool has_run_plainly = attempt.passes > 1;
    const bool is_proven = has_run_plainly && chance() <= (inquiry_.halt ? kChanceAcceptedAtLimit : kChanceSought);
    (is_proven ? inquiry_.cure : inquiry_.unproven) = &attempt;
  }

  const TryOptions& options_;
  TrialRunner& runner_;
  Interruptions& interruptions_;
  Inquiry& inquiry_;
  const Invocation unchanged_{options_.command};
  const TrialClock::time_point deadline_ =
      TrialClock::now() + std::chrono::milliseconds(static_cast<int64_t>(options_.most_seconds * 1000));
};

}  // namespace

void inquire(const TryOptions& options, TrialRunner& runner, Interruptions& interruptions, Inquiry& inquiry) {
  Inquirer(options, runner, interruptions, inquiry).proceed();
}

}  // namespace cuda_why
