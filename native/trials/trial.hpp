// One run of the user's command, and how it ended.
#pragma once

#include "analysis/verdict/diagnosis.hpp"
#include "recorder/fence_layout.hpp"
#include "trials/invocation.hpp"
#include "trials/options.hpp"
#include "trials/supervisor.hpp"

namespace cuda_why {

enum class Watching {
  recorder,
  gpu_dump,    // And the recorder, as under `run --kernel-faults`.
  fence,       // And both of those, as under `run --fence`.
  neighbours,  // The recorder also compares the tensors that follow those of each launch.
  nothing,     // Its shell line is run just as the user would type it.
};

enum class Outcome { passed, failed, failed_differently, passed_without_gpu, stopped };

constexpr auto names_of(Watching /*tag*/) {
  using enum Watching;
  return std::to_array<Named<Watching>>({{recorder, "recorder"},
                                         {gpu_dump, "gpu-dump"},
                                         {fence, "fence"},
                                         {neighbours, "neighbours"},
                                         {nothing, "nothing"}});
}

constexpr auto names_of(Outcome /*tag*/) {
  using enum Outcome;
  return std::to_array<Named<Outcome>>({{passed, "passed"},
                                        {failed, "failed"},
                                        {failed_differently, "failed-differently"},
                                        {passed_without_gpu, "passed-without-gpu"},
                                        {stopped, "stopped"}});
}

struct Trial {
  Invocation invocation;
  Watching watching = Watching::recorder;
  record::FenceSettings fence;
  Outcome outcome = Outcome::stopped;
  std::optional<int> exit_status;
  std::optional<int> signal;
  double seconds = 0;
  bool used_gpu = false;
  bool was_output_cut = false;
  std::optional<Diagnosis> diagnosis;  // Of its failure.
  std::vector<std::string> last_lines;
  std::vector<std::string> near_misses;
  std::optional<Snapshot> with_races;     // Of a process whose streams shared memory with no wait between.
  std::optional<FenceCoverage> coverage;  // In the first process that had a fence.

  bool has_failed() const { return outcome == Outcome::failed || outcome == Outcome::failed_differently; }
};

// Runs trials, each with the same input and with a private folder for what it reports.
class TrialRunner {
 public:
  TrialRunner(const TryOptions& options, std::string recorder, Interruptions& interruptions);
  TrialRunner(const TrialRunner&) = delete;
  TrialRunner& operator=(const TrialRunner&) = delete;
  ~TrialRunner();

  // Fills in how the trial ended. Its outcome is passed, failed or stopped.
  void run(Trial& trial, TrialClock::time_point deadline);

  bool repeats_input() const { return input_start_.has_value(); }

 private:
  int become_command(const Trial& trial, const std::string& folder) const;
  void keep(const Trial& trial, const std::string& output_file) const;

  const TryOptions& options_;
  std::string recorder_;
  Interruptions& interruptions_;
  std::optional<int64_t> input_start_;  // If standard input is a file.
  std::string scratch_;
  unsigned count_ = 0;
};

}  // namespace cuda_why
