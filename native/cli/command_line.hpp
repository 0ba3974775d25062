#pragma once

#include <variant>

#include "batch/options.hpp"
#include "capture/options.hpp"
#include "report/render.hpp"
#include "run/options.hpp"
#include "support/exit_status.hpp"

namespace cuda_why {

struct ReportCommand {
  std::string file;
  View view = View::diagnosis;
  bool json = false;
  std::string save;
  CaptureOptions capture;
};

struct BatchCommand {
  std::vector<std::string> paths;
  bool json = false;
  std::string html;
  std::string markdown;
  BatchOptions options;
};

struct ExplainCommand {
  std::string cause;
};

// An ExitStatus means that there is nothing more to do: the help, or a mistake, has been printed.
using Command = std::variant<ExitStatus, ReportCommand, BatchCommand, RunOptions, ExplainCommand>;

Command parse_command_line(int argc, char** argv);

}  // namespace cuda_why
