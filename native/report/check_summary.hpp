#pragma once

#include "snapshot/snapshot.hpp"

namespace cuda_why {

struct SummaryLine {
  std::string title;
  std::vector<std::string> items;
};

// The versions that a bug report needs.
std::vector<SummaryLine> check_summary(const Snapshot& snapshot);

}  // namespace cuda_why
