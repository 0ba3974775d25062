// What one thread of a stalled process waits for, or does instead, and where in the user's code.
#pragma once

#include <span>

#include "analysis/facts/stack_view.hpp"
#include "support/text.hpp"

namespace cuda_why {

bool is_own_code(const ViewFrame& frame);  // The user's, which an MPI is not, wherever it is installed.

struct ThreadActivity {
  ThreadActivity(const Snapshot& snapshot, const StackView& view);

  const StackView* stack;
  std::span<const ViewFrame> frames;  // Without those of a signal handler that has run since.
  const Wait* wait = nullptr;
  const ViewFrame* place = nullptr;  // The user's innermost frame, or else the innermost that is not the system's.
  const ViewFrame* api = nullptr;    // The CUDA function that it is in.
  const ViewFrame* inner = nullptr;  // The innermost frame that is not the system's.
  Obstacle obstacle = Obstacle::work;
  std::string call;       // That it waits in, if that has a name worth telling.
  bool is_still = false;  // It waits, and did so in every sample.

  const Thread& captured() const { return *stack->thread; }  // As the snapshot has it.
  bool is_callback() const;                                  // It is the driver's thread, and runs a host callback.
  bool runs_user_code() const;       // It runs Python or the user's own code, unlike a library's helper.
  bool runs_generated_code() const;  // As a Java thread does, whose own frames are in no file.
  bool waits_forever() const { return is_still && wait != nullptr && wait->is_endless; }
  bool waits_for_other_threads() const;  // For ever, and nothing outside the process can end that.
  bool is_on_lock_or_gil() const { return obstacle == Obstacle::lock || obstacle == Obstacle::gil; }
  bool waits_for_gpu_or_ranks() const { return obstacle == Obstacle::gpu || obstacle == Obstacle::collective; }
  bool is_exiting() const;
  bool is_slow() const { return has(std::array{Obstacle::ptx, Obstacle::compiling, Obstacle::checkpoint}, obstacle); }
};

}  // namespace cuda_why
