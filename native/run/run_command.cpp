#include "run/run_command.hpp"

#include <unistd.h>

#include <cstdlib>

#include "knowledge/libraries.hpp"
#include "recorder/protocol.hpp"
#include "run/dumps.hpp"
#include "run/run_as_child.hpp"
#include "run/seccomp.hpp"
#include "run/shared.hpp"
#include "run/start_reporter.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "system/exit_status.hpp"
#include "system/file.hpp"
#include "system/process.hpp"
#include "system/terminal.hpp"

namespace cuda_why {
namespace {

void preload_recorder(const std::string& recorder) {
  std::vector<std::string> preloads;
  const std::string theirs = environment_variable("LD_PRELOAD");
  for (const std::string_view entry : split(theirs, " :")) {
    if (!is_recorder(entry)) preloads.emplace_back(entry);
  }
  preloads.push_back(recorder);  // Last, since sanitizers and allocators must come first.
  setenv("LD_PRELOAD", join(preloads, ":").c_str(), 1);
  // For a program that has an __asan_default_options of its own, which hides the recorder's.
  const std::string asan = environment_variable("ASAN_OPTIONS");
  if (!contains(asan, "verify_asan_link_order"))
    setenv("ASAN_OPTIONS", ("verify_asan_link_order=0" + (asan.empty() ? "" : ":" + asan)).c_str(), 1);
}

void ask_for_fence(const record::FenceSettings& fence) {
  const std::string numbers =
      fmt::format("{} {} {} {} {}", fence.is_at_start, fence.alignment, fence.budget, fence.only_buffer, fence.room);
  setenv(protocol::kFenceVariable, numbers.c_str(), 1);
}

// Nothing that goes wrong in a step is a reason to stop a job.
void attempt(std::string_view consequence, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    complain(fmt::format("{}; {}", error.what(), consequence));
  }
}

// Under --strict it is, since a check that cannot be made must not pass.
void require_if_strict(const RunOptions& options, std::string_view consequence, const std::function<void()>& step) {
  options.strict ? step() : attempt(consequence, step);
}

void set_up_recording(RunOptions& options, const std::string& recorder, std::atomic<bool>& has_near_miss) {
  check_recorder(recorder);
  try_seccomp_filters();
  attempt("there will be no GPU core dump", [&] {
    if (options.kernel_faults || options.dump_stuck_kernel || options.fence) options.dump_folder = arrange_dumps();
    if (options.dump_stuck_kernel) arrange_dumps_on_request(options.dump_folder);
  });
  const ReporterAddress reporter = start_reporter(options, has_near_miss);
  preload_recorder(recorder);
  setenv(protocol::kSocketVariable, reporter.socket.c_str(), 1);
  setenv(protocol::kCommandVariable, std::to_string(getpid()).c_str(), 1);
  if (!options.trial_folder.empty())
    setenv(protocol::kGpuUseVariable, (options.trial_folder + "/" + protocol::kGpuUseFile).c_str(), 1);
  if (options.fence) ask_for_fence(*options.fence);
  if (options.watch_neighbours) setenv(protocol::kNeighboursVariable, "1", 1);
  unsetenv(protocol::kWatcherVariable);
  if (options.hang_after > 0) setenv(protocol::kWatcherVariable, std::to_string(reporter.pid).c_str(), 1);
}

int become_recorded(RunOptions& options, const std::string& recorder, std::atomic<bool>& has_near_miss) {
  if (!options.save_folder.empty())
    require_if_strict(options, "no snapshot will be saved", [&] { make_folder(options.save_folder); });
  require_if_strict(options, "the command runs without a report",
                    [&] { set_up_recording(options, recorder, has_near_miss); });
  return become(options.command);
}

}  // namespace

void check_recorder(const std::string& recorder) {
  if (!exists(recorder)) throw Error("the recorder is not at {}", recorder);
  if (contains_any(recorder, {" ", ":"}))
    throw Error("LD_PRELOAD cannot hold the recorder's path, {}; install cuda-why where it has no space or colon",
                recorder);
}

int run_command(RunOptions options, const std::string& recorder) {
  const Shared<std::atomic<bool>> has_near_miss;
  const auto start = [&] { return become_recorded(options, recorder, *has_near_miss); };
  if (!options.strict) return start();
  const int status = run_as_child(start);
  return status == 0 && *has_near_miss ? kFoundHazard : status;
}

}  // namespace cuda_why
