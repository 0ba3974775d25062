// How a dying process calls in the reporter of `cuda-why run`. The process serves its own memory, so no ptrace is
// needed.
#pragma once

#include <sys/socket.h>
#include <sys/ucontext.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace cuda_why::protocol {

constexpr const char* kSocketVariable = "CUDA_WHY_REPORTER";  // The name of an abstract SOCK_SEQPACKET socket.
constexpr uint32_t kVersion = 1;
constexpr unsigned kPatience = 60;  // Seconds after which either side gives up on the other.
constexpr size_t kPageSize = 4096;

// The process sends this first. The reporter then sends the addresses of pages, and gets each page back, or one byte
// if it cannot be read. When the reporter hangs up, the process goes on to its end.
struct Greeting {
  uint32_t version;
  int32_t pid;  // As the process sees them, which in a nested namespace is not as the reporter does.
  int32_t thread;
  int32_t signal;  // 0 at a clean exit.
  int32_t code;
  uint64_t field;  // The first word of siginfo's union.
  uint64_t thread_pointer;
  gregset_t registers;
  std::array<std::array<uint64_t, 2>, 4> auxv;  // For where /proc is closed to the reporter.
};

struct SocketAddress {
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = 0;

  SocketAddress() = default;
  explicit SocketAddress(const char* name) {
    const size_t length = strnlen(name, sizeof address.sun_path - 1);
    std::memcpy(address.sun_path + 1, name, length);
    size = offsetof(sockaddr_un, sun_path) + 1 + length;
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

}  // namespace cuda_why::protocol
