// What the recorder needs of the processor that it is built for. Each has a folder: the thunks, and a walk of the
// stack.
#pragma once

#include <elf.h>
#include <sys/ucontext.h>

#include <array>
#include <cstdint>

namespace cuda_why::recorder {

using SignalRegisters = std::array<uint64_t, 33>;  // In the order of the kernel's signal frame.

#if defined(__x86_64__)
constexpr size_t kArgumentRegisters = 6;
constexpr size_t kLinkWords = 1;  // Between a thunk's own words and its caller's stack arguments.
constexpr bool kPassesLargeStructsOnStack = true;
constexpr bool kCanRepeatSystemCall = true;
constexpr std::array<uint64_t, 3> kAddressRelocations{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64};
#elif defined(__aarch64__)
constexpr size_t kArgumentRegisters = 8;
constexpr size_t kLinkWords = 3;
constexpr bool kPassesLargeStructsOnStack = false;  // A register points to a copy.
constexpr bool kCanRepeatSystemCall = false;        // The result has replaced its first argument.
constexpr std::array<uint64_t, 3> kAddressRelocations{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
#endif

SignalRegisters registers_of(const ucontext_t& context);
void repeat_interrupted_call(ucontext_t& context);  // If a signal has just made one fail.

}  // namespace cuda_why::recorder
