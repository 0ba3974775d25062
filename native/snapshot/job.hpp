// A process's place in a job of several, from the variables that launchers set.
#pragma once

#include "snapshot/snapshot.hpp"

namespace cuda_why {

std::optional<int> rank_of(const Snapshot& snapshot);
std::string job_of(const Snapshot& snapshot);

}  // namespace cuda_why
