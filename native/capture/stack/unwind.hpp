#pragma once

#include "capture/process.hpp"

namespace cuda_why {

struct StackFrame {
  Registers registers;
  Address end = 0;  // The frame occupies [sp, end); this is DWARF's canonical frame address.
  Trust trust = Trust::context;
  bool was_interrupted = false;  // Its pc is the next instruction to run, not a return address.
  bool is_signal_return = false;
  bool sp_is_lower_bound = false;  // With a link register, a return address may lie anywhere in its frame.

  Address pc() const { return registers.pc(); }
  // A call may be a function's last instruction, so a return address is looked up one byte earlier.
  Address code_address() const { return was_interrupted ? pc() : pc() - 1; }
};

struct Stack {
  const ThreadState* thread = nullptr;
  std::vector<StackFrame> frames;
  size_t omitted_frames = 0;
  size_t omitted_at = 0;
  bool complete = false;

  bool follows_gap(size_t index) const { return omitted_frames > 0 && index == omitted_at; }
};

std::vector<Stack> unwind_threads(const Process& process);

}  // namespace cuda_why
