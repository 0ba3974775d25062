#include "analysis/verdict/job.hpp"

namespace cuda_why {

bool adds_to_message(const Diagnosis& diagnosis) {
  using enum Cause;
  if (!diagnosis.verdict) return false;
  const Finding& verdict = *diagnosis.verdict;
  // These messages name a symptom, and the process shows which libraries are behind it.
  const bool is_about_libraries =
      has(std::array{library_mismatch, duplicate_library, toolchain_mismatch, driver_mismatch}, verdict.cause);
  const bool knows_deeper_cause = verdict.bug != nullptr || is_about_libraries;
  const Scene& scene = *diagnosis.scene;
  const bool has_recorded_calls = !verdict.history.empty() || scene.failure || scene.recorded_focus || scene.memory;
  const auto& recording = diagnosis.snapshot().recording;
  const bool knows_holders = verdict.cause == out_of_memory && recording && !recording->holdings.empty();
  return diagnosis.snapshot().signal || knows_holders || knows_deeper_cause || has_recorded_calls;
}

}  // namespace cuda_why
