// The log of what the GPU was given to do: launches, copies and graphs, and the events and waits that order them.
#pragma once

#include <span>

#include "recorder/intercept/thunks.hpp"
#include "recorder/record/work.hpp"

namespace cuda_why::recorder {

inline bool is_operation(const KnownFunction& known) {
  using enum Effect;
  return known.has_effect(waits_for_gpu, waits_for_event, records_event, queues_wait, copies, copies_and_waits, fills,
                          launches, launches_by_config, launches_graph, instantiates, begins_capture, ends_capture);
}

uint64_t operations_so_far();
uint64_t time_of_last_operation();           // Or 0.
void prefetch_for_launch(const Call& call);  // What noting it will need, which then arrives while the driver works.
// After it has succeeded, or after a poll. Other threads may have added operations that a wait did not cover.
void note_operation(const Call& call, int status, uint64_t operations_before_call);
void note_failed_operation(const Call& call, int status);
void note_overwrite(WorkTables& tables, uint64_t tensor, uint64_t length);

// The arguments of a launch that is about to be made, in `room`. Empty if it is a framework's, or a capture is open.
using LaunchWords = std::array<uint64_t, kMostParameterBytes / sizeof(uint64_t)>;
std::span<const uint64_t> words_of_users_launch(WorkTables& tables, const Call& call, LaunchWords& room);

bool has_refused_launches();
void forget_refused_launches();
uint64_t last_context_of_thread();  // That of its latest operation.

}  // namespace cuda_why::recorder
