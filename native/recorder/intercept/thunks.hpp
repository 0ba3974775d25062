// A thunk stands for one address of an NVIDIA function. Each variant, and each copy of a library, has a thunk of its
// own that passes on whatever it is given, so the recorder never has to choose among them.
#pragma once

#include "recorder/base.hpp"
#include "recorder/intercept/functions.hpp"
#include "recorder/processor.hpp"

namespace cuda_why::recorder {

constexpr size_t kThunks = 2048;
static_assert(kThunks == std::tuple_size_v<decltype(Record::functions)>);

inline constinit std::array<const KnownFunction*, kThunks> known_by_thunk{};

// What a thunk leaves on the stack. The caller's stack arguments follow it.
struct Call {
  std::array<uint64_t, kArgumentRegisters> registers;
  OpenCall open;

  uint16_t function() const { return static_cast<uint16_t>(open.function); }
  const KnownFunction& known() const { return *known_by_thunk[function()]; }
  uint64_t stack_arguments() const { return reinterpret_cast<uint64_t>(this + 1); }  // Their address.
  uint64_t argument(size_t slot) const {
    if (slot < registers.size()) return registers[slot];
    return at<uint64_t>(stack_arguments() + (slot - registers.size()) * sizeof(uint64_t));
  }
  CallArguments arguments() const;
  uint64_t object_argument() const { return argument(known().object.slot); }
  uint64_t argument_after_object() const { return argument(known().object.slot + 1); }
  int forward() const;  // Calls the real function, and returns its status.
};

// How many of these bytes of stack arguments can be read. A fiber's stack may end within a few words of its first call.
size_t readable_stack(uint64_t start, size_t size);

int64_t open_call_offset();  // For the record.

uint64_t thunk_for(uint64_t target, const KnownFunction& known);  // The target itself if there is none left.
uint64_t existing_thunk_for(uint64_t target);                     // Or 0.
const Function* function_behind(uint64_t thunk);                  // Null for any other address.

}  // namespace cuda_why::recorder
