#include "trials/trial.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "input/open_input.hpp"
#include "recorder/protocol.hpp"
#include "report/save.hpp"
#include "run/run_command.hpp"
#include "run/trial_folder.hpp"
#include "support/error.hpp"
#include "system/exit_status.hpp"
#include "system/process.hpp"
#include "system/terminal.hpp"

namespace cuda_why {
namespace {

constexpr size_t kLinesQuoted = 5;
constexpr size_t kLongestLine = 300;

std::vector<std::string> last_lines_of(const std::string& path) {
  const std::string output = read_file(path, SIZE_MAX).value_or("");
  const std::vector<std::string_view> lines = split(output, "\r\n");
  std::vector<std::string> last;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kLinesQuoted)))
    last.push_back(abbreviate(line, kLongestLine));
  return last;
}

// What the loader says, and an error that the program words itself, are only in its output.
std::optional<Diagnosis> diagnose_output(const std::string& path) {
  try {
    Diagnosis diagnosis = diagnose(open_input(path, {}).front());
    if (diagnosis.verdict) return diagnosis;
  } catch (const Error&) {
    return std::nullopt;  // It is empty, or is not text.
  }
  return std::nullopt;
}

bool has_reported_hang(const std::string& folder) { return !kept_for_trial(folder, TrialFile::hang).empty(); }

void read_reports(const std::string& folder, Trial& trial) {
  for (const TrialFile kind : {TrialFile::report, TrialFile::hang}) {
    for (Snapshot& snapshot : kept_for_trial(folder, kind)) {
      Diagnosis diagnosis = diagnose(std::move(snapshot));
      for (const NearMiss& miss : diagnosis.near_misses) add_once(trial.near_misses, miss.summary);
      if (diagnosis.verdict && !trial.diagnosis) trial.diagnosis = std::move(diagnosis);
    }
  }
  if (std::vector<Snapshot> racing = kept_for_trial(folder, TrialFile::races); !racing.empty())
    trial.with_races = std::move(racing.front());
  if (const std::vector<Snapshot> fenced = kept_for_trial(folder, TrialFile::fence); !fenced.empty()) {
    trial.coverage = fenced.front().recording.value_or(Recording{}).fence;
  } else if (trial.diagnosis && trial.diagnosis->snapshot().recording) {
    trial.coverage = trial.diagnosis->snapshot().recording->fence;
  }
  trial.used_gpu = exists(folder + "/" + protocol::kGpuUseFile);
}

// A script's status is that of its last command, so a crash counts whatever the status is.
Outcome outcome_of(const Trial& trial) {
  if (trial.diagnosis) return Outcome::failed;
  if (!trial.exit_status && !trial.signal) return Outcome::stopped;
  return trial.exit_status == 0 ? Outcome::passed : Outcome::failed;
}

}  // namespace

TrialRunner::TrialRunner(const TryOptions& options, std::string recorder, Interruptions& interruptions)
    : options_(options), recorder_(std::move(recorder)), interruptions_(interruptions) {
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode)) input_start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  if (!options.save_folder.empty()) make_folder(options.save_folder);
  scratch_ = make_temporary_folder();
}

TrialRunner::~TrialRunner() {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_, ignored);
}

int TrialRunner::become_command(const Trial& trial, const std::string& folder) const {
  forbid_core_dump();  // It would replace a core of the user's.
  if (input_start_) {
    lseek(STDIN_FILENO, *input_start_, SEEK_SET);
  } else {
    const File nothing(open("/dev/null", O_RDONLY));
    dup2(nothing.descriptor(), STDIN_FILENO);
  }
  if (trial.watching == Watching::nothing) return become({"/bin/sh", "-c", trial.invocation.shell_line()});
  trial.invocation.apply_to_this_process();
  return run_command({.command = trial.invocation.words(),
                      .kernel_faults = trial.watching == Watching::gpu_dump,
                      .fence = trial.watching == Watching::fence ? std::optional(trial.fence) : std::nullopt,
                      .watch_neighbours = trial.watching == Watching::neighbours,
                      .hang_after = options_.hang_after,
                      .trial_folder = folder},
                     recorder_);
}

// Nothing that is in the folder already is replaced.
void TrialRunner::keep(const Trial& trial, const std::string& output_file) const {
  const std::string name = fmt::format("{}/trial-{}", options_.save_folder, count_);
  std::string stem = name;
  for (int copy = 2; exists(stem + ".log") || exists(stem + ".json"); ++copy) stem = fmt::format("{}.{}", name, copy);
  try {
    write_copy(stem + ".log", File::open(output_file));
    if (trial.diagnosis) save_snapshots(stem + ".json", {trial.diagnosis->snapshot()});
  } catch (const Error& error) {
    complain(error.what());
  }
}

void TrialRunner::run(Trial& trial, TrialClock::time_point deadline) {
  const std::string folder = fmt::format("{}/{}", scratch_, ++count_);
  const std::string output_file = folder + "/output";
  make_folder(folder);
  const CommandEnd end =
      supervise({.start = [&] { return become_command(trial, folder); },
                 .should_stop = [&] { return TrialClock::now() > deadline || has_reported_hang(folder); },
                 .output_file = output_file,
                 .scratch_folder = scratch_},
                interruptions_);
  if (end.wait_status && WIFEXITED(*end.wait_status)) trial.exit_status = WEXITSTATUS(*end.wait_status);
  if (end.wait_status && WIFSIGNALED(*end.wait_status)) trial.signal = WTERMSIG(*end.wait_status);
  trial.seconds = end.seconds;
  trial.was_output_cut = end.was_output_cut;

  // What a job reports as it is being stopped is not its own failure.
  if (end.wait_status || has_reported_hang(folder)) read_reports(folder, trial);
  trial.outcome = outcome_of(trial);
  if (trial.has_failed() && !trial.diagnosis) {
    trial.diagnosis = diagnose_output(output_file);
    trial.last_lines = last_lines_of(output_file);
  }
  if (!options_.save_folder.empty()) keep(trial, output_file);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

}  // namespace cuda_why
