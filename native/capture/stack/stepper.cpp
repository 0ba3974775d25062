#include "capture/stack/stepper.hpp"

#include "capture/stack/dwarf_expression.hpp"
#include "decode/blocked.hpp"
#include "decode/calls.hpp"
#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostScans = 32;
constexpr size_t kScannedWords = 2048;
constexpr uint64_t kLargestFrame = 1 << 20;

// Where a frame has put one of its caller's registers.
class SavedRegister {
 public:
  SavedRegister(Dwarf_Frame* rule, unsigned number)
      : is_read_(dwarf_frame_register(rule, static_cast<int>(number), storage_.data(), &operations_, &count_) == 0) {}
  SavedRegister(const SavedRegister&) = delete;
  SavedRegister& operator=(const SavedRegister&) = delete;

  bool has_moved() const { return is_read_ && count_ > 0; }
  bool is_undefined() const { return is_read_ && count_ == 0 && operations_ != nullptr; }
  std::optional<Evaluated> place(const Memory& memory, const Registers& registers, Address frame_end) const {
    return has_moved() ? evaluate({operations_, count_}, memory, registers, frame_end) : std::nullopt;
  }

 private:
  std::array<Dwarf_Op, 3> storage_{};
  Dwarf_Op* operations_ = nullptr;
  size_t count_ = 0;
  bool is_read_;
};

}  // namespace

void Stepper::start_thread() { scans_left_ = kMostScans; }

std::optional<StackFrame> Stepper::step(StackFrame& frame, bool& reached_start) {
  frame.end = frame.registers.sp();
  const Place& place = place_of(frame);
  if (place.is_signal_return) return step_out_of_signal(frame);
  if (Dwarf_Frame* rule = place.rule.get()) {
    auto caller = step_by_table(frame, rule, reached_start);
    if (caller || reached_start) return caller;
    // /proc gives a blocked thread's stack pointer and pc, and no more.
    const bool lacks_link =
        frame.was_interrupted && processor_.link_register && !frame.registers.get(*processor_.link_register);
    if (lacks_link) return step_by_scanning(frame, Trust::frame_pointer);
    if (!frame.registers.get(processor_.frame_pointer))
      return recover_frame_pointer(frame) ? step_by_table(frame, rule, reached_start) : std::nullopt;
    if (end_by_table(frame, rule)) return std::nullopt;
  }
  // The loader's entry point has no table, and nothing lies beyond it.
  const Module* module = process_.module_at(frame.code_address());
  reached_start = module != nullptr && is_loader(module->path) && module->file() != nullptr && !frame.was_interrupted;
  auto caller = reached_start ? std::nullopt : step_without_table(frame);
  if (caller) frame.end = caller->registers.sp();
  return caller;
}

// Linux gives the code that a handler returns to no table on aarch64, so that is known by its instructions.
const Stepper::Place& Stepper::place_of(const StackFrame& frame) {
  const Address address = frame.code_address();
  const auto [cached, is_new] = places_.try_emplace(address);
  Place& place = cached->second;
  if (!is_new) return place;
  const Module* module = process_.module_at(address);
  Dwarf_Frame* rule = nullptr;
  if (module != nullptr && module->unwind_tables() != nullptr &&
      dwarf_cfi_addrframe(module->unwind_tables(), address - module->bias, &rule) == 0) {
    place.rule.reset(rule);
    dwarf_frame_info(rule, nullptr, nullptr, &place.is_signal_return);
  }
  const std::string_view code = processor_.signal_frame.return_code;
  const bool may_be_it = !place.rule || !module->image.empty();
  place.is_signal_return |= may_be_it && process_.bytes(frame.pc(), code.size()) == code;
  return place;
}

std::optional<StackFrame> Stepper::step_out_of_signal(StackFrame& frame) const {
  frame.is_signal_return = true;
  const auto& layout = processor_.signal_frame;
  const std::string words =
      process_.bytes(frame.registers.sp() + layout.registers, layout.slots.size() * sizeof(Address));
  const StackFrame caller{.registers = registers_in(processor_, words, layout.slots),
                          .trust = frame.trust == Trust::scan ? Trust::scan : Trust::unwind_table,
                          .was_interrupted = true};
  return caller.registers.has_pc() ? std::optional(caller) : std::nullopt;
}

// The frame pointer points to where the caller's is saved, which gives the frame's end without the stack pointer.
std::optional<Address> Stepper::end_by_table(StackFrame& frame, Dwarf_Frame* rule) const {
  if (frame.sp_is_lower_bound) {
    const auto record = frame.registers.get(processor_.frame_pointer);
    const auto offset = SavedRegister(rule, processor_.frame_pointer).place(process_, frame.registers, 0);
    const bool is_near = record && *record - frame.registers.sp() < kLargestFrame;
    return is_near && offset ? std::optional(*record - offset->value) : std::nullopt;
  }
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(rule, &operations, &count) != 0) return std::nullopt;
  const auto end = evaluate({operations, count}, process_, frame.registers, std::nullopt);
  return end ? std::optional(end->value) : std::nullopt;
}

