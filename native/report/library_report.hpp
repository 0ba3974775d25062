#pragma once

#include "report/page.hpp"
#include "snapshot/snapshot.hpp"

namespace cuda_why {

void write_libraries(Page& page, const Snapshot& snapshot);

// "gone", "being finalised" or "waiting"; empty if the process is not running its libraries' destructors.
std::string_view exit_state(const Snapshot& snapshot, LibraryIndex index);

}  // namespace cuda_why
