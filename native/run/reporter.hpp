#pragma once

#include <memory>

#include "run/options.hpp"

namespace cuda_why {

// What the reports so far have shown.
struct Tally {
  bool has_near_miss;
  int last_signal;
};

std::shared_ptr<Tally> make_shared_tally();  // Shared with the processes that are forked after it is made.

// Starts a process that is nobody's child and in nobody's group, and that reports each process that calls in for as
// long as this one lives. Returns the name of its socket.
std::string start_reporter(const RunOptions& options, Tally& tally);

}  // namespace cuda_why
