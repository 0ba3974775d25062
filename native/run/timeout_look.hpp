// When a rank times out, the one that it waited for is still there, until it moves on or the launcher ends it. So the
// ranks are looked at as soon as one tells of a timeout, and those that have failed are kept from ending meanwhile.
#pragma once

#include <chrono>

#include "run/failures.hpp"
#include "run/options.hpp"
#include "run/workers.hpp"

namespace cuda_why {

class TimeoutLook {
 public:
  // However late a watchdog aborts, it does so for the timeout that it last logged.
  enum class Cue { new_timeout, watchdogs_abort };

  TimeoutLook(int command, const RunOptions& options, Workers& workers, Failures& failures)
      : command_(command), options_(options), workers_(workers), failures_(failures) {}

  void start(std::vector<int> ranks, Cue cue);    // Unless this job's ranks have been looked at.
  void afterwards(std::function<void()> action);  // At once, unless the look is being taken.

 private:
  using Clock = std::chrono::steady_clock;

  const int command_;
  const RunOptions& options_;
  Workers& workers_;
  Failures& failures_;
  bool is_working_ = false;
  Clock::time_point last_look_ = Clock::now();
  std::vector<std::function<void()>> waiting_actions_;
};

}  // namespace cuda_why
