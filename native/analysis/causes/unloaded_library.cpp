#include "analysis/causes/causes.hpp"
#include "knowledge/signals.hpp"
#include "support/path.hpp"

namespace cuda_why {
namespace {

// A library's code was there if the address is close to that of other libraries.
bool jumped_among_libraries(const Crash& crash) {
  constexpr Address kReach = 1ULL << 36;
  if (!crash.is_wild_jump() || (crash.snapshot.fault_region && !crash.fault_in(RegionKind::unmapped))) return false;
  const Address target = crash.frames().empty() || crash.frames().front().native == nullptr
                             ? 0
                             : crash.frames().front().native->pc.value_or(0);
  const bool is_programs = target >> 40 == 0x55 || target >> 40 == 0x56;  // gdb names no file for a stripped program.
  if (target >> 44 == 7) return true;                                     // Where Linux puts libraries on x86-64.
  return target >> 32 != 0 && !is_programs && std::ranges::any_of(crash.frames(), [&](const ViewFrame& frame) {
           return frame.role != Role::wild && frame.native != nullptr &&
                  frame.native->pc.value_or(0) - target + kReach < 2 * kReach;
         });
}

const Milestone* recorded_unloading(const Crash& crash) {
  const Milestone* last = nullptr;
  if (!crash.snapshot.recording) return last;
  for (const Milestone& milestone : crash.snapshot.recording->milestones) {
    if (!milestone.path.empty() && milestone.path == crash.snapshot.fault_region->path) last = &milestone;
  }
  return last;
}

}  // namespace

Lead unloaded_library(const Crash& crash) {
  Finding finding;
  std::string library = "the library";
  if (crash.fault_in(RegionKind::unloaded_library)) {
    if (!crash.snapshot.fault_region->path.empty()) library = base_name(crash.snapshot.fault_region->path);
    finding = found(
        Confidence::certain, "{} {} {} after dlclose had unloaded it.",
        crash.in_callback() || crash.caller == nullptr ? capitalised(who(crash.site)) : capitalised(culprit(crash)),
        crash.is_wild_jump() ? "called into" : "used data of", library);
    finding.evidence.add("{}", fault_sentence(crash));
    if (const Milestone* unload = recorded_unloading(crash)) {
      finding.history.push_back(act_of(crash.snapshot, *unload));
      finding.evidence.add("It was {}.", finding.history.back().phrase());
    } else {
      finding.evidence.add("The loader's freed record of that library is still in the heap.");
    }
    // Data may have been mapped there since, and freed. CUDA loads and unloads libraries itself, which makes that
    // common.
    const bool may_be_later_data =
        crash.in_cuda() || crash.in_callback() || starts_large_block(crash.fault_address().value_or(0));
    if (!crash.is_wild_jump()) finding.confidence = may_be_later_data ? Confidence::possible : Confidence::likely;
    if (crash.doubtful_handle() != nullptr)
      finding.against.add("The pointer may have come from a handle that had been destroyed.");
  } else if (jumped_among_libraries(crash)) {
    finding = found(Confidence::possible,
                    "{} called an address among the libraries where none is loaded; one may have been unloaded.",
                    capitalised(who(crash.site)));
    finding.evidence.add("The innermost frame is in no library.");
  } else if (crash.phase == Phase::unloading && crash.is_bad_access()) {
    finding =
        found(Confidence::possible,
              "{} failed while dlclose was unloading its library; it may have used another that had already gone.",
              capitalised(culprit(crash)));
    finding.evidence.add("The destructors run under dlclose here, not under exit.");
  } else {
    return std::nullopt;
  }
  finding.fixes.add(
      "Before dlclose, take back every callback, thread and pointer that leads into {}, and wait for queued work.",
      library);
  finding.fixes.add(
      "Or keep it loaded: open it with RTLD_NODELETE, link it with -Wl,-z,nodelete, or name it in LD_PRELOAD.");
  if (finding.confidence == Confidence::possible)
    finding.next_step =
        "See what is unloaded before the crash: LD_DEBUG=files PROGRAM 2>&1 | grep 'destroying link map'";
  return finding;
}

}  // namespace cuda_why
