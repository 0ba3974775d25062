// What the recorder saw, as the program's own calls: the recorder sees cuDevicePrimaryCtxReset, but the story is that
// shut_down() called cudaDeviceReset.
#pragma once

#include "analysis/stack_view.hpp"

namespace cuda_why {

// One step of a story. It points into the snapshot, which must outlive it.
struct Act {
  Act(const Snapshot& snapshot, const Event& recorded, std::string_view what);

  const Event* event;
  std::string_view action;  // "created", "destroyed", "queued" and the like.
  StackView stack;
  std::string api;  // The outermost CUDA function; empty for a milestone that is not a CUDA call.

  const ViewFrame* actor() const;  // Null if CUDA acted on its own.
  bool is_from_python() const;     // Even if its code has been freed since, and so has no line.
  std::string phrase() const;      // "destroyed by cudaDeviceReset in shut_down() in app"
};

std::string object_name(const Life& life);  // "stream 0x55d0c0de0000"
std::vector<Act> acts_of(const Snapshot& snapshot, const Life& life);
std::string life_phrase(const Snapshot& snapshot, const Life& life);  // "created by ..., destroyed by ..."
bool died_in_shutdown(const Snapshot& snapshot, const Life& life);    // CUDA's own exit handler ended its context.

const Milestone* last_milestone(const Snapshot& snapshot, MilestoneKind kind);
Act act_of(const Snapshot& snapshot, const Milestone& milestone);
std::string failure_phrase(const Snapshot& snapshot, const Trouble& error);  // "cudaMalloc returned ... to ..."

}  // namespace cuda_why
