#pragma once

#include <string>
#include <vector>

namespace cuda_why {

struct RunOptions {
  std::vector<std::string> command;
  bool json = false;
  bool colour = false;
  bool redact = false;
  bool strict = false;
  std::string save_folder;
};

}  // namespace cuda_why
