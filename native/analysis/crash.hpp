#pragma once

#include <initializer_list>
#include <span>

#include "analysis/stack_view.hpp"
#include "knowledge/error_messages.hpp"

namespace cuda_why {

// What every rule wants to know of a snapshot, worked out once. The frames point into `stacks`.
class Crash {
 public:
  explicit Crash(const Snapshot& facts);
  Crash(const Crash&) = delete;
  Crash& operator=(const Crash&) = delete;
  ~Crash() = default;

  const Snapshot& snapshot;
  std::vector<StackView> stacks;  // Never empty; the crashing thread comes first.
  std::vector<KnownError> errors;
  Phase phase = Phase::running;

  const ViewFrame* site = nullptr;         // The innermost frame that is not the system's.
  const ViewFrame* api = nullptr;          // The public CUDA function that the program called to get there.
  const ViewFrame* caller = nullptr;       // The innermost frame of the program or of a library that is not NVIDIA's.
  std::span<const ViewFrame> cuda_frames;  // From `site` out to `caller`, if the fault is inside CUDA.

  const std::vector<ViewFrame>& frames() const { return stacks.front().frames; }
  bool in_cuda() const { return !cuda_frames.empty(); }
  bool in_callback() const;
  bool is_text() const { return snapshot.origin == Origin::text; }
  std::string api_name() const;

  bool died_of(int signal) const { return snapshot.signal && snapshot.signal->number == signal; }
  bool is_bad_access() const;  // Text that names no signal counts, if its stack does not end in an abort.
  bool is_abort() const;
  bool was_refused() const;  // The address is mapped, but not for this access.
  bool is_wild_jump() const;
  bool was_sent() const;  // The signal came from another process.
  std::optional<Address> fault_address() const;
  bool fault_in(RegionKind kind) const;
  bool faulted_while(Duty duty) const;  // In a system function that `site` called.
  bool faulted_near(Address pointer) const;

  const KnownError* error(std::initializer_list<ErrorKind> kinds) const;
  const KnownError* cuda_error() const;
  const Handle* doubtful_handle() const;  // One that is freed, or whose memory seems to have been reused.
  const Life* dead_handle() const;        // One given to the failing call, which the recorder saw destroyed.
  const Life* faulted_allocation() const;
  const ViewFrame* frame_named(std::string_view pattern) const;
  const StackView* exiting_thread() const;  // Other than the crashing one.

 private:
  void locate_fault();
  void read_errors();
  void read_recorded_error();
};

}  // namespace cuda_why
