#include <map>

#include "analysis/causes/causes.hpp"

namespace cuda_why {
namespace {

constexpr size_t kRecursion = 10;  // Repeats of one frame.
constexpr size_t kShortRecursion = 4;
constexpr size_t kLongestCycle = 10;
constexpr size_t kDeepStack = 1000;

struct Repeat {
  const ViewFrame* frame = nullptr;
  size_t count = 0;
};

// Interpreters and dispatchers repeat in every stack, so only the program's own frames count.
Repeat most_repeated(const Crash& crash) {
  std::map<std::string, Repeat> counts;
  Repeat best;
  for (const ViewFrame& frame : crash.frames()) {
    const bool is_anonymous =
        frame.name.empty() && (frame.native == nullptr || (!frame.native->pc && !frame.native->offset));
    if ((!frame.is_caller() && !frame.is_cuda()) || is_anonymous) continue;
    Repeat& repeat = counts.try_emplace(frame_title(frame), Repeat{&frame}).first->second;
    if (++repeat.count > best.count) best = repeat;
  }
  return best;
}

}  // namespace

Lead stack_overflow(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::stack_exhausted});
  const bool hit_guard = crash.fault_in(RegionKind::stack_guard);
  if (error == nullptr && !hit_guard && !(crash.is_text() && crash.is_bad_access())) return std::nullopt;
  const Thread& thread = *crash.stacks.front().thread;
  const size_t depth = thread.frames.size() + thread.omitted_frames;
  const Repeat repeat = most_repeated(crash);
  // A paste that is cut off in mid-cycle needs fewer turns to show one.
  const auto last = std::span(crash.frames()).last(std::min(crash.frames().size(), kLongestCycle));
  const bool never_ends =
      repeat.count >= kShortRecursion && !repeat.frame->name.empty() &&
      crash.frame_named("main|_start|start_thread|clone*") == nullptr &&
      std::ranges::any_of(last, [&](const ViewFrame& frame) { return frame.name == repeat.frame->name; });
  const bool recurses = repeat.count >= kRecursion || never_ends;
  const bool fills_trace = recurses && static_cast<size_t>(repeat.frame - crash.frames().data()) < kLongestCycle &&
                           !crash.fault_in(RegionKind::null_page);
  if (error == nullptr && !hit_guard && depth < kDeepStack && !fills_trace) return std::nullopt;

  // A garbage stack pointer faults the same way, but leaves no stack to unwind.
  const Confidence confidence = hit_guard && depth > 2 ? Confidence::certain
                                : error != nullptr || depth >= kDeepStack || crash.is_text() == hit_guard
                                    ? Confidence::likely
                                    : Confidence::possible;
  Finding finding =
      recurses ? found(confidence, "{} recursed until the thread's stack ran out.", capitalised(who(repeat.frame)))
               : found(confidence, "The thread's stack ran out{}.",
                       crash.caller != nullptr ? " under " + culprit(crash) : "");
  if (error != nullptr) finding.evidence.add("{}", said(*error));
  if (hit_guard) finding.evidence.add("{}", fault_sentence(crash));
  const auto& region = crash.snapshot.fault_region;
  const bool knows_size = hit_guard && region->start && region->end > region->start;
  if (depth > 0)
    finding.evidence.add("The stack has {}{}.", count_of(depth, "frame"),
                         knows_size ? " in " + byte_size(*region->end - *region->start) : "");
  if (recurses) finding.blame = repeat.frame;
  finding.fixes.add("{}",
                    recurses ? "Bound the recursion, or make it a loop." : "Move large local arrays to the heap.");
  finding.fixes.add(
      "Or give it more room: `ulimit -s` for the main thread, pthread_attr_setstacksize or threading.stack_size for "
      "others.");
  return finding;
}

}  // namespace cuda_why
