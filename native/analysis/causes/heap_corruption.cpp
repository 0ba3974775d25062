#include "analysis/causes/causes.hpp"

namespace cuda_why {

Lead heap_corruption(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::heap_damage, ErrorKind::double_free, ErrorKind::invalid_free});
  const bool in_allocator =
      crash.is_bad_access() && (crash.faulted_while(Duty::allocating) || crash.faulted_while(Duty::freeing));
  if (error == nullptr && !in_allocator) return std::nullopt;

  // Broken headers are another's doing. A bad free may be the caller's own, and has many deeper causes.
  const bool is_damage =
      error != nullptr ? error->kind == ErrorKind::heap_damage : crash.faulted_while(Duty::allocating);
  const bool is_plain = !crash.in_cuda() && !crash.is_text();
  Finding finding = is_damage ? found(error != nullptr || !crash.is_text() ? Confidence::likely : Confidence::possible,
                                      "Something overwrote malloc's bookkeeping earlier; {} only came upon the damage.",
                                      crash.in_cuda() ? call_phrase(crash) : culprit(crash))
                              : found(is_plain ? Confidence::likely : Confidence::possible,
                                      "{} freed a block that was already free, damaged, or not from malloc.",
                                      capitalised(crash.in_cuda() ? call_phrase(crash) : culprit(crash)));
  finding.evidence.add("{}", error != nullptr
                                 ? said(*error)
                                 : "The fault is inside the allocator, which only follows its own pointers.");
  finding.fixes.add(
      "Find the first bad write or free: rebuild with -fsanitize=address, and run with "
      "ASAN_OPTIONS=protect_shadow_gap=0, which CUDA needs.");
  finding.fixes.add("Without rebuilding, use valgrind. Suspect a host buffer that is shorter than a copy into it.");
  return finding;
}

}  // namespace cuda_why
