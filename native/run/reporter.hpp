#pragma once

#include <memory>

#include "run/options.hpp"

namespace cuda_why {

// Shared with the processes that are forked after it is made.
class NearMissFlag {
 public:
  NearMissFlag();
  void set() const;
  bool is_set() const;

 private:
  std::unique_ptr<bool, void (*)(bool*)> flag_;
};

// Starts a process that is nobody's child and in nobody's group, and that reports each process that calls in for as
// long as this one lives. Returns the name of its socket.
std::string start_reporter(const RunOptions& options, const NearMissFlag& saw_near_miss);

}  // namespace cuda_why