std::optional<StackFrame> Stepper::step_by_table(StackFrame& frame, Dwarf_Frame* rule, bool& reached_start) const {
  const unsigned return_column = processor_.link_register.value_or(processor_.program_counter);
  reached_start = SavedRegister(rule, return_column).is_undefined();
  const auto end = end_by_table(frame, rule);
  if (!end) return std::nullopt;
  frame.end = *end;
  // libdw calls an unmentioned rbx undefined, but the ABI preserves it like the others.
  const auto callers = [&](unsigned number) {
    const SavedRegister saved(rule, number);
    if (!saved.has_moved()) return frame.registers.get(number);
    const auto place = saved.place(process_, frame.registers, *end);
    return !place ? std::nullopt : place->is_value ? place->value : process_.word(place->value);
  };
  const Address pc = reached_start ? 0 : process_.unsigned_address(callers(return_column).value_or(0));
  if (pc == 0) return std::nullopt;
  StackFrame caller{.registers = registers_at(processor_, pc, *end),
                    .trust = frame.trust == Trust::scan ? Trust::scan : Trust::unwind_table};
  for (const unsigned number : processor_.callee_saved) {
    if (const auto value = callers(number)) caller.registers.set(number, *value);
  }
  return caller;
}

std::optional<StackFrame> Stepper::step_without_table(const StackFrame& frame) {
  auto caller = frame.was_interrupted ? step_from_entry(frame) : std::nullopt;
  // The frame pointer may skip every frame of a library that cannot be read.
  const Module* module = process_.module_at(frame.code_address());
  const auto record = frame.registers.get(processor_.frame_pointer);
  if (!caller && record && (module == nullptr || module->file() != nullptr))
    caller = step_by_record(frame, *record, Trust::frame_pointer);
  return caller ? caller : step_by_scanning(frame, Trust::scan);
}

// As if it had only just been called. Once it has made a call itself, the link register points back into it.
std::optional<StackFrame> Stepper::step_from_entry(const StackFrame& frame) {
  const Address sp = frame.registers.sp();
  if (!processor_.link_register) return return_to(frame, process_.word(sp), sp + sizeof sp, Trust::return_slot);
  auto caller = return_to(frame, frame.registers.get(*processor_.link_register), sp, Trust::return_slot);
  const bool may_be_stale = caller && process_.is_code(frame.pc()) && !place_of(*caller).rule &&
                            process_.module_at(caller->pc()) == process_.module_at(frame.pc());
  if (!caller || may_be_stale) return std::nullopt;
  caller->sp_is_lower_bound = process_.is_code(frame.pc());
  return caller;
}

// A record is the caller's frame pointer, and then the return address.
std::optional<StackFrame> Stepper::step_by_record(const StackFrame& frame, Address record, Trust trust) const {
  const auto saved = record - frame.registers.sp() < kLargestFrame ? process_.word(record) : std::nullopt;
  auto caller = saved ? return_to(frame, process_.word(record + 8), record + 16, trust) : std::nullopt;
  if (!caller) return std::nullopt;
  caller->registers.set(processor_.frame_pointer, *saved);
  caller->sp_is_lower_bound = processor_.link_register.has_value();
  return caller;
}

// With a link register, return addresses are kept in records, each of which points to a later one.
std::optional<StackFrame> Stepper::step_by_scanning(const StackFrame& frame, Trust trust) {
  if (scans_left_ == 0) return std::nullopt;
  --scans_left_;
  for (size_t word = 0; word < kScannedWords; ++word) {
    const Address slot = frame.registers.sp() + word * sizeof(Address);
    const auto value = process_.word(slot);
    const bool is_link = value && *value > slot && *value - slot < kLargestFrame;
    auto caller = !processor_.link_register ? return_to(frame, value, slot + sizeof slot, trust)
                  : is_link                 ? step_by_record(frame, slot, trust)
                                            : std::nullopt;
    if (caller) return caller;
  }
  return std::nullopt;
}

std::optional<StackFrame> Stepper::return_to(const StackFrame& frame, std::optional<Address> pc, Address sp,
                                             Trust trust) const {
  if (!pc || !is_return_address(process_.unsigned_address(*pc))) return std::nullopt;
  // Code that cannot be read may have pushed anything, so what is found beyond it is a guess.
  const Module* module = process_.module_at(frame.code_address());
  const bool is_guess = frame.trust == Trust::scan || (module != nullptr && module->file() == nullptr);
  StackFrame caller{.registers = registers_at(processor_, process_.unsigned_address(*pc), sp),
                    .trust = is_guess ? Trust::scan : trust};
  for (const unsigned number : processor_.callee_saved) {
    const auto value = frame.registers.get(number);
    if (value && (caller.trust != Trust::scan || number == processor_.frame_pointer))
      caller.registers.set(number, *value);
  }
  return caller;
}

// The prologue says where the frame ends, unless the function has aligned or grown it since; then it is the first
// return address beyond that could lead here.
bool Stepper::recover_frame_pointer(StackFrame& frame) const {
  const auto start = process_.module_at(frame.code_address())->function_start(frame.code_address());
  const auto offset = start ? frame_pointer_offset(process_, *start, frame.pc()) : std::nullopt;
  for (size_t word = 0; offset && word < kScannedWords; ++word) {
    const Address record = frame.registers.sp() + *offset + word * 8;
    const Address pc = process_.unsigned_address(process_.word(record + 8).value_or(0));
    if (!is_return_address(pc)) continue;
    const auto target = word > 0 ? call_target(process_, pc) : std::nullopt;
    if (target && target->resolved(process_) != start) continue;
    frame.registers.set(processor_.frame_pointer, record);
    return true;
  }
  return false;
}

// Without its file a module's code cannot be checked, so any address in it has to do.
bool Stepper::is_return_address(Address address) const {
  const Module* module = process_.module_at(address);
  if (module != nullptr && module->file() == nullptr && !process_.get<char>(address)) return module->is_code(address);
  return process_.is_code(address) && follows_call(process_, address);
}

}  // namespace cuda_why
