// Where no dump shows the launch that faulted, narrows those that had not finished down to it, if that can be done.
#pragma once

#include "snapshot/snapshot.hpp"

namespace cuda_why {

enum class NarrowedBy { nothing, dump, assertion, bad_pointer, users_kernel };

struct RemainingSuspects {
  std::vector<const Suspect*> suspects;
  NarrowedBy reason = NarrowedBy::nothing;
};

RemainingSuspects narrow_suspects(const Snapshot& snapshot);

// If one is left, it becomes the snapshot's kernel and launch.
void adopt_only_suspect(Snapshot& snapshot);

// If several are left, and one line of the user's is behind them all, the first of them. Otherwise null.
const Suspect* first_suspect_of_only_line(const Snapshot& snapshot);

std::string_view exception_of(const Snapshot& snapshot);  // A name from kernel_faults.rows, or empty if not known.

const KernelArgument* overwritten_argument(const Snapshot& snapshot);  // Of the kernel that faulted, or null.

bool is_address_fault(const Kernel& kernel);
bool is_host_memory(const KernelArgument& argument);  // That the GPU was never given.
bool points_to_freed_block(const Kernel& kernel, const KernelArgument& argument);
bool points_to_host(const Kernel& kernel, const KernelArgument& argument);

}  // namespace cuda_why
