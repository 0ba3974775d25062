// A trial of `try` that finds a kernel which writes past its tensor into the next. Unlike the fence it moves nothing,
// so it works for a job that depends on where its tensors lie. Instead it waits for the GPU before and after each
// launch of the user's, and compares the start of each tensor that follows one of the kernel's.
#pragma once

#include "recorder/intercept/thunks.hpp"

namespace cuda_why::recorder {

extern constinit bool are_neighbours_watched;  // NOLINT(bugprone-dynamic-static-initializers)

void read_neighbour_settings();
int launch_and_compare_neighbours(const Call& launch);

}  // namespace cuda_why::recorder
