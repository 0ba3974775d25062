// What the registers and the instruction say of a fault.
#pragma once

#include "capture/process.hpp"

namespace cuda_why {

std::optional<Instruction> describe_fault(const Process& process, const Registers& registers, Address thread_pointer,
                                          const Signal& signal);

bool is_at_trap(const Memory& memory, Address pc);  // For a thread that has had a SIGTRAP.

// The fatal signal that a signal frame was built for; nothing if it was an asynchronous one.
std::optional<Signal> interrupting_signal(const Process& process, const Registers& trampoline,
                                          const Registers& interrupted, int final_number);

// The fault that the next instruction is bound to raise, if it is of this kind.
std::optional<Signal> pending_fault(const Process& process, const Registers& registers, int number);

}  // namespace cuda_why
