#pragma once

#include <variant>

#include "batch/options.hpp"
#include "capture/options.hpp"
#include "report/render.hpp"

namespace cuda_why {

enum ExitStatus { kReported = 0, kUnreadable = 1, kWrongUsage = 2 };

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
using Command = std::variant<ExitStatus, ReportCommand, BatchCommand, ExplainCommand>;

Command parse_command_line(int argc, char** argv);

}  // namespace cuda_why
