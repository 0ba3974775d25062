#include "capture/stack/unwind.hpp"

#include <deque>
#include <set>

#include "capture/stack/stepper.hpp"

namespace cuda_why {
namespace {

constexpr size_t kInnerFramesKept = 400;
constexpr size_t kOuterFramesKept = 100;
constexpr size_t kMostFramesInAll = 2'000'000;

Stack unwind_thread(Stepper& stepper, const ThreadState& thread, size_t& frames_seen) {
  Stack stack{.thread = &thread};
  std::deque<StackFrame> outer;
  std::set<Address> signal_frames;  // One that overflowed the signal stack has had its own frame written over.
  if (!thread.registers.has_pc()) return stack;
  stepper.start_thread();
  for (std::optional frame = StackFrame{.registers = thread.registers, .was_interrupted = true}; frame;) {
    auto caller = stepper.step(*frame, stack.complete);
    // Only a signal handler may run on another stack; otherwise a step that does not climb is a loop.
    const Address sp = frame->registers.sp();
    const bool climbs =
        caller && ((frame->is_signal_return ? signal_frames.insert(sp).second : caller->registers.sp() > sp) ||
                   (frame->was_interrupted && caller->pc() != frame->pc()));
    if (stack.frames.size() < kInnerFramesKept) {
      stack.frames.push_back(*frame);
    } else {
      outer.push_back(*frame);
    }
    if (outer.size() > kOuterFramesKept) {
      outer.pop_front();
      ++stack.omitted_frames;
      stack.omitted_at = kInnerFramesKept;
    }
    frame = climbs && ++frames_seen < kMostFramesInAll ? caller : std::nullopt;
  }
  stack.frames.insert(stack.frames.end(), outer.begin(), outer.end());
  return stack;
}

}  // namespace

std::vector<Stack> unwind_threads(const Process& process) {
  Stepper stepper(process);
  size_t frames_seen = 0;
  std::vector<Stack> stacks;
  for (const ThreadState& thread : process.facts().threads)
    stacks.push_back(unwind_thread(stepper, thread, frames_seen));
  return stacks;
}

}  // namespace cuda_why
