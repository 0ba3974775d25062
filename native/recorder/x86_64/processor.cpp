#include "recorder/processor.hpp"

#include <cerrno>

#include "recorder/base.hpp"

// Each thunk passes its number to one routine, which lays out a Call and gives it to cuda_why_record_call.
asm(R"(
  .text
  .p2align 4
  .globl cuda_why_thunks
  .hidden cuda_why_thunks
  .type cuda_why_thunks, @function
cuda_why_thunks:
  .cfi_startproc
  .set .Lnumber, 0
  .rept 2048
  endbr64
  mov $.Lnumber, %r11d
  jmp .Lenter
  .p2align 4
  .set .Lnumber, .Lnumber + 1
  .endr
.Lenter:
  .irp saved, r11, r9, r8, rcx, rdx, rsi, rdi
  push %\saved
  .cfi_adjust_cfa_offset 8
  .endr
  mov %rsp, %rdi
  call cuda_why_record_call
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc
  .size cuda_why_thunks, . - cuda_why_thunks
)");

namespace cuda_why::recorder {

SignalRegisters registers_of(const ucontext_t& context) {
  SignalRegisters registers{};
  std::memcpy(registers.data(), context.uc_mcontext.gregs, sizeof context.uc_mcontext.gregs);
  return registers;
}

void repeat_interrupted_call(ucontext_t& context) {
  constexpr uint64_t kLength = 7;  // mov $NUMBER, %eax; syscall
  auto& registers = context.uc_mcontext.gregs;
  const uint64_t start = registers[REG_RIP] - kLength;
  if (registers[REG_RAX] != -EINTR || !is_readable(start)) return;
  const auto& code = at<std::array<uint8_t, kLength>>(start);
  if (code[0] == 0xb8 && code[5] == 0x0f && code[6] == 0x05) registers[REG_RIP] -= kLength;
}

}  // namespace cuda_why::recorder
