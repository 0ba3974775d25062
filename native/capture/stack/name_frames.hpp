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
  // Source lines are dear, so a bystander gets them only in the user's own code. Name the crashing thread first.
  Thread name(const Stack& stack, bool is_bystander);

 private:
  struct Known {
    Frame frame;
    std::optional<CalledFunction> called;
  };

  const Known& look_up(const StackFrame& frame, bool is_bystander);

  const Process& process_;
  std::unordered_map<Address, Known> known_;
};

}  // namespace cuda_why
