#include "capture/live/sampler.hpp"

#include <chrono>

#include "capture/capture.hpp"
#include "capture/live/pause.hpp"
#include "capture/record/record_reader.hpp"
#include "capture/record/recording.hpp"
#include "knowledge/libraries.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr uint64_t kCopiedStack = 256 << 10;
constexpr uint64_t kCopiedOfBlocked = 16 << 10;
constexpr int kPauseAttempts = 2;

const LiveProcess& opened(const LiveProcess& target, int pid) {
  if (!is_folder(fmt::format("/proc/{}", pid)) || has_ended(pid)) throw Error("there is no process {}", pid);
  if (target.is_open() && !target.facts.files.empty()) return target;
  const std::string scope(trim(proc_file("sys/kernel/yama/ptrace_scope")));
  throw Error(
      "process {} is closed to us{}. Run this as root, or in a container with --cap-add SYS_PTRACE; or start the job "
      "under `cuda-why run --hang-after SECONDS`, which needs neither",
      pid, is_one_of(scope, {"", "0"}) ? "" : fmt::format(" (kernel.yama.ptrace_scope is {})", scope));
}

CaptureOptions with_root(CaptureOptions options, int pid) {
  if (options.sysroot.empty()) options.sysroot = root_of(pid);
  return options;
}

// A wait may spin or poll in CUDA, MPI or the system's libraries, so its frames there change while it gets nowhere.
struct WaitingFrames {
  size_t count = 0;
  bool may_spin = false;
};

WaitingFrames waiting_frames(const Process& process, const Stack& stack) {
  WaitingFrames inner;
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const Module* module = process.module_at(stack.frames[i].code_address());
    if (module == nullptr) continue;
    if (is_mpi_library(module->path) || (i == inner.count && family_of_library(module->path) != nullptr))
      inner = {i + 1, true};
    if (i == inner.count && (is_system_runtime(module->path) || !module->image.empty())) ++inner.count;
  }
  return inner;
}

}  // namespace

Sampler::Sampler(int pid, const CaptureOptions& options)
    : pid_(pid),
      target_(pid),
      process_(opened(target_, pid), with_root(options, pid)),
      python_(process_),
      record_(RecordReader::find(process_)) {}

std::optional<uint64_t> Sampler::read_recorded(size_t offset) const {
  const bool is_known =
      record_ && process_.get<uint32_t>(*record_ + offsetof(record::Record, version)) == record::kVersion;
  return is_known ? process_.word(*record_ + offset) : std::nullopt;
}

// What is read stays in the process's cache, and is unwound after the thread has gone on.
void Sampler::copy_stack(const ThreadState& thread, uint64_t most) const {
  const Segment* stack = process_.segment_at(thread.registers.sp());
  if (stack == nullptr) return;
  process_.bytes(thread.registers.sp(), std::min(stack->end - thread.registers.sp(), most));
  python_.calls_of(thread);
}

void Sampler::pause(const std::vector<Task*>& running) const {
  const auto attempt = [&](const auto& pause_them) {
    for (int turn = 0; turn < kPauseAttempts && !std::ranges::all_of(running, &Task::has_place); ++turn) {
      for (Task* task : running) task->thread.registers = {};
      process_.forget();
      pause_them([&] {
        for (const Task* task : running) copy_stack(task->thread, kCopiedStack);
      });
    }
  };
  if (may_call_ptrace()) attempt([&](const auto& read) { pause_by_ptrace(running, read); });
  if (std::ranges::none_of(running, &Task::has_place) && read_recorded(offsetof(record::Record, takes_pauses)) == 1)
    attempt([&](const auto& read) { pause_by_recorder(pid_, running, read); });
}

Sampler::Mark Sampler::mark_of(const Task& task, const Stack& stack) const {
  const SeenWait wait = read_wait(process_, python_, stack).value_or(SeenWait{});
  std::string place;
  for (const SourceLine& call : python_.calls_of(task.thread)) place += fmt::format("{}:{} ", call.function, call.line);
  if (wait.kind == WaitKind::gil)
    return {fmt::format("{}{}", place, wait.turns), task.wakings, task.cpu_seconds, false};

  // A loop that is caught in the same call each time has still changed its variables. A wait that polls changes some
  // too, but is mostly asleep.
  const WaitingFrames inner = waiting_frames(process_, stack);
  const bool is_asleep = wait.kind != WaitKind::other && !inner.may_spin;
  for (const StackFrame& frame : std::span(stack.frames).subspan(inner.count)) {
    const uint64_t size = is_asleep ? 0 : std::min(frame.end - frame.registers.sp(), kCopiedStack);
    place += fmt::format("{:x}{} ", frame.pc(), digest(process_.bytes(frame.registers.sp(), size)));
  }
  return {digest(place), task.wakings, task.cpu_seconds, wait.is_endless && !(inner.may_spin && !wait.holder)};
}

void Sampler::sample() {
  std::vector<Task> tasks = read_tasks(pid_);
  if (tasks.empty()) throw Error("process {} has ended", pid_);
  for (Task& task : tasks) task.thread.thread_pointer = thread_pointer_of(task.id, target_);
  std::vector<Task*> running;
  for (Task& task : tasks) {
    if (!task.has_place() && (task.is_runnable || may_call_ptrace())) running.push_back(&task);
  }
  process_.forget();
  pause(running);
  for (const Task& task : tasks) copy_stack(task.thread, kCopiedOfBlocked);
  target_.facts.pid = tasks.front().thread.id;
  target_.facts.threads.clear();
  for (const Task& task : tasks) target_.facts.threads.push_back(task.thread);

  std::vector<Stack> stacks = unwind_threads(process_);
  for (size_t i = 0; i < tasks.size(); ++i) {
    hide_recorder(process_, stacks[i]);
    if (tasks[i].has_place()) marks_[tasks[i].thread.id].push_back(mark_of(tasks[i], stacks[i]));
  }
  times_.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count());
  progress_.push_back(read_recorded(offsetof(record::Record, progress)));
}

Snapshot Sampler::finish() {
  Snapshot snapshot = capture(process_);
  const std::vector<int> ancestors = ancestors_of(pid_);
  Look& look = snapshot.look.emplace(Look{.seconds = times_.back() - times_.front()});
  look.is_quiet = progress_.front() == progress_.back();
  if (!ancestors.empty()) look.parent = read_task(ancestors.front(), ancestors.front()).thread.id;
  size_t missed = 0;
  for (Thread& thread : snapshot.threads) {
    missed += thread.frames.empty() ? 1 : 0;
    const std::vector<Mark>& marks = marks_[thread.id.value_or(0)];
    if (look.seconds == 0 || marks.empty()) continue;
    const Mark& first = marks.front();
    const auto is_same = [&](const Mark& each) {
      return each.place == first.place && (each.wakings == first.wakings || !marks.back().is_endless);
    };
    thread.motion = {marks.size() == times_.size() && std::ranges::all_of(marks, is_same),
                     (marks.back().cpu_seconds - first.cpu_seconds) / look.seconds};
  }
  if (missed > 0) {
    snapshot.gaps.push_back(fmt::format(
        "{} could not be stopped, so no native stack is known there. Where ptrace is refused, or a debugger is "
        "attached, start the job under `cuda-why run --hang-after SECONDS`.",
        count_of(missed, "running thread")));
  }
  return snapshot;
}

}  // namespace cuda_why
