#include "analysis/facts/thread_activity.hpp"

#include "analysis/facts/blame.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/obstacles.hpp"

namespace cuda_why {
namespace {

using SeenFrames = std::span<const ViewFrame>;

SeenFrames beyond_handlers(SeenFrames frames) {
  const auto handler = std::find_if(frames.rbegin(), frames.rend(), [](const ViewFrame& frame) {
    return frame.native != nullptr && frame.native->is_signal_return;
  });
  return frames.last(static_cast<size_t>(handler - frames.rbegin()));
}

// A forked worker's stack goes on into what its parent was doing.
SeenFrames within_users_call(SeenFrames frames) {
  const auto end = std::ranges::find_if(frames, [](const ViewFrame& frame) {
    return is_own_code(frame) || (frame.name == "_bootstrap" && frame.role == Role::python);
  });
  return {frames.begin(), end};
}

bool fits(const KnownObstacle& known, const ViewFrame& frame) {
  if (!matches(frame.name, known.functions)) return false;
  return matches(
      frame.role == Role::python || frame.library == nullptr ? frame.file : library_stem(frame.library->path),
      known.files);
}

Obstacle obstacle_of(const Wait& wait, const ViewFrame* caller) {
  const bool is_called_by_python = caller != nullptr && caller->role == Role::python;
  switch (wait.kind) {
    case WaitKind::mutex:
    case WaitKind::rwlock: return Obstacle::lock;
    case WaitKind::gil: return Obstacle::gil;
    case WaitKind::join: return Obstacle::join;
    case WaitKind::futex: return is_called_by_python ? Obstacle::lock : Obstacle::condition;
    case WaitKind::child: return Obstacle::child;
    case WaitKind::pipe_read: return Obstacle::pipe;
    case WaitKind::pipe_write: return Obstacle::full_pipe;
    case WaitKind::socket: return Obstacle::socket;
    case WaitKind::shared_futex:
    case WaitKind::input: return Obstacle::input;
    case WaitKind::sleep: return Obstacle::sleep;
    case WaitKind::file: return Obstacle::file;
    case WaitKind::file_lock: return Obstacle::lock_file;
    case WaitKind::stopped: return Obstacle::stopped;
    case WaitKind::other: break;
  }
  return Obstacle::work;
}

// In a single sample, only a call that is meant to wait is taken to be waiting.
bool waits_for_gpu(const ThreadActivity& thread) {
  if (thread.inner == nullptr || !thread.inner->is_cuda()) return false;
  if (thread.api != nullptr && contains(thread.api->name, "Query")) return false;
  const auto& motion = thread.captured().motion;
  const bool did_not_move = motion && motion->is_still;
  const bool is_blocked = thread.wait != nullptr && thread.wait->kind != WaitKind::other;
  const bool is_in_waiting_call =
      thread.api != nullptr && matches(thread.api->name, "*Synchronize*|*Memcpy*|cudaFree|cuMemFree*");
  return did_not_move || is_blocked || is_in_waiting_call;
}

// Such a wait says all there is to say, whatever function it is in.
bool is_conclusive(const Wait& wait) {
  const bool is_on_held_lock = wait.holder || wait.readers > 0;
  return is_on_held_lock || wait.kind == WaitKind::gil || wait.kind == WaitKind::stopped;
}

// The system call comes first. The names on the stack can then say more: a socket's read may be a collective.
void find_obstacle(ThreadActivity& thread) {
  if (thread.api != nullptr) thread.call = api_name(thread.api->name);
  if (thread.wait != nullptr) {
    const ViewFrame* caller =
        find_where(thread.frames, [](const ViewFrame& it) { return it.is_program_code() || it.is_cuda(); });
    thread.obstacle = obstacle_of(*thread.wait, caller);
    if (is_conclusive(*thread.wait)) return;
  }
  const bool is_cudas_helper = thread.stack->started_by != nullptr && !thread.is_callback() && !thread.runs_user_code();
  if (is_cudas_helper) return;  // Those are always there, and always waiting.

  const SeenFrames inside = within_users_call(thread.frames);
  for (const KnownObstacle& known : known_obstacles()) {
    const auto outermost =
        std::find_if(inside.rbegin(), inside.rend(), [&](const ViewFrame& it) { return fits(known, it); });
    if (outermost == inside.rend()) continue;
    thread.obstacle = known.obstacle;
    if (known.obstacle == Obstacle::collective)
      thread.call = contains(outermost->name, "::") ? "" : collective_name(outermost->name);
    return;
  }
  if (waits_for_gpu(thread)) thread.obstacle = Obstacle::gpu;
}

const ViewFrame* place_to_report(const ThreadActivity& thread) {
  if (const ViewFrame* own = find_where(thread.frames, is_own_code)) return own;
  if (const ViewFrame* python = find_where(thread.frames, [](const ViewFrame& it) { return it.role == Role::python; }))
    return python;
  if (const ViewFrame* caller = find_where(thread.frames, [](const ViewFrame& it) { return it.is_program_code(); }))
    return caller;
  return thread.is_callback() ? nullptr : thread.inner;
}

bool waited_throughout(const ThreadActivity& thread, const Look& look) {
  if (thread.obstacle == Obstacle::work || thread.is_slow()) return false;
  const bool is_on_lock = thread.wait != nullptr && thread.wait->holder;  // Progress elsewhere does not open a lock.
  if (!look.is_quiet && !is_on_lock) return false;
  const auto& motion = thread.captured().motion;
  return motion ? motion->is_still : look.seconds == 0;
}

}  // namespace

bool is_own_code(const ViewFrame& frame) { return is_users_own(frame) && !is_mpi(frame); }

ThreadActivity::ThreadActivity(const Snapshot& snapshot, const StackView& view)
    : stack(&view), frames(beyond_handlers(view.frames)) {
  if (captured().wait) wait = &*captured().wait;
  inner = find_where(frames, is_outside_system);
  api = outermost_cuda_api(frames);
  place = place_to_report(*this);
  find_obstacle(*this);
  is_still = waited_throughout(*this, *snapshot.look);
}

// It may have left no frame of its own: Python's starts by taking the GIL, and another may end in a tail call.
bool ThreadActivity::is_callback() const {
  if (!stack->is_drivers()) return false;
  // A thread that a callback starts has the name of the driver's, but not its frames.
  const auto outermost =
      std::find_if(frames.rbegin(), frames.rend(), [](const ViewFrame& it) { return it.role != Role::system; });
  if (outermost == frames.rend() || !outermost->is_cuda()) return false;
  return std::ranges::any_of(frames, [](const ViewFrame& frame) {
    const bool is_api_above_driver = frame.role == Role::cuda_api && !is_of_driver(frame.family);
    return frame.is_program_code() || frame.role == Role::interpreter || is_api_above_driver;
  });
}

bool ThreadActivity::waits_for_other_threads() const {
  using enum Obstacle;
  if (!waits_forever()) return false;
  const bool may_be_held_elsewhere = wait->kind == WaitKind::rwlock && !wait->holder && !wait->readers_are_threads;
  return !may_be_held_elsewhere && has(std::array{lock, Obstacle::join, condition, gil}, obstacle);
}

bool ThreadActivity::runs_user_code() const {
  return place != nullptr && (place->role == Role::python || is_own_code(*place));
}

bool ThreadActivity::runs_generated_code() const {
  return std::ranges::count(frames, Role::wild, &ViewFrame::role) > 0;
}

bool ThreadActivity::is_exiting() const {
  const auto joins_pythons_threads = [](const ViewFrame& it) {
    return it.name == "_shutdown" && it.file.ends_with("/threading.py");
  };
  return stack->phase == Phase::exit || stack->phase == Phase::python_exit ||
         std::ranges::any_of(frames, joins_pythons_threads);
}

}  // namespace cuda_why
