#pragma once

#include "capture/options.hpp"
#include "capture/target.hpp"

namespace cuda_why {

// Reads every fact that analysis needs. A process that has not crashed gives a snapshot with no signal.
Snapshot capture(const Target& target, const CaptureOptions& options);

}  // namespace cuda_why
