// The recorder's handler stands in for the default action of the fatal signals, and for nothing else. The program
// cannot see it, its own handlers are installed as they are, and one that restores the default gets it back.
#pragma once

namespace cuda_why::recorder {

void find_signal_functions();
void catch_fatal_signals();

}  // namespace cuda_why::recorder
