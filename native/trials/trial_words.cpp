#include "trials/trial_words.hpp"

#include "analysis/words/log_lines.hpp"
#include "knowledge/signals.hpp"

namespace cuda_why {

namespace {

std::string fence_title(const record::FenceSettings& fence) {
  const std::string_view side = fence.is_at_start != 0 ? "before" : "after";
  if (fence.only_buffer == 0)
    return fmt::format("with a fence {} each buffer{}", side,
                       fence.alignment != 0 ? fmt::format(", aligned to only {} bytes", fence.alignment) : "");
  return fmt::format("with a fence {}{} buffer {} alone", fence.room != 0 ? byte_size(fence.room) + " " : "", side,
                     fence.only_buffer);
}

}  // namespace

std::string trial_title(const Trial& trial) {
  if (trial.watching == Watching::gpu_dump) return "with a GPU core dump";
  if (trial.watching == Watching::fence) return fence_title(trial.fence);
  if (trial.watching == Watching::neighbours) return "with each launch's neighbouring tensors compared";
  if (trial.invocation.title().empty()) return "unchanged";
  return trial.invocation.title() + (trial.watching == Watching::nothing ? ", and no recorder" : "");
}

std::string failure_phrase(const Trial& trial) {
  constexpr size_t kLongest = 160;
  const auto& log = trial.diagnosis ? trial.diagnosis->snapshot().log : std::nullopt;
  if (log && log->first_error) return abbreviate(trim(log->first_error->text), kLongest);
  if (trial.diagnosis) return abbreviate(trial.diagnosis->headline, kLongest);
  return trial.signal ? signal_name(*trial.signal) : fmt::format("exit status {}", trial.exit_status.value_or(0));
}

std::string seconds_phrase(double seconds) {
  constexpr double kShort = 10;
  return seconds < kShort ? fmt::format("{:.1f} s", seconds) : duration_phrase(seconds);
}

std::string outcome_phrase(const Trial& trial) {
  const std::string time = seconds_phrase(trial.seconds);
  switch (trial.outcome) {
    case Outcome::passed: return "passed in " + time;
    case Outcome::passed_without_gpu: return fmt::format("passed in {}, but without using the GPU", time);
    case Outcome::failed: return fmt::format("failed in {}: {}", time, failure_phrase(trial));
    case Outcome::failed_differently: return fmt::format("failed differently in {}: {}", time, failure_phrase(trial));
    case Outcome::stopped: break;
  }
  return "stopped after " + time;
}

}  // namespace cuda_why
