#include "trials/conclusion.hpp"

#include "analysis/signs/kernels.hpp"
#include "analysis/words/fence.hpp"
#include "analysis/words/races.hpp"
#include "trials/trial_words.hpp"

namespace cuda_why {
namespace {

std::string headline_of(const Inquiry& inquiry, Relief relief) {
  if (inquiry.fence.caught != nullptr)
    return fmt::format(
        "The command {} the fence caught a kernel's bad access. Only a change to the code can cure that.",
        inquiry.first_failure == nullptr ? "passed, but" : "failed, and");
  if (inquiry.overwrite != nullptr)
    return "The command failed, and a kernel was seen to write past its tensor. Only a change to the code can cure "
           "that.";
  if (inquiry.first_failure == nullptr) {
    if (inquiry.unchanged.runs == 0) return "The command was stopped before it had passed or failed.";
    return fmt::format("The command passed{}, so there was nothing to cure.",
                       inquiry.unchanged.runs > 1 ? fmt::format(" {} times", inquiry.unchanged.runs) : "");
  }
  if (inquiry.unproven != nullptr) return "No cure is proven. This line passed, but that may be luck:";
  if (inquiry.cure == nullptr && inquiry.attempts.empty() && !inquiry.halt)
    return "No cure was tried: no advice for this failure can be followed by changing how the command is started.";
  if (inquiry.cure == nullptr) return "No cure was found.";
  switch (relief) {
    case Relief::cures: return "This line cures it:";
    case Relief::works_around: return "This line works round the bug:";
    case Relief::may_hide: return "This line passes, but may only hide the bug:";
    case Relief::hides: break;
  }
  return "This line passes, but only hides the bug:";
}

std::string counts_of(const Attempt& attempt, Tally unchanged) {
  return fmt::format(
      "It passed {0} of {1}; unchanged, the command failed {2} of {3}. Luck would give that 1 time in {4:.0f}.",
      attempt.passes, count_of(attempt.passes, "run"), unchanged.failures, unchanged.runs,
      1 / chance_of_luck(unchanged, attempt.passes));
}

// A kernel's fault shows which race it was. Otherwise all that were recorded are listed.
void name_races(const Inquiry& inquiry, Conclusion& conclusion) {
  const auto& diagnosis = conclusion.diagnosis;
  if (diagnosis && raced_argument(*diagnosis->scene) != nullptr) {
    conclusion.races.add("{}", diagnosis->verdict->summary);
    for (const Remedy& fix : diagnosis->verdict->fixes) conclusion.lasting_fixes.add("{}", sentence_of(fix));
    return;
  }
  const Trial* racing = find_where(inquiry.trials, [](const Trial& it) { return it.has_failed() && it.with_races; });
  if (racing == nullptr) {
    conclusion.races.add(
        "Of the recent launches, no two on different streams were given the same pointer with no wait between. The "
        "race "
        "may be with the host, which reads a result or reuses a buffer before the kernel has finished.");
    return;
  }
  for (const UnorderedUses& race : racing->with_races->races) {
    conclusion.races.add("{}", race_sentence(*racing->with_races, race));
    conclusion.lasting_fixes.add("{}", sentence_of(missing_wait(*racing->with_races, race)));
  }
}

void explain_cure(const Inquiry& inquiry, Conclusion& conclusion) {
  const Attempt& cure = *inquiry.cure;
  const Experiment& experiment = cure.experiment;
  conclusion.relief = experiment.relief;
  conclusion.meaning = experiment.reason;
  for (const Remedy& fix : experiment.lasting_fixes) conclusion.lasting_fixes.add("{}", sentence_of(fix));
  if (experiment.relief == Relief::cures)
    conclusion.lasting_fixes.add("Always start it {}: change the script, module or shell profile that sets it up.",
                                 cure.invocation.title());
  if (experiment.change.name == serialised_launches().change.name) name_races(inquiry, conclusion);
  for (const std::string& miss : cure.near_misses)
    conclusion.notes.add("With that line it still makes a mistake, which it survives. {}", miss);
}

// The change may have mended one fault, and so uncovered the next.
std::string cause_of(const Trial& trial) {
  if (!trial.diagnosis || trial.diagnosis->verdict->is_only_possible()) return "";
  return fmt::format(". That is {}: {}", verdict_text(*trial.diagnosis->verdict), trial.diagnosis->verdict->summary);
}

std::string what_it_rules_out(const Attempt& attempt) {
  const Trial& setback = *attempt.setback;
  const std::string start = capitalised(attempt.invocation.title());
  const std::string passes =
      attempt.passes > 0 ? fmt::format(" passed {}, and then", count_of(attempt.passes, "run")) : "";
  switch (setback.outcome) {
    case Outcome::failed_differently:
      return fmt::format("{} it{} failed differently: {}{}", start, passes, failure_phrase(setback), cause_of(setback));
    case Outcome::passed_without_gpu: return fmt::format("{} it passed, but no longer used the GPU.", start);
    default: break;
  }
  const std::string_view more = attempt.experiment.if_it_fails_too;
  return fmt::format("{} it{} failed in the same way.{}{}", start, passes, more.empty() ? "" : " ", more);
}

void add_setbacks(const Inquiry& inquiry, Conclusion& conclusion) {
  for (const Attempt& attempt : inquiry.attempts) {
    if (attempt.setback == nullptr) continue;
    if (attempt.setback->outcome != Outcome::stopped) {
      conclusion.ruled_out.add("{}", what_it_rules_out(attempt));
    } else if (attempt.passes == 0) {
      conclusion.notes.add("{} it was still running after {}; unchanged, it had failed after {}: {}",
                           capitalised(attempt.invocation.title()), seconds_phrase(attempt.setback->seconds),
                           seconds_phrase(inquiry.first_failure->seconds), attempt.invocation.shell_line());
    }
  }
}

std::string overrun_sentence(const Snapshot& snapshot, const Overrun& overrun) {
  const std::string start =
      fmt::format("It runs {} {}", overrun_phrase(*snapshot.recording->fence),
                  fenced_buffer_phrase(snapshot, snapshot.kernel->arguments.at(overrun.argument)));
  if (!overrun.runs_with) return start + ".";
  const std::string least = overrun.faults_with != 0 ? fmt::format("more than {} and ", overrun.faults_with) : "";
  return fmt::format("{}, by {}at most {} bytes.", start, least, *overrun.runs_with);
}

// A fault that narrowing did not confirm may be the fence's own doing, or a flaky job's.
void explain_quiet_fence(const Inquiry& inquiry, Conclusion& conclusion) {
  const FenceFindings& fence = inquiry.fence;
  if (fence.is_far_from_buffers)
    return conclusion.ruled_out.add(
        "The kernel faults even with 1 MiB to spare beside its buffer, so it is no short overrun.");
  for (const Trial* search : fence.searches) {
    const std::string start = capitalised(trial_title(*search));
    if (search->outcome != Outcome::passed) {
      conclusion.notes.add("{} it failed, but no overrun was shown: {}", start, failure_phrase(*search));
    } else if (search->coverage && search->coverage->buffers != 0) {
      conclusion.ruled_out.add("{} it passed.", start);
    }
  }
  const Trial* closest = fence.searches.empty() ? nullptr : fence.searches.front();
  for (const Trial* search : fence.searches) {
    if (search->fence.alignment != 0 && search->outcome == Outcome::passed) closest = search;
  }
  if (closest == nullptr || !closest->coverage) return;
  conclusion.notes.add_all(coverage_sentences(*closest->coverage));
}

void explain_overruns(const Inquiry& inquiry, Conclusion& conclusion) {
  const Trial* caught = inquiry.fence.caught;
  if (inquiry.overwrite != nullptr)
    return conclusion.overruns.add("{}", inquiry.overwrite->diagnosis->verdict->summary);
  if (caught == nullptr) return explain_quiet_fence(inquiry, conclusion);
  for (const Overrun& overrun : inquiry.fence.overruns)
    conclusion.overruns.add("{}", overrun_sentence(caught->diagnosis->snapshot(), overrun));
  if (inquiry.first_failure != nullptr)
    conclusion.notes.add("Without the fence it had failed with: {}", failure_phrase(*inquiry.first_failure));
}

void add_limits(const Inquiry& inquiry, const TryOptions& options, Sentences& notes) {
  if (inquiry.halt) {
    switch (*inquiry.halt) {
      case Halt::trial_limit:
        notes.add("It reached the limit of {}; --trials allows more.", count_of(options.most_trials, "trial"));
        break;
      case Halt::time_limit:
        notes.add("It reached the limit of {}; --time allows more, and --hang-after explains a hang.",
                  seconds_phrase(options.most_seconds));
        break;
      case Halt::interrupted: notes.add("It was interrupted."); break;
    }
  } else if (inquiry.unproven != nullptr && inquiry.unchanged.failures == 1) {
    notes.add("The failure never came back. It may need something that the first run changed, such as an empty cache.");
  } else if (inquiry.first_failure == nullptr && inquiry.fence.caught == nullptr && options.repeat == 1) {
    notes.add("If the failure comes and goes, wait for it with --repeat N.");
  }
  if (inquiry.first_failure != nullptr && inquiry.first_failure->was_output_cut)
    notes.add("The command printed over 16 MiB, of which only the end was kept.");
}

}  // namespace

Conclusion conclude(const Inquiry& inquiry, const TryOptions& options) {
  Conclusion conclusion;
  if (const Trial* clearest = inquiry.bad_access() != nullptr ? inquiry.bad_access() : inquiry.clearest_failure)
    conclusion.diagnosis = clearest->diagnosis;
  if (conclusion.diagnosis) {
    Remedy& next_step = conclusion.diagnosis->verdict->next_step;
    if (next_step.action() == Action::run_experiments || next_step.action() == Action::run_under_recorder)
      next_step = {};
  }
  if (inquiry.cure != nullptr) explain_cure(inquiry, conclusion);
  if (const Attempt* helpful = inquiry.cure != nullptr ? inquiry.cure : inquiry.unproven)
    conclusion.counts = counts_of(*helpful, inquiry.unchanged);
  conclusion.headline = headline_of(inquiry, conclusion.relief);
  explain_overruns(inquiry, conclusion);
  add_setbacks(inquiry, conclusion);
  if (inquiry.first_failure == nullptr) {
    for (const Trial& trial : inquiry.trials) {
      for (const std::string& miss : trial.near_misses) conclusion.notes.add("It survived a mistake. {}", miss);
    }
  }
  add_limits(inquiry, options, conclusion.notes);
  return conclusion;
}

}  // namespace cuda_why
