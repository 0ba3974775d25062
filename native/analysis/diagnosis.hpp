#pragma once

#include "analysis/crash.hpp"
#include "analysis/finding.hpp"

namespace cuda_why {

// It points into the Crash, which must outlive it.
struct Diagnosis {
  Finding verdict;
  std::vector<Finding> alternatives;
  Sentences warnings;  // What is odd, but did not cause this crash.
};

Diagnosis diagnose(const Crash& crash);

}  // namespace cuda_why
