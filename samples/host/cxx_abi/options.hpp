#pragma once

#include <string>

struct Options {
  std::string device;
  std::string kernel;
};

extern "C" int configure(const Options& options);
