// What held the GPU's memory when a request for more was refused.
#pragma once

#include "snapshot/parts/recording.hpp"

namespace cuda_why {

// The tensors from one place in the program that were alive then, or the driver's blocks that held no tensor.
struct TensorPlace {
  Event made;
  Pool pool = Pool::driver;
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t pinned_bytes = 0;  // Their share of the unused parts of their blocks.

  // A pass is one turn of the program's own code. One call of a model is a single pass, however many layers it has.
  uint64_t passes = 0;             // In how many different ones they were made.
  double seconds = 0;              // From the oldest to the newest.
  bool is_still_growing = false;   // The newest is as recent as their pace would have it.
  bool is_in_model = false;        // Under the call of a torch.nn.Module.
  bool are_weights = false;        // A torch.nn.Module made them for itself, as in .cuda().
  bool spans_model_calls = false;  // A model was run between the oldest and the newest.
  std::optional<SourceLine> loop;  // The user's innermost line that is outside every model.
};

// What the place of the refused request had been given before.
struct EarlierRequests {
  uint64_t count = 0;
  uint64_t usual_size = 0;
  uint64_t largest_size = 0;
  uint64_t times_grown = 0;  // How many were larger than all before them.
};

struct MemoryRefusal {
  Event call;
  Pool pool = Pool::driver;
  std::optional<uint64_t> size;
  std::optional<uint64_t> reserved;  // By that pool, in tensors or not.
  std::optional<uint64_t> free;      // These two are the whole GPU's.
  std::optional<uint64_t> capacity;
  uint64_t in_tensors = 0;  // Of that pool.
  uint64_t in_blocks = 0;   // All that the driver had given the process.
  EarlierRequests earlier;
  std::vector<TensorPlace> places;  // The largest, first.
};

}  // namespace cuda_why
