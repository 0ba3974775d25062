#include "recorder/crash/call_in.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include <sys/resource.h>
#include "recorder/base.hpp"
#include "recorder/protocol.hpp"

namespace cuda_why::recorder {
namespace {

using protocol::Greeting;

constinit protocol::SocketAddress reporter;
constinit std::atomic<int> crashed_process = 0;

// System calls are made directly: libc's wrappers are cancellation points, and a sanitizer's would check the memory.
class Connection {
 public:
  Connection() : socket_(syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { syscall(SYS_close, socket_); }

  // Once the reporter has gone anyone can take its name, so only this user or root is believed.
  bool open() const {
    const timeval patience{.tv_sec = protocol::kPatience};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      syscall(SYS_setsockopt, socket_, SOL_SOCKET, option, &patience, sizeof patience);
    ucred peer{};
    socklen_t size = sizeof peer;
    if (syscall(SYS_connect, socket_, reporter.get(), reporter.size) != 0 ||
        syscall(SYS_getsockopt, socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != 0 && peer.uid != geteuid()))
      return false;
    prctl(PR_SET_PTRACER, peer.pid);  // Under Yama, this lets it see the other threads.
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

void call_in(Greeting& greeting) {
  greeting.version = protocol::kVersion;
  greeting.pid = getpid();
  greeting.thread = static_cast<int>(syscall(SYS_gettid));
  greeting.thread_pointer = pthread_self();
  size_t next = 0;
  for (const uint64_t type : {AT_PHDR, AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR})
    greeting.auxv[next++] = {type, getauxval(type)};

  if (greeting.signal != 0) make_room_for_descriptor();
  const Connection connection;
  if (reporter.size == 0 || !connection.open() || !connection.send(&greeting, sizeof greeting)) return;
  for (uint64_t page = 0; connection.receive(page);) {
    if (!connection.send(reinterpret_cast<const void*>(page), protocol::kPageSize) && !connection.send("", 1)) return;
  }
}

}  // namespace

bool find_reporter() {
  const char* name = secure_getenv(protocol::kSocketVariable);
  if (name != nullptr) reporter = protocol::SocketAddress(name);
  return name != nullptr;
}

void report_crash(const siginfo_t& signal, const ucontext_t& context) {
  if (crashed_process.exchange(getpid()) == getpid()) return wait_for_crash_report();
  the_record.crash_time = now();
  Greeting greeting{
      .signal = signal.si_signo, .code = signal.si_code, .field = reinterpret_cast<uint64_t>(signal.si_addr)};
  std::memcpy(greeting.registers, context.uc_mcontext.gregs, sizeof greeting.registers);
  call_in(greeting);
  if (getpid() == 1) crashed_process = 0;  // A container's first process survives a signal that was sent to it.
}

void report_near_misses() {
  ucontext_t here{};
  getcontext(&here);
  Greeting greeting{};
  std::memcpy(greeting.registers, here.uc_mcontext.gregs, sizeof greeting.registers);
  call_in(greeting);
}

void wait_for_crash_report() {
  const timespec tenth{.tv_nsec = 100'000'000};
  for (unsigned waited = 0; crashed_process != 0 && crashed_process == getpid() && waited < protocol::kPatience * 10;
       ++waited)
    syscall(SYS_nanosleep, &tenth, nullptr);
}

}  // namespace cuda_why::recorder
