// Finds a frame's caller. libdw's tables drive each step. libdwfl's unwinder is not used, because it cannot be steered
// past a frame without a table or a jump to a wild address, and does not tell how it found a frame.
#pragma once

#include <cstdlib>

#include "capture/stack/unwind.hpp"

namespace cuda_why {

class Stepper {
 public:
  explicit Stepper(const Process& process) : process_(process), processor_(process.processor()) {}

  void start_thread();
  // Also fills in what that shows of `frame`.
  std::optional<StackFrame> step(StackFrame& frame, bool& reached_start);

 private:
  struct RuleCloser {
    void operator()(Dwarf_Frame* rule) const { std::free(rule); }
  };

  // What holds at one address, in every frame that is there.
  struct Place {
    std::unique_ptr<Dwarf_Frame, RuleCloser> rule;
    bool is_signal_return = false;
  };

  const Place& place_of(const StackFrame& frame);
  std::optional<StackFrame> step_out_of_signal(StackFrame& frame) const;
  std::optional<StackFrame> step_by_table(StackFrame& frame, Dwarf_Frame* rule, bool& reached_start) const;
  std::optional<Address> end_by_table(StackFrame& frame, Dwarf_Frame* rule) const;
  std::optional<StackFrame> step_without_table(const StackFrame& frame);
  std::optional<StackFrame> step_from_entry(const StackFrame& frame);
  std::optional<StackFrame> step_by_record(const StackFrame& frame, Address record, Trust trust) const;
  std::optional<StackFrame> step_by_scanning(const StackFrame& frame, Trust trust);
  std::optional<StackFrame> return_to(const StackFrame& frame, std::optional<Address> pc, Address sp,
                                      Trust trust) const;
  bool recover_frame_pointer(StackFrame& frame) const;
  bool is_return_address(Address address) const;

  const Process& process_;
  const Processor& processor_;
  std::unordered_map<Address, Place> places_;
  size_t scans_left_ = 0;
};

}  // namespace cuda_why
