#include "capture/live/pause.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <future>

#include "capture/targets/core_notes.hpp"
#include "recorder/protocol.hpp"
#include "support/text.hpp"
#include "system/process.hpp"

namespace cuda_why {
namespace {

using Clock = std::chrono::steady_clock;

// A thread inside the GPU's kernel module may not stop at all, and the others must not wait for it.
constexpr auto kLongestWait = std::chrono::milliseconds(8);

void wait_for_each(std::vector<Task*> tasks, auto has_stopped) {
  for (const auto end = Clock::now() + kLongestWait; std::erase_if(tasks, has_stopped), !tasks.empty(); usleep(50)) {
    if (Clock::now() > end) break;
  }
}

// One of the kernel's sets of registers, or nothing.
std::string register_set(int id, long kind) {
  std::string contents(2 * kMostRegisters * sizeof(uint64_t), '\0');
  iovec place{contents.data(), contents.size()};
  contents.resize(ptrace(PTRACE_GETREGSET, id, kind, &place) == 0 ? place.iov_len : 0);
  return contents;
}

// These calls fail on any stop, where others are resumed. The thread had only just entered it. That can be undone only
// where the kernel still has the call's number, and the result has not replaced an argument.
void have_call_resumed(int id, const ThreadState& thread) {
  using enum CallKind;
  constexpr long kRestartUnlessHandled = 514;  // The kernel's ERESTARTNOHAND.
  constexpr std::array kOthers{SYS_semtimedop, SYS_io_getevents};
  const Processor& processor = this_processor();
  const unsigned result = processor.system_calls.result;
  if (!thread.call || thread.registers.get(result) != static_cast<uint64_t>(-EINTR) ||
      !(has(std::array{listen, socket, read}, processor.kind_of_call(thread.call->number)) ||
        has(kOthers, thread.call->number)))
    return;
  ptrace(PTRACE_POKEUSER, id, processor.user_slots[result] * sizeof(long), -kRestartUnlessHandled);
}

void trace(std::vector<Task*> tasks, const std::function<void()>& read) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::erase_if(tasks, [](const Task* task) { return ptrace(PTRACE_SEIZE, task->id, nullptr, nullptr) != 0; });
  for (const Task* task : tasks) ptrace(PTRACE_INTERRUPT, task->id, nullptr, nullptr);
  std::map<int, long> signals;  // That each was about to take.
  wait_for_each(tasks, [&](Task* task) {
    int status = 0;
    if (waitpid(task->id, &status, __WALL | WNOHANG) == 0) return false;
    signals[task->id] = WIFSTOPPED(status) && status >> 16 == 0 ? WSTOPSIG(status) : 0;
    auto stopped = read_stopped_thread(task->id);
    if (!stopped) return true;
    have_call_resumed(task->id, *stopped);
    stopped->id = task->thread.id;
    stopped->name = task->thread.name;
    task->thread = *stopped;
    return true;
  });
  read();
  for (const auto& [id, signal] : signals) ptrace(PTRACE_DETACH, id, nullptr, signal);
}

}  // namespace

std::optional<ThreadState> read_stopped_thread(int id) {
  ThreadState thread = thread_from_user_regs(this_processor(), id, register_set(id, NT_PRSTATUS));
  if (const auto note = this_processor().thread_pointer_note)
    thread.thread_pointer = load<Address>(register_set(id, *note)).value_or(0);
  return thread.registers.has_pc() ? std::optional(thread) : std::nullopt;
}

bool may_call_ptrace() {
  static const bool may = survives([] { ptrace(PTRACE_INTERRUPT, 0, nullptr, nullptr); });
  return may;
}

// The tracer is a thread of its own: when that ends, the kernel lets go even of a task that has not stopped yet.
void pause_by_ptrace(const std::vector<Task*>& tasks, const std::function<void()>& read) {
  std::async(std::launch::async, trace, tasks, read).get();
}

// The recorder's handler only sleeps, which gives the thread a place in /proc. Its signal frame has the rest.
void pause_by_recorder(int pid, const std::vector<Task*>& tasks, const std::function<void()>& read) {
  for (const Task* task : tasks) syscall(SYS_tgkill, pid, task->id, protocol::kPauseSignal);
  wait_for_each(tasks, [&](Task* task) {
    const ThreadState now = read_task(pid, task->id).thread;
    task->thread.registers = now.registers;
    task->thread.call = now.call;
    return task->has_place();
  });
  read();
  for (Task* task : tasks) {
    if (read_task(pid, task->id).thread.registers.sp() != task->thread.registers.sp()) task->thread.registers = {};
  }
}

}  // namespace cuda_why
