#pragma once

#include "capture/target.hpp"

namespace cuda_why {

// Adds what /proc says of a process on this machine: its mappings, auxv, fork flag, host and driver.
void read_proc_files(int pid, TargetFacts& facts);

}  // namespace cuda_why
