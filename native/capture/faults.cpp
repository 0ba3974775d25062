#include "capture/faults.hpp"

#include <csignal>

#include "decode/blocked.hpp"
#include "decode/decode.hpp"
#include "knowledge/signals.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// x86's numbers. A processor that keeps none in its signal frames gives the address of every bad access.
enum Trap : uint64_t { kDivideError = 0, kInvalidOpcode = 6, kStackFault = 12, kProtectionFault = 13, kPageFault = 14 };

struct MemoryAccess {
  Address address;
  uint64_t size;
  Access access;
  std::optional<unsigned> base;
};

// The kernel's addresses are possible too.
bool is_canonical(const Process& process, Address address) {
  return process.processor().is_possible(address) || process.processor().is_possible(~address);
}

Address address_of(const MemoryUse& use, const Registers& registers, Address thread_pointer) {
  const auto value_of = [&](std::optional<unsigned> number) { return number ? registers.get(*number).value_or(0) : 0; };
  uint64_t index = value_of(use.index);
  if (use.index_width == IndexWidth::unsigned_half) index = static_cast<uint32_t>(index);
  if (use.index_width == IndexWidth::signed_half) index = static_cast<int64_t>(static_cast<int32_t>(index));
  return value_of(use.base) + index * use.scale + use.offset + (use.is_thread_local ? thread_pointer : 0);
}

std::vector<MemoryAccess> accesses_of(const Process& process, const Decoded& instruction, const Registers& registers,
                                      Address thread_pointer) {
  std::vector<MemoryAccess> accesses;
  for (const MemoryUse& use : instruction.uses)
    accesses.push_back({address_of(use, registers, thread_pointer), use.size, use.access, use.base});
  // On x86 a branch to an impossible address faults at the branch, not at its target.
  if (instruction.flow != Flow::onward) {
    const auto& destination = instruction.destination;
    const auto through = destination && destination->is_register() ? destination->base : std::nullopt;
    const bool loads = !accesses.empty() && accesses.front().access == Access::read;
    const auto target = through ? registers.get(*through)
                        : loads ? process.word(accesses.front().address)
                                : std::nullopt;
    if (target && !is_canonical(process, *target)) accesses.push_back({*target, 1, Access::execute, through});
  }
  return accesses;
}

const MemoryAccess* faulting_access(const Process& process, const std::vector<MemoryAccess>& accesses,
                                    std::optional<Address> reported) {
  return find_where(accesses, [&](const MemoryAccess& access) {
    return reported ? process.processor().untagged(*reported - access.address) < access.size
                    : !is_canonical(process, access.address);
  });
}

Signal page_fault(const Process& process, int number, Address address) {
  if (number == SIGBUS) return {.number = SIGBUS, .code = BUS_ADRERR, .address = address};
  return {.number = SIGSEGV, .code = process.is_mapped(address) ? SEGV_ACCERR : SEGV_MAPERR, .address = address};
}

std::optional<Instruction> describe_at(const Process& process, Address pc) {
  const Decoder& decoder = decoder_of(process.processor());
  return decoder.describe(process.bytes(pc, decoder.longest), pc);
}

bool may_be_invalid(const Process& process, Address pc) {
  const auto instruction = describe_at(process, pc);
  return !instruction || instruction->is_trap || !instruction->extension.empty() ||
         checks_signed_pointer(instruction->text);
}

// raise() ends in tgkill(pid, tid, signal), and the signal arrives as that returns. Its result has then replaced either
// the call's number or the pid.
std::optional<Signal> raised_signal(const Process& process, const Registers& registers) {
  const auto& calls = process.processor().system_calls;
  const auto value = [&](unsigned number) { return static_cast<int>(registers.get(number).value_or(0)); };
  const bool is_kill = calls.result == calls.number
                           ? value(calls.arguments[0]) == process.facts().pid
                           : process.processor().kind_of_call(value(calls.number)) == CallKind::kill;
  if (!is_kill || !follows_system_call(process, registers.pc())) return std::nullopt;
  const int second = value(calls.arguments[1]);
  const int number = dumps_core(second) ? second : value(calls.arguments[2]);  // kill(pid, signal) has no thread id.
  return dumps_core(number) ? std::optional(Signal{.number = number, .code = SI_TKILL, .sender = process.facts().pid})
                            : std::nullopt;
}

// Where the frame does not say what the trap was, it is the one that the final signal comes from.
std::optional<uint64_t> trap_of(const Process& process, Address frame, int final_number) {
  const auto offset = process.processor().signal_frame.trap_number;
  return offset ? process.word(frame + *offset) : final_number == SIGILL ? kInvalidOpcode : kPageFault;
}

}  // namespace

