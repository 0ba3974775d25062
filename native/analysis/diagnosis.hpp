#pragma once

#include "analysis/crash.hpp"
#include "analysis/finding.hpp"
#include "analysis/near_misses.hpp"

namespace cuda_why {

// It points into the Crash, which must outlive it.
struct Diagnosis {
  Finding verdict;
  std::vector<Finding> alternatives;
  Sentences warnings;  // What is odd, but did not cause this crash.
  std::vector<NearMiss> near_misses;
};

Diagnosis diagnose(const Crash& crash);

}  // namespace cuda_why
