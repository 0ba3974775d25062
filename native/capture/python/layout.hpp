#pragma once

#include "capture/process.hpp"

namespace cuda_why {

// Where one CPython release keeps what a traceback needs. All but `minor` and `runtime` are byte offsets.
struct PythonLayout {
  int minor = 0;
  Address runtime = 0;
  uint64_t finalizing = 0, first_interpreter = 0;                                  // _PyRuntimeState
  uint64_t next_interpreter = 0, first_thread = 0;                                 // PyInterpreterState
  uint64_t next_thread = 0, thread_id = 0, current_frame = 0;                      // PyThreadState
  uint64_t previous_frame = 0, code = 0, position = 0, entry_mark = 0;             // A frame
  uint64_t file_name = 0, name = 0, line_table = 0, first_line = 0, bytecode = 0;  // PyCodeObject
  uint64_t bytes_size = 16, bytes_data = 32;
  uint64_t text_length = 16, text_state = 32, ascii_data = 0, wide_data = 0;
  unsigned text_kind_shift = 2;
};

// Nothing if the process has no CPython, or one whose layout is not known.
std::optional<PythonLayout> find_python_layout(const Process& process);

}  // namespace cuda_why