std::optional<Instruction> describe_fault(const Process& process, const Registers& registers, Address thread_pointer,
                                          const Signal& signal) {
  if (signal.sender || signal.number == SIGABRT) return std::nullopt;
  const Address pc = registers.pc() - (signal.number == SIGTRAP && process.processor().stops_after_trap ? 1 : 0);
  const bool is_at_pc =
      signal.address ? process.processor().untagged(*signal.address - pc) == 0 : !signal.code && !process.is_code(pc);
  const bool is_misaligned = signal.number == SIGBUS && pc % decoder_of(process.processor()).shortest != 0;
  if ((signal.number == SIGSEGV && is_at_pc) || is_misaligned)
    return Instruction{.access = Access::execute, .address = pc};
  auto instruction = describe_at(process, pc);
  if (!instruction || !is_memory_fault(signal)) return instruction;

  const std::vector<MemoryAccess> accesses = accesses_of(process, *decode(process, pc), registers, thread_pointer);
  const MemoryAccess* access = faulting_access(process, accesses, signal.address);
  if (access == nullptr && !signal.address && accesses.size() == 1) access = accesses.data();
  if (access == nullptr) return instruction;
  instruction->access = access->access;
  instruction->address = access->address;
  if (access->base) {
    instruction->base_register = process.processor().register_names.at(*access->base);
    instruction->base_value = registers.get(*access->base);
  }
  return instruction;
}

bool is_at_trap(const Memory& memory, Address pc) {
  if (!memory.processor().stops_after_trap) return decode(memory, pc).value_or(Decoded{}).flow == Flow::trap;
  // Padding between functions may be int3 too, and gdb puts breakpoints on the aligned entries that follow it.
  return memory.get<uint8_t>(pc - 1) == 0xcc && (pc % 16 != 0 || memory.get<uint8_t>(pc - 2) != 0xcc);
}

// The kernel fills in the frame's siginfo only for SA_SIGINFO handlers, and its trap number is that of the thread's
// last trap, however old. So each is believed only where the interrupted instruction bears it out.
std::optional<Signal> interrupting_signal(const Process& process, const Registers& trampoline,
                                          const Registers& interrupted, int final_number) {
  if (auto raised = raised_signal(process, interrupted)) return raised;
  const Address frame = trampoline.sp();
  const auto& layout = process.processor().signal_frame;
  const auto trap = trap_of(process, frame, final_number);
  const auto fault_address = process.word(frame + layout.fault_address);
  const auto info = process.get<siginfo_t>(frame + layout.info);
  if (!trap || !fault_address || !info) return std::nullopt;
  if (info->si_signo == final_number && info->si_code == SI_USER && info->si_errno == 0 && info->si_pid > 0) {
    return Signal{.number = final_number, .code = SI_USER, .sender = info->si_pid};
  }

  const auto instruction = decode(process, interrupted.pc());
  const auto accesses = instruction ? accesses_of(process, *instruction, interrupted, 0) : std::vector<MemoryAccess>{};
  const Address address = process.processor().untagged(*fault_address);
  const bool info_agrees =
      reinterpret_cast<Address>(info->si_addr) == address && has(std::array{SIGSEGV, SIGBUS}, info->si_signo);
  const bool is_unreadable = !instruction && process.is_code(interrupted.pc()) && (layout.trap_number || info_agrees);
  if (*trap == kPageFault &&
      (*fault_address == interrupted.pc() || faulting_access(process, accesses, address) != nullptr || is_unreadable)) {
    return page_fault(process, info_agrees && info->si_signo == SIGBUS ? SIGBUS : final_number, address);
  }
  if ((*trap == kProtectionFault || *trap == kStackFault) && !accesses.empty()) {
    return Signal{.number = *trap == kStackFault ? SIGBUS : SIGSEGV, .code = SI_KERNEL};
  }
  if (*trap == kInvalidOpcode && may_be_invalid(process, interrupted.pc()))
    return Signal{.number = SIGILL, .code = ILL_ILLOPN, .address = interrupted.pc()};
  if (*trap == kDivideError && instruction && instruction->is_division && final_number == SIGFPE) {
    return Signal{.number = SIGFPE, .code = FPE_INTDIV, .address = interrupted.pc()};
  }
  if (final_number == SIGTRAP && is_at_trap(process, interrupted.pc())) return Signal{.number = SIGTRAP};
  return std::nullopt;
}

std::optional<Signal> pending_fault(const Process& process, const Registers& registers, int number) {
  if (follows_system_call(process, registers.pc())) return std::nullopt;
  const auto instruction = decode(process, registers.pc());
  if (number == SIGSEGV && !process.is_code(registers.pc())) return page_fault(process, number, registers.pc());
  if (!instruction) return std::nullopt;
  if ((number == SIGILL && may_be_invalid(process, registers.pc())) || (number == SIGFPE && instruction->is_division)) {
    return Signal{.number = number, .address = registers.pc()};
  }
  if (number != SIGSEGV) return std::nullopt;
  for (const MemoryAccess& access : accesses_of(process, *instruction, registers, registers.sp())) {
    if (!is_canonical(process, access.address)) return Signal{.number = SIGSEGV, .code = SI_KERNEL};
    const Segment* segment = process.segment_at(access.address);
    const bool forbidden =
        segment != nullptr && !(access.access == Access::write ? segment->writable : segment->readable);
    if (forbidden || !process.is_mapped(access.address)) return page_fault(process, number, access.address);
  }
  return std::nullopt;
}

}  // namespace cuda_why
