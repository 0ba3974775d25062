// The options of `cuda-why run`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recorder/fence_layout.hpp"

namespace cuda_why {

struct RunOptions {
  std::vector<std::string> command;
  bool json = false;
  bool colour = false;
  bool redact = false;
  bool strict = false;
  bool kernel_faults = false;
  bool dump_stuck_kernel = false;
  std::optional<record::FenceSettings> fence;
  bool watch_neighbours = false;  // Under `try`: see recorder/record/neighbours.hpp.
  double hang_after = 0;          // Seconds; 0 for never.
  std::string save_folder;
  std::string trial_folder;  // Under `try`: see trial_folder.hpp.
  std::string dump_folder;   // A private one for GPU core dumps, which the reporter removes.
};

}  // namespace cuda_why
