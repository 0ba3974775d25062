// What the process learns when a kernel has faulted.
#pragma once

#include "recorder/intercept/loaded_object.hpp"

namespace cuda_why::recorder {

void note_fault();  // A call has returned an error that sticks. It is safe in the driver's log callback.

// A call can learn of a fault before the driver has written its dump and aborted. The program would exit meanwhile.
// This returns at once unless there has been a fault, and dumps were asked for.
void wait_for_dump();

// The same, for a process that is about to end. With dumps on, a kernel whose last store was bad seems to finish well,
// and the driver notices only a moment later. Ending before that would hide a fault that a plain run shows.
enum class DriverUse { allowed, forbidden };  // The second is for _exit, which a signal handler may call.
void wait_for_late_dump(DriverUse use);

// The driver only prints a failed assertion's text, and that it has begun a dump. So its calls of stdio are listened
// to.
void listen_to_driver(const LoadedObject& driver);

}  // namespace cuda_why::recorder
