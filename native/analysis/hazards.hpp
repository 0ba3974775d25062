// The rules of `cuda-why check`: what in a set of libraries is going to go wrong.
#pragma once

#include "analysis/finding.hpp"

namespace cuda_why {

struct Hazards {
  std::vector<Finding> findings;  // Each has the cause that the crash would get.
  Sentences warnings;             // Odd, but usually harmless.
  Sentences unchecked;
};

Hazards find_hazards(const Snapshot& snapshot);

}  // namespace cuda_why
