// The launches that may be the one whose kernel faulted.
#pragma once

#include "capture/work/launch_log.hpp"
#include "gpu/dump.hpp"

namespace cuda_why {

// With no dump, or one of a kernel that had ended: those that had not been seen to finish, with what speaks for each.
// The analysis chooses among them. `dumped_symbol` is the kernel that a dump names without its launch, or is empty.
void add_suspects(const Process& process, const record::Record& record, const LaunchLog& log, const GpuDump* dump,
                  Snapshot& snapshot);

// Otherwise: the first that has its kernel, grid and arguments. Returns whether there is one.
bool add_launch_of_dump(const LaunchLog& log, const GpuDump& dump, Snapshot& snapshot);

}  // namespace cuda_why
