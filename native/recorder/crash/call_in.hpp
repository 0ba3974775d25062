// The process's side of recorder/protocol.hpp. All but find_reporter is safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "recorder/protocol.hpp"

namespace cuda_why::recorder {

bool find_reporter();  // There is one under `cuda-why run`, and none under gdb.
bool is_awaited();     // The reporter wants to hear how this process ends: it is the command or a rank.

void report_crash(const siginfo_t& signal, ucontext_t& context);
void report_exception(const protocol::PythonException& exception);
void report_exit(int status);
void report_work_after_fault();     // It does so once, and only after a fault.
void report_fatal_termination();    // SIGTERM is about to kill the process,
void report_handled_termination();  // or the program's handler for it is about to run.
void report_timeout();
void report_withdrawal();

}  // namespace cuda_why::recorder
