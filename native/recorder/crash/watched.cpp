#include "recorder/crash/watched.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "recorder/base.hpp"
#include "recorder/crash/call_in.hpp"

namespace cuda_why::recorder {
namespace {

constexpr timespec kPause{.tv_nsec = 15'000'000};

constinit SetAction* set_action = nullptr;
constinit long watcher = 0;
constinit Action their_termination{};
constinit Action their_pause{};

// The thread was running when the signal was sent, but may have begun to wait since. It makes that call again.
void on_pause(int /*number*/, siginfo_t* info, void* context) {
  const int before = errno;
  if (info->si_code == SI_TKILL) syscall(SYS_nanosleep, &kPause, nullptr);
  repeat_interrupted_call(*static_cast<ucontext_t*>(context));
  errno = before;
}

void on_termination(int number, siginfo_t* info, void* context) {
  const int before = errno;
  const Action theirs = their_termination;
  report_termination();
  errno = before;
  if ((theirs.sa_flags & SA_RESETHAND) != 0) their_termination = {};
  if (theirs.sa_handler == SIG_IGN) return;
  if (theirs.sa_handler != SIG_DFL) return theirs.sa_sigaction(number, info, context);
  set_action(number, &theirs, nullptr);
  syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
}

Action in_place_of(int number, Action theirs) {
  const bool is_default = theirs.sa_handler == SIG_DFL;
  if (number == SIGTERM ? theirs.sa_handler == SIG_IGN : !is_default) return theirs;
  theirs.sa_sigaction = number == SIGTERM ? on_termination : on_pause;
  theirs.sa_flags = SA_SIGINFO | (is_default ? SA_RESTART : theirs.sa_flags);
  return theirs;
}

}  // namespace

void start_being_watched(SetAction* real) {
  const char* pid = secure_getenv(protocol::kWatcherVariable);
  if (pid == nullptr) return;
  watcher = std::strtol(pid, nullptr, 10);
  set_action = real;
  admit_watcher();
  for (const int number : {SIGTERM, protocol::kPauseSignal}) {
    Action present{};
    if (real(number, nullptr, &present) == 0) set_watched_action(number, &present, nullptr);
  }
}

// Under Yama only a process's ancestors may read its /proc, unless it names another.
void admit_watcher() {
  if (watcher != 0) prctl(PR_SET_PTRACER, watcher);
}

// A child of vfork shares its parent's memory, but not its handlers.
bool is_watched_signal(int number) {
  return set_action != nullptr && (number == SIGTERM || number == protocol::kPauseSignal) && getpid() == the_record.pid;
}

int set_watched_action(int number, const Action* wanted, Action* old) {
  Action& theirs = number == SIGTERM ? their_termination : their_pause;
  const Action earlier = theirs;
  if (wanted != nullptr) {
    theirs = *wanted;
    if (number != SIGTERM) the_record.takes_pauses = kCanRepeatSystemCall && theirs.sa_handler == SIG_DFL ? 1 : 0;
    const Action ours = in_place_of(number, theirs);
    if (set_action(number, &ours, nullptr) != 0) return -1;
  }
  if (old != nullptr) *old = earlier;
  return 0;
}

}  // namespace cuda_why::recorder
