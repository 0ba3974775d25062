// A thunk stands for one address of an NVIDIA function. Each variant, and each copy of a library, has a thunk of its
// own that passes on whatever it is given, so the recorder never has to choose among them.
#pragma once

#include "recorder/base.hpp"
#include "recorder/intercept/functions.hpp"
#include "recorder/processor.hpp"

namespace cuda_why::recorder {

// What a thunk leaves on the stack. The caller's stack arguments follow it.
struct Call {
  std::array<uint64_t, kArgumentRegisters> registers;
  uint64_t function;  // An index into the record's functions.
  std::array<uint64_t, kLinkWords> link;

  const KnownFunction& known() const;
  uint64_t argument(size_t slot) const;
  int forward() const;
};

uint64_t thunk_for(uint64_t target, const KnownFunction& known);  // The target itself if there is none left.
uint64_t existing_thunk_for(uint64_t target);                     // Or 0.
const Function* function_behind(uint64_t thunk);                  // Null for any other address.

}  // namespace cuda_why::recorder
