#include "run/timeout_look.hpp"

#include "capture/live/look.hpp"
#include "capture/targets/proc_files.hpp"
#include "redact/redact.hpp"
#include "snapshot/json.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr double kSecondsOfLook = 0.5;
constexpr std::chrono::minutes kLongestWayOut(3);  // PyTorch 2.11 took 70 s.

std::vector<ProcessFailure> look_at_ranks(int command, int reporter, const std::vector<int>& ranks,
                                          const RunOptions& options) {
  std::vector<Snapshot> family = look_at_family(command, {.seconds = kSecondsOfLook, .observer = reporter});
  std::erase_if(family, [&](const Snapshot& each) { return !has(ranks, each.pid); });
  if (options.redact) redact(family);
  std::vector<ProcessFailure> seen;
  seen.reserve(family.size());
  for (const Snapshot& snapshot : family) {
    seen.push_back({.pid = *snapshot.pid,
                    .ancestors = ancestors_of(*snapshot.pid),
                    .is_rank = true,
                    .was_only_looked_at = true,
                    .snapshot = snapshots_to_json({snapshot})});
  }
  return seen;
}

}  // namespace

void TimeoutLook::start(std::vector<int> ranks, Cue cue) {
  // A new timeout so long after the last one shows that the job got over that.
  const bool is_look_outdated = cue == Cue::new_timeout && Clock::now() > last_look_ + kLongestWayOut;
  if (is_look_outdated) failures_.drop(&ProcessFailure::was_only_looked_at);
  // Once a rank has failed by itself, where the others stand explains nothing.
  const auto settles_it = [](const ProcessFailure& it) {
    return !it.is_reported && (it.was_only_looked_at || it.has_failed_itself);
  };
  if (is_working_ || ranks.empty() || failures_.any(settles_it)) return;
  is_working_ = true;
  last_look_ = Clock::now();
  const auto work = [this, reporter = getpid(), ranks = std::move(ranks)] {
    return encode(look_at_ranks(command_, reporter, ranks, options_));
  };
  const auto when_done = [this](const std::string& result) {
    for (ProcessFailure& rank : decode_failures(result)) failures_.add(std::move(rank));
    is_working_ = false;
    for (const auto& action : std::exchange(waiting_actions_, {})) action();
  };
  workers_.start({.subject = "the ranks that had not timed out", .work = work, .when_done = when_done});
}

void TimeoutLook::afterwards(std::function<void()> action) {
  if (is_working_) {
    waiting_actions_.push_back(std::move(action));
  } else {
    action();
  }
}

}  // namespace cuda_why
