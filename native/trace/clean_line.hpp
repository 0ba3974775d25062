#pragma once

#include <string>
#include <string_view>

namespace cuda_why {

struct CleanLine {
  std::string text;    // What the crashing program or the debugger printed.
  std::string source;  // The rank or process that a prefix named, if any.
  std::string host;
  std::string rank;
};

// Takes off what terminals, forums, launchers and log collectors put on a line.
CleanLine clean_line(std::string_view line);

}  // namespace cuda_why
