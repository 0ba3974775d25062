// How a process calls in the reporter of `cuda-why run`. The process serves its own memory, so no ptrace is
// needed.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "recorder/processor.hpp"

namespace cuda_why::protocol {

constexpr const char* kSocketVariable = "CUDA_WHY_REPORTER";  // The name of an abstract SOCK_SEQPACKET socket.
constexpr const char* kCommandVariable = "CUDA_WHY_COMMAND";  // The pid of the command itself.
constexpr const char* kDumpsVariable = "CUDA_WHY_DUMPS";      // Set if `run` has asked the driver for dumps.
constexpr const char* kWatcherVariable = "CUDA_WHY_WATCHER";  // Under --hang-after, the reporter's pid.
constexpr const char* kFiltersVariable = "CUDA_WHY_FILTERS";  // How many seccomp filters `run` itself is under.
constexpr const char* kFenceVariable = "CUDA_WHY_FENCE";      // The FenceSettings of fence_layout.hpp.
constexpr const char* kGpuUseVariable = "CUDA_WHY_GPU_USE";   // Under `try`, a file to make on first using the GPU.
constexpr const char* kNeighboursVariable = "CUDA_WHY_NEIGHBOURS";  // Under `try`: see record/neighbours.hpp.
constexpr const char* kGpuUseFile = "used-gpu";
inline constexpr std::array kRankVariables{"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
constexpr uint32_t kVersion = 6;
constexpr unsigned kPatience = 60;       // Seconds after which either side gives up on the other.
constexpr long kHandlerDelay = 300'000;  // Microseconds for which a handler of SIGTERM may wait for a look at the job.
constexpr long kTerminationDelay = 5;    // Seconds for which a process that SIGTERM is about to kill may.
constexpr size_t kPageSize = 4096;       // Of the pieces in which memory is sent, whatever the real pages are.

enum class Occasion : uint32_t {
  crash,
  exception,  // Python is about to print one that nothing caught.
  exit,
  start,                // Of a process that may be a rank. The reporter sends a word back if it is one.
  fatal_termination,    // SIGTERM has come, and the reporter may want to look at the job first.
  handled_termination,  // The same, where the program has a handler for it.
  work_after_fault,     // A kernel has faulted, and the program tries to go on.
  withdrawal,           // The process is entering a sandbox, and will not be heard from again.
  timeout,              // A collective has timed out. The process will end, but not yet.
};

// Each thread that a crash has stopped keeps one of these on its stack.
struct StoppedThread {
  uint64_t next;
  int32_t thread;
  uint64_t thread_pointer;
  recorder::SignalRegisters registers;
};

// Texts are cut to fit, and end in a zero.
struct PythonException {
  struct Raised {
    std::array<char, 128> type;
    std::array<char, 2000> text;
  };
  struct Call {
    std::array<char, 252> file;
    std::array<char, 64> function;
    int32_t line;
  };
  std::array<Raised, 3> chain;  // The exception, and then those that led to it.
  std::array<Call, 64> calls;   // A ring: the innermost is the last to be added.
  uint64_t call_count;
};

// The process sends this first. The reporter then sends the addresses of pages, and gets each page back, or one byte
// if it cannot be read. When the reporter hangs up, the process goes on to its end.
struct Greeting {
  uint32_t version;
  int32_t pid;  // As the process sees them, which in a nested namespace is not as the reporter does.
  int32_t thread;
  Occasion occasion;
  int32_t exit_status;
  uint32_t has_notes;  // The record holds a near miss, or an error that may explain the exit status.
  uint64_t detail;     // The address of the PythonException, or of the pointer to the first StoppedThread.
  int32_t signal;
  int32_t code;
  uint64_t field;  // The first word of siginfo's union.
  uint64_t thread_pointer;
  recorder::SignalRegisters registers;
  std::array<std::array<uint64_t, 2>, 7> auxv;  // For where /proc is closed to the reporter.
};

// A field of /proc/PID/status, or 0.
inline long number_in_status(const char* status, const char* label) {
  const char* line = std::strstr(status, label);
  return line != nullptr ? std::strtol(line + std::strlen(label), nullptr, 10) : 0;
}

// Before Linux 5.9 the kernel says only whether there is any.
inline long seccomp_filters_in(const char* status) {
  const long filters = number_in_status(status, "\nSeccomp_filters:");
  return filters == 0 && number_in_status(status, "\nSeccomp:") != 0 ? 1 : filters;
}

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
