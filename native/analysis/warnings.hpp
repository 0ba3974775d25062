#pragma once

#include "analysis/finding.hpp"

namespace cuda_why {

// What is odd about the process's libraries, less what the verdict has already said.
Sentences find_warnings(const Snapshot& snapshot, std::string_view verdict);

}  // namespace cuda_why
