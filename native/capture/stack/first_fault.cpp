#include "capture/stack/first_fault.hpp"

#include <csignal>

#include "capture/faults.hpp"
#include "knowledge/signals.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// A debugger's breakpoint is a SIGTRAP too, but leaves no trap instruction in the code.
bool is_fatal(const Process& process, const ThreadState& thread) {
  if (!thread.signal || !dumps_core(thread.signal->number)) return false;
  return thread.signal->number != SIGTRAP || thread.signal->code == SI_TKILL ||
         is_at_trap(process, thread.registers.pc());
}

// The outermost signal frame that interrupted a fault, rather than the program's normal course.
std::optional<Signal> strip_handlers(const Process& process, Stack& stack, int final_number) {
  for (size_t i = stack.frames.size() - 1; i > 0; --i) {
    if (!stack.frames[i - 1].is_signal_return || (stack.omitted_frames > 0 && i >= stack.omitted_at)) continue;
    auto signal = interrupting_signal(process, stack.frames[i - 1].registers, stack.frames[i].registers, final_number);
    if (!signal) continue;
    signal->handled = true;
    stack.frames.erase(stack.frames.begin(), stack.frames.begin() + static_cast<ptrdiff_t>(i));
    stack.frames.front().trust = Trust::context;
    if (stack.omitted_frames > 0) stack.omitted_at -= i;
    return signal;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Signal> isolate_first_fault(const Process& process, std::vector<Stack>& stacks) {
  Stack* reported = find_where(stacks, [&](const Stack& stack) { return is_fatal(process, *stack.thread); });
  if (reported == nullptr) return std::nullopt;
  const auto bring_forward = [&](Stack& stack) { std::rotate(stacks.data(), &stack, &stack + 1); };
  bring_forward(*reported);
  const Signal last = *stacks.front().thread->signal;
  if (auto first = strip_handlers(process, stacks.front(), last.number)) return first;
  if (!last.sender || last.sender != process.facts().pid) return last;

  // A handler that uses kill(), as glog's does, may have its signal taken by another thread, or by its own thread
  // once it has returned to the faulting instruction.
  for (Stack& stack : stacks) {
    if (stack.frames.empty()) continue;
    auto first = last.code == SI_USER ? strip_handlers(process, stack, last.number) : std::nullopt;
    if (!first) first = pending_fault(process, stack.frames.front().registers, last.number);
    if (!first) continue;
    first->handled = true;
    bring_forward(stack);
    return first;
  }
  return last;
}

}  // namespace cuda_why
