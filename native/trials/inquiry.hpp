// The course of `cuda-why try`: see the failure, learn more of it, try each change, and prove the one that helps.
#pragma once

#include <deque>

#include "trials/fence_search.hpp"
#include "trials/luck.hpp"
#include "trials/plan.hpp"

namespace cuda_why {

// One change, and all its runs.
struct Attempt : Candidate {
  unsigned passes = 0;
  const Trial* setback = nullptr;  // The run that did not pass, after which there were no more.
  Sentences near_misses;           // Of those that passed.
};

enum class Halt { trial_limit, time_limit, interrupted };

constexpr auto names_of(Halt /*tag*/) {
  using enum Halt;
  return std::to_array<Named<Halt>>({{trial_limit, "trials"}, {time_limit, "time"}, {interrupted, "signal"}});
}

struct Inquiry {
  std::deque<Trial> trials;
  Tally unchanged;
  const Trial* first_failure = nullptr;
  const Trial* clearest_failure = nullptr;  // Its diagnosis says the most.
  FenceFindings fence;
  const Trial* overwrite = nullptr;  // In which a launch was seen to change the input of the kernel that faulted.
  std::deque<Attempt> attempts;
  const Attempt* cure = nullptr;
  const Attempt* unproven = nullptr;  // It never failed, but that may be luck.
  Sentences not_tried;
  std::optional<Halt> halt;

  const Trial* bad_access() const { return fence.caught != nullptr ? fence.caught : overwrite; }
};

// Shows its progress on standard error.
void inquire(const TryOptions& options, TrialRunner& runner, Interruptions& interruptions, Inquiry& inquiry);

}  // namespace cuda_why
