#include "recorder/crash/call_in.hpp"

#include <linux/prctl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "recorder/base.hpp"
#include "recorder/crash/stop_threads.hpp"
#include "recorder/fence/slots.hpp"
#include "recorder/record/kernel_faults.hpp"
#include "recorder/record/notes.hpp"
#include "recorder/record/operations.hpp"

// glibc's other name for clone. ThreadSanitizer takes a call by the usual one for a fork, and ends the process.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace cuda_why::recorder {
namespace {

using protocol::Greeting;
using protocol::Occasion;

constinit protocol::SocketAddress reporter;
constinit int raised_in = 0;  // This process, if an exception has ended it. Its exit status then adds nothing.
constinit int awaited = 0;    // This process, if the reporter wants to hear of its exit.

// How long the process waits for each word from the reporter.
timeval patience_for(Occasion occasion) {
  switch (occasion) {
    case Occasion::handled_termination: return {.tv_usec = protocol::kHandlerDelay};
    case Occasion::fatal_termination: return {.tv_sec = protocol::kTerminationDelay};
    default: return {.tv_sec = protocol::kPatience};
  }
}

class Connection {
 public:
  Connection() : socket_(system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { system_call(SYS_close, socket_); }

  bool lacks_descriptor() const { return socket_ == -EMFILE; }

  bool open(Occasion occasion) {
    const timeval patience = patience_for(occasion);
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      system_call(SYS_setsockopt, socket_, SOL_SOCKET, option, &patience, sizeof patience);
    // Another signal restarts the timeout, so a stream of them could keep a handler waiting for ever.
    is_retried_ = occasion != Occasion::handled_termination;

    ucred peer{};
    socklen_t size = sizeof peer;
    if (system_call(SYS_connect, socket_, reporter.get(), reporter.size) != 0) return false;
    if (system_call(SYS_getsockopt, socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
    // Once the reporter has gone anyone can take its name, so only this user or root is believed.
    if (peer.uid != 0 && peer.uid != system_call(SYS_geteuid)) return false;
    reporter_ = peer.pid;
    if (occasion == Occasion::crash) admit_reporter();
    return true;
  }

  // Under Yama, this lets it see the threads: after a crash, or of a rank that another has timed out waiting for.
  void admit_reporter() const { system_call(SYS_prctl, PR_SET_PTRACER, reporter_); }

  bool send(const void* data, size_t size) const { return retried(SYS_sendto, socket_, data, size, MSG_NOSIGNAL) > 0; }
  bool receive(uint64_t& address) const {
    return retried(SYS_read, socket_, &address, sizeof address) == sizeof address;
  }

 private:
  long retried(long number, auto... arguments) const {
    long result = system_call(number, arguments...);
    while (result == -EINTR && is_retried_) result = system_call(number, arguments...);
    return result;
  }

  long socket_;
  int reporter_ = 0;
  bool is_retried_ = true;
};

// A leak of descriptors may be what ended the process.
void make_room_for_descriptor() {
  rlimit most{};
  if (read_limit(RLIMIT_NOFILE, most) && most.rlim_cur > 3) system_call(SYS_close, most.rlim_cur - 1);
}

// Returns whether the reporter asked for anything.
bool converse(Connection& connection, const Greeting& greeting) {
  if (!connection.open(greeting.occasion) || !connection.send(&greeting, sizeof greeting)) return false;
  bool was_asked = false;
  for (uint64_t page = 0; connection.receive(page); was_asked = true) {
    if (greeting.occasion == Occasion::start) {
      connection.admit_reporter();
      return true;
    }
    if (!connection.send(reinterpret_cast<const void*>(page), protocol::kPageSize) && !connection.send("", 1)) break;
  }
  return was_asked;
}

// After an exception the program still needs all its descriptors. So a thread with a copy of them closes one of its
// own, and speaks for this one. It shares this thread's storage, which is safe since this one waits for its end.
[[gnu::noinline]] void converse_from_spare_thread(Greeting& greeting) {
  const auto speak = [](void* greeting_to_send) {
    make_room_for_descriptor();
    Connection connection;
    converse(connection, *static_cast<const Greeting*>(greeting_to_send));
    return 0;
  };
  alignas(16) std::array<char, 8192> stack;
  const uint64_t all_signals = UINT64_MAX;
  uint64_t blocked_before = 0;
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &blocked_before, kSignalSetSize);
  __clone(speak, stack.data() + stack.size(), CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK, &greeting);
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked_before, nullptr, kSignalSetSize);
}

// Returns whether the reporter asked for anything.
bool call_in(Greeting& greeting) {
  if (reporter.size == 0 || has_withdrawn()) return false;
  greeting.version = protocol::kVersion;
  greeting.pid = process_id();
  greeting.thread = static_cast<int>(system_call(SYS_gettid));
  greeting.thread_pointer = thread_pointer();
  size_t next = 0;
  for (const uint64_t type : {AT_PHDR, AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR, AT_PAGESZ, AT_HWCAP, AT_HWCAP2})
    greeting.auxv[next++] = {type, getauxval(type)};

  Connection connection;
  const bool is_ending = greeting.occasion == Occasion::exception || greeting.occasion == Occasion::exit;
  if (is_ending && connection.lacks_descriptor()) converse_from_spare_thread(greeting);
  return converse(connection, greeting);
}

[[gnu::noinline]] void call_in_from_here(Greeting greeting) {
  if (has_withdrawn()) return;  // getcontext makes a system call.
  const int before = errno;
  ucontext_t here{};
  getcontext(&here);
  greeting.registers = registers_of(here);
  call_in(greeting);
  errno = before;
}

}  // namespace

bool find_reporter() {
  const char* name = secure_getenv(protocol::kSocketVariable);
  if (name == nullptr) return false;
  reporter = protocol::SocketAddress(name);
  const char* command = getenv(protocol::kCommandVariable);
  const bool has_rank = std::ranges::any_of(protocol::kRankVariables, [](const char* each) { return getenv(each); });
  Greeting start{.occasion = Occasion::start};
  const bool is_the_command = command != nullptr && std::strtol(command, nullptr, 10) == process_id();
  if ((has_rank && call_in(start)) || is_the_command) awaited = process_id();
  return true;
}

bool is_awaited() { return awaited == process_id(); }

void report_crash(const siginfo_t& signal, ucontext_t& context) {
  if (!claim_crash()) return stop_here(context);
  const bool survives = process_id() == 1 && signal.si_code <= 0;  // A container's first process ignores a sent signal.
  Greeting greeting{.occasion = Occasion::crash,
                    .detail = survives ? 0 : stop_other_threads(signal.si_signo, context),
                    .signal = signal.si_signo,
                    .code = signal.si_code,
                    .field = reinterpret_cast<uint64_t>(signal.si_addr)};
  the_record.crash_time = now();
  greeting.registers = registers_of(context);
  make_room_for_descriptor();
  call_in(greeting);
  if (survives) drop_crash();
}

void report_exception(const protocol::PythonException& exception) {
  wait_for_late_dump(DriverUse::allowed);
  raised_in = process_id();
  the_record.crash_time = now();
  awaited = process_id();
  call_in_from_here({.occasion = Occasion::exception, .detail = reinterpret_cast<uint64_t>(&exception)});
}

// Python frees its code before it exits, so the lines of the launches can be read only now.
void report_work_after_fault() {
  static constinit std::atomic<bool> is_reported = false;
  if (the_record.fault_time == 0 || has_begun_exit() || is_reported.exchange(true)) return;
  wait_for_dump();
  awaited = process_id();
  call_in_from_here({.occasion = Occasion::work_after_fault});
}

// Meanwhile no other thread may end the process with another status.
void report_fatal_termination() {
  if (!is_awaited()) return;
  if (!claim_crash()) return wait_if_crashed();
  Greeting greeting{.occasion = Occasion::fatal_termination};
  call_in(greeting);
}

void report_handled_termination() {
  Greeting greeting{.occasion = Occasion::handled_termination};
  if (is_awaited()) call_in(greeting);
}

void report_timeout() {
  Greeting greeting{.occasion = Occasion::timeout};
  if (is_awaited()) call_in(greeting);
}

void report_withdrawal() {
  Greeting greeting{.occasion = Occasion::withdrawal};
  if (is_awaited()) call_in(greeting);
}

// Most processes have nothing to tell, and a build may start thousands.
void report_exit(int status) {
  status &= 0xff;
  const bool may_have_swallowed_error = the_record.fault_time != 0 || has_refused_launches();
  const bool may_have_met_error = may_have_swallowed_error || (status != 0 && the_record.errors.added > 0);
  // Under `try`, a wrong result that the program itself refuses may come from a race.
  const bool may_have_raced = status != 0 && the_record.work != 0 && getenv(protocol::kGpuUseVariable) != nullptr;
  const bool has_coverage_to_tell = fence::has_served() && raised_in != process_id();
  const bool has_notes =
      has_misuses() || has_coverage_to_tell || ((may_have_met_error || may_have_raced) && raised_in != process_id());
  if (!has_notes && !is_awaited()) return;
  if (status != 0) the_record.crash_time = now();
  call_in_from_here({.occasion = Occasion::exit, .exit_status = status, .has_notes = has_notes});
}

}  // namespace cuda_why::recorder
