#pragma once

#include "capture/stack/unwind.hpp"

namespace cuda_why {

// The function that a frame's call instruction names.
struct CalledFunction {
  std::string symbol;
  Address entry = 0;
};

std::optional<CalledFunction> called_function(const Process& process, const StackFrame& caller);

// Gives each frame its library, function and source line. The result has one Frame for each StackFrame.
class FrameNamer {
 public:
  explicit FrameNamer(const Process& process) : process_(process) {}
  Thread name(const Stack& stack);

 private:
  struct Known {
    Frame frame;
    std::optional<CalledFunction> called;
  };

  const Known& look_up(const StackFrame& frame);

  const Process& process_;
  std::unordered_map<Address, Known> known_;
};

}  // namespace cuda_why
