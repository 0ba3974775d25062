// Snapshots for `cuda-why check`: libraries and their bindings, with no threads.
// `gpus` are the architectures to check for; with none, those of this machine.
#pragma once

#include "snapshot/snapshot.hpp"

namespace cuda_why {

// What would be loaded in this environment. `hosts` come first: the program and libraries that will open `file`.
Snapshot survey_file(const std::string& file, std::vector<std::string> hosts, const std::vector<std::string>& gpus);

// What this Python would load if it imported all its packages that use a GPU.
Snapshot survey_environment(const std::string& python, const std::vector<std::string>& gpus);

Snapshot survey_process(int pid, const std::vector<std::string>& gpus);  // It is neither stopped nor traced.

}  // namespace cuda_why
