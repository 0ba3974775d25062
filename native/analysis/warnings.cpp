#include "analysis/warnings.hpp"

#include "analysis/library_sets.hpp"
#include "analysis/wording.hpp"
#include "support/text.hpp"

namespace cuda_why {

Sentences find_warnings(const Snapshot& snapshot, std::string_view verdict) {
  Sentences warnings;
  for (const Clash& clash : verdict != "library-mismatch" ? find_clashes(snapshot) : std::vector<Clash>{})
    warnings.add("{}", describe(clash));
  if (const auto problem = verdict != "driver-mismatch" ? find_driver_problem(snapshot) : std::nullopt)
    warnings.add("{}", problem->description);
  for (const Library& library : snapshot.libraries) {
    if (verdict != "toolchain-mismatch") warnings.add("{}", runtime_disagreement(snapshot, library));
  }

  if (verdict != "duplicate-library") warnings.add("{}", describe_runtimes(snapshot));
  return warnings;
}

}  // namespace cuda_why
