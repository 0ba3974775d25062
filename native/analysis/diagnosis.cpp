#include "analysis/diagnosis.hpp"

#include <array>

#include "analysis/blame.hpp"
#include "analysis/causes/causes.hpp"
#include "analysis/warnings.hpp"
#include "analysis/wording.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

struct Rule {
  std::string_view cause;
  Lead (*apply)(const Crash&);
};

// At equal confidence the earlier one wins, so a cause stands before those that it brings about: a forked child's
// handles are stale, and a stale handle damages the heap.
constexpr auto kRules = std::to_array<Rule>({
    {"stack-overflow", stack_overflow},
    {"unsupported-instruction", unsupported_instruction},
    {"shared-memory-exhausted", shared_memory_exhausted},
    {"driver-mismatch", driver_mismatch},
    {"fork-after-init", fork_after_init},
    {"library-mismatch", library_mismatch},
    {"out-of-memory", out_of_memory},
    {"gpu-fault", gpu_fault},
    {"device-pointer-on-host", device_pointer_on_host},
    {"bad-host-buffer", bad_host_buffer},
    {"teardown-order", teardown_order},
    {"duplicate-library", duplicate_library},
    {"toolchain-mismatch", toolchain_mismatch},
    {"init-order", init_order},
    {"async-lifetime", async_lifetime},
    {"unloaded-library", unloaded_library},
    {"stale-handle", stale_handle},
    {"invalid-handle", invalid_handle},
    {"heap-corruption", heap_corruption},
    {"other", other},
    {"not-cuda", not_cuda},
});

bool rests_on_guessed_frames(const Crash& crash) {
  const ViewFrame* decisive = crash.caller != nullptr ? crash.caller : crash.site;
  return decisive != nullptr && decisive->trust == Trust::scan;
}

void limit_confidence(const Crash& crash, Finding& finding, bool has_rivals) {
  // That a recorded error caused the abort is inferred from their order.
  const bool rests_on_recorded_error = std::ranges::any_of(
      crash.errors, [&](const KnownError& error) { return error.is_recorded && has(finding.evidence, said(error)); });
  Confidence limit = crash.is_text() || rests_on_guessed_frames(crash) || rests_on_recorded_error ? Confidence::likely
                                                                                                  : Confidence::certain;
  // not-cuda argues from absence, so any sign of another cause counts against it.
  if (!finding.against.empty() || (finding.cause == "not-cuda" && has_rivals)) limit = Confidence::possible;
  finding.confidence = std::min(finding.confidence, limit);
}

// Whatever the cause, it helps to know who allocated the memory, and who queued the callback.
void add_recorded_context(const Crash& crash, Finding& verdict) {
  const auto& recording = crash.snapshot.recording;
  if (const Life* memory = crash.faulted_allocation()) {
    for (Act& act : acts_of(crash.snapshot, *memory)) verdict.history.push_back(std::move(act));
  }
  if (recording && recording->callback && crash.in_callback()) {
    verdict.history.emplace_back(crash.snapshot, *recording->callback, "queued");
    verdict.evidence.add("The callback was {}.", verdict.history.back().phrase());
  }
  std::ranges::stable_sort(verdict.history, {}, [](const Act& act) { return act.event->time; });
}

std::string general_next_step(const Crash& crash) {
  if (crash.is_text())
    return "Text shows neither handles nor library order. Run it again under: cuda-why run -- PROGRAM";
  const bool lacks_files = std::ranges::any_of(crash.frames(), [](const ViewFrame& frame) {
    return frame.library != nullptr &&
           (frame.library->file == FileState::missing || frame.library->file == FileState::differs);
  });
  if (lacks_files) return "Give the libraries that the process ran with: cuda-why CORE --sysroot DIR";
  if (crash.in_cuda() && !crash.snapshot.recording)
    return "Record the lives of its handles, and the calls that fail: cuda-why run -- PROGRAM";
  if (crash.in_cuda() || crash.cuda_error() != nullptr)
    return "Find the first CUDA call that fails: compute-sanitizer --report-api-errors all PROGRAM";
  return "Find the first bad access: rebuild with -fsanitize=address, and run with ASAN_OPTIONS=protect_shadow_gap=0";
}

}  // namespace

Diagnosis diagnose(const Crash& crash) {
  std::vector<Finding> findings;
  for (const Rule& rule : kRules) {
    Lead finding = rule.apply(crash);
    if (!finding) continue;
    finding->cause = rule.cause;
    limit_confidence(crash, *finding, !findings.empty());
    findings.push_back(std::move(*finding));
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::confidence);
  if (findings.empty()) findings.push_back(unknown(crash));

  Diagnosis diagnosis{.verdict = findings.front(), .alternatives = {findings.begin() + 1, findings.end()}};
  // Text proves nothing, so a second cause there is only what the first may have brought about.
  for (Finding& rival : diagnosis.alternatives) {
    if (crash.is_text()) rival.confidence = Confidence::possible;
  }
  std::erase_if(diagnosis.alternatives, [&](const Finding& rival) {
    const bool is_weak = !rival.against.empty() || rival.cause == "not-cuda";
    return rival.confidence == Confidence::possible &&
           diagnosis.verdict.confidence >= (is_weak ? Confidence::likely : Confidence::certain);
  });
  Finding& verdict = diagnosis.verdict;
  if (verdict.blame == nullptr && !crash.was_sent()) verdict.blame = default_blame(crash.stacks.front());
  add_recorded_context(crash, verdict);
  if (verdict.next_step.empty() && verdict.confidence == Confidence::possible)
    verdict.next_step = general_next_step(crash);
  diagnosis.warnings = find_warnings(crash.snapshot, verdict.cause);
  diagnosis.near_misses = find_near_misses(crash.snapshot);
  if (verdict.cause == "teardown-order")
    std::erase_if(diagnosis.near_misses, [](const NearMiss& miss) { return miss.kind == "after-shutdown"; });
  return diagnosis;
}

}  // namespace cuda_why
