// This thread's Python calls, cut down to those that a report needs.
#pragma once

#include "recorder/work_layout.hpp"

namespace cuda_why::recorder {

struct PythonStack {
  // Innermost first: two of any kind, the innermost of a package that is not a framework, and then the user's own.
  decltype(record::Event::python) calls{};
  uint8_t depth = 0;
  uint8_t loop_call = record::kNoCall;  // As in a Site.
  bool is_in_model = false;
  bool is_own_statement = false;  // The user's code made the native call itself, outside every model.
  uint64_t loop_position = 0;     // It changes when the code that is outside every model and framework moves on.
};

PythonStack read_python_stack();  // Empty if the thread runs no Python.

// A hash of where every frame stands, which costs much less. There is none until the frames are known to be readable.
constexpr uint64_t kNoFingerprint = 0;
uint64_t fingerprint_of_python_stack();

}  // namespace cuda_why::recorder
