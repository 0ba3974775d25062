#include "run/run_command.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "knowledge/libraries.hpp"
#include "recorder/protocol.hpp"
#include "run/reporter.hpp"
#include "support/error.hpp"
#include "support/exit_status.hpp"
#include "support/file.hpp"
#include "support/process.hpp"
#include "support/terminal.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

void load_recorder(const std::string& recorder) {
  if (!exists(recorder)) throw Error("the recorder is not at {}", recorder);
  if (contains_any(recorder, {" ", ":"}))
    throw Error("LD_PRELOAD cannot hold the recorder's path, {}; install cuda-why where it has no space or colon",
                recorder);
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

[[noreturn]] void die_of(int number) {
  const rlimit no_core{0, 0};  // It would overwrite the command's.
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);
}

// The terminal signals the whole process group itself, so only what other processes send is passed on.
int execute_and_wait(const std::vector<std::string>& command) {
  sigset_t held;
  sigset_t before;
  sigfillset(&held);
  for (const int stop : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&held, stop);
  sigprocmask(SIG_BLOCK, &held, &before);
  const auto child_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start the command: {}", last_system_error());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, child_action);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    _exit(become(command));
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    if (sigwaitinfo(&held, &info) > 0 && info.si_code <= 0 && info.si_pid != child) kill(child, info.si_signo);
  }
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  return WEXITSTATUS(status);
}

}  // namespace

int run_command(const RunOptions& options, const std::string& recorder) {
  std::shared_ptr<Tally> tally;
  try {
    tally = make_shared_tally();
    load_recorder(recorder);
    setenv(protocol::kSocketVariable, start_reporter(options, *tally).c_str(), 1);
  } catch (const Error& error) {
    if (options.strict) throw;  // A check that cannot be made must not pass.
    complain(fmt::format("{}; the command runs without a report", error.what()));
  }
  if (!options.strict) return become(options.command);
  const int status = execute_and_wait(options.command);
  return status == 0 && tally->has_near_miss ? kFoundHazard : status;
}

}  // namespace cuda_why
