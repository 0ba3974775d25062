#include "recorder/crash/call_in.hpp"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "recorder/base.hpp"
#include "recorder/crash/stop_threads.hpp"
#include "recorder/record/notes.hpp"

namespace cuda_why::recorder {
namespace {

using protocol::Greeting;
using protocol::Occasion;

constinit protocol::SocketAddress reporter;
constinit int awaited = 0;  // This process, if the reporter wants to hear of its exit.

// System calls are made directly: libc's wrappers are cancellation points, and a sanitizer's would check the memory.
class Connection {
 public:
  Connection() : socket_(syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { syscall(SYS_close, socket_); }

  // Once the reporter has gone anyone can take its name, so only this user or root is believed.
  bool open(bool may_be_traced) const {
    const timeval patience{.tv_sec = protocol::kPatience};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      syscall(SYS_setsockopt, socket_, SOL_SOCKET, option, &patience, sizeof patience);
    ucred peer{};
    socklen_t size = sizeof peer;
    if (syscall(SYS_connect, socket_, reporter.get(), reporter.size) != 0 ||
        syscall(SYS_getsockopt, socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != 0 && peer.uid != geteuid()))
      return false;
    if (may_be_traced) prctl(PR_SET_PTRACER, peer.pid);  // Under Yama, this lets it see the other threads.
    return true;
  }

  bool send(const void* data, size_t size) const {
    return retried([&] { return syscall(SYS_sendto, socket_, data, size, MSG_NOSIGNAL, nullptr, 0); }) > 0;
  }

  bool receive(uint64_t& address) const {
    return retried([&] { return syscall(SYS_read, socket_, &address, sizeof address); }) == sizeof address;
  }

 private:
  static long retried(auto call) {
    long result = call();
    while (result < 0 && errno == EINTR) result = call();
    return result;
  }

  long socket_;
};

// A leak of descriptors may be what killed the process. It has no more use for them.
void make_room_for_descriptor() {
  rlimit most{};
  if (getrlimit(RLIMIT_NOFILE, &most) == 0 && most.rlim_cur > 3) syscall(SYS_close, most.rlim_cur - 1);
}

// Returns whether the reporter asked for anything.
bool call_in(Greeting& greeting) {
  if (reporter.size == 0) return false;
  greeting.version = protocol::kVersion;
  greeting.pid = getpid();
  greeting.thread = static_cast<int>(syscall(SYS_gettid));
  greeting.thread_pointer = thread_pointer();
  size_t next = 0;
  for (const uint64_t type : {AT_PHDR, AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR, AT_PAGESZ, AT_HWCAP, AT_HWCAP2})
    greeting.auxv[next++] = {type, getauxval(type)};

  const Connection connection;
  if (!connection.open(greeting.occasion == Occasion::crash) || !connection.send(&greeting, sizeof greeting))
    return false;
  bool was_asked = false;
  for (uint64_t page = 0; connection.receive(page); was_asked = true) {
    if (greeting.occasion == Occasion::start) return true;
    if (!connection.send(reinterpret_cast<const void*>(page), protocol::kPageSize) && !connection.send("", 1)) break;
  }
  return was_asked;
}

[[gnu::noinline]] void call_in_from_here(Greeting greeting) {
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
  if ((has_rank && call_in(start)) || (command != nullptr && std::atoi(command) == getpid())) awaited = getpid();
  return true;
}

void report_crash(const siginfo_t& signal, ucontext_t& context) {
  if (!claim_crash()) return stop_here(context);
  const bool survives = getpid() == 1 && signal.si_code <= 0;  // A container's first process ignores a sent signal.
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
  the_record.crash_time = now();
  awaited = getpid();
  call_in_from_here({.occasion = Occasion::exception, .detail = reinterpret_cast<uint64_t>(&exception)});
}

void report_termination() {
  Greeting greeting{.occasion = Occasion::termination};
  if (awaited == getpid()) call_in(greeting);
}

// Other processes are left alone: one may have forbidden itself sockets, on pain of death.
void report_exit(int status) {
  status &= 0xff;
  const bool has_notes = has_misuses() || (status != 0 && the_record.errors.added > 0);
  if (!has_notes && awaited != getpid()) return;
  if (status != 0) the_record.crash_time = now();
  call_in_from_here({.occasion = Occasion::exit, .exit_status = status, .has_notes = has_notes});
}

}  // namespace cuda_why::recorder
