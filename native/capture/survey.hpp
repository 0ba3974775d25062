// Snapshots for `cuda-why check`: libraries and their bindings, with no threads.
#pragma once

#include "snapshot/snapshot.hpp"

namespace cuda_why {

// What would be loaded in this environment. `hosts` come first: the program and libraries that will open `file`.
Snapshot survey_file(const std::string& file, std::vector<std::string> hosts);

Snapshot survey_process(int pid);  // It is neither stopped nor traced.

}  // namespace cuda_why
