#include <map>

#include "analysis/causes/causes.hpp"

namespace cuda_why {
namespace {

constexpr size_t kRecursion = 10;  // Repeats of one frame.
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
    if (!frame.is_caller() && !frame.is_cuda()) continue;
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
  const bool recurses = repeat.count >= kRecursion;
  const bool fills_trace =
      recurses && repeat.frame - crash.frames().data() < 12 && !crash.fault_in(RegionKind::null_page);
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
