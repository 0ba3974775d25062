// The process's side of recorder/protocol.hpp. All but find_reporter is safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace cuda_why::recorder {

bool find_reporter();  // There is one under `cuda-why run`, and none under gdb.
void report_crash(const siginfo_t& signal, const ucontext_t& context);
void report_near_misses();
// The process would be dead by now if it were not being reported, so no other thread may end it in another way.
void wait_for_crash_report();

}  // namespace cuda_why::recorder
