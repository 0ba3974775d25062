// The part of the record that changes with every step of a job: its tensors, and the work that it gave the GPU.
//
// There are about a thousand of these events in a training step, so they hold no stack. Each has the index of a site,
// which is a stack that was stored when it was first seen.
#pragma once

#include "recorder/layout.hpp"

namespace cuda_why::record {

using SiteIndex = uint16_t;
constexpr SiteIndex kUnknownSite = 0;
constexpr size_t kSites = 16'384;
constexpr uint8_t kNoCall = UINT8_MAX;

struct Site {
  Event event;
  uint8_t is_in_backward_pass;
  uint8_t is_in_model;  // Under the call of a torch.nn.Module.
  uint8_t loop_call;    // Among the event's Python calls, the user's innermost that is outside every model; or kNoCall.

  // Of the allocations that were made here.
  uint32_t allocations;
  uint32_t times_grown;  // How many were larger than all before them.
  uint32_t votes;        // For `usual_size`, which is the size of most of them, if most have one size.
  uint64_t usual_size;
  uint64_t largest_size;
};

// Who handed the memory out. A framework's tensors lie inside blocks that it got from the driver.
enum class Pool : uint8_t { driver, pytorch, cupy };

struct Tensor {
  uint64_t address;
  uint64_t size;
  uint64_t time;
  uint32_t pass;  // Tensors that one statement of the program's own loop made together have the same number.
  SiteIndex site;
  Pool pool;
  int8_t device;
};

struct FreedTensor {
  Tensor tensor;
  uint64_t time;
  SiteIndex site;
};

constexpr size_t kTensorWays = 8;
constexpr size_t kTensorBuckets = 16'384;

struct TensorBucket {
  std::array<uint64_t, kTensorWays> keys;  // 0 in a free place.
  std::array<Tensor, kTensorWays> tensors;
};

// A request for GPU memory that was refused. An amount that is not known is 0.
struct Refusal {
  Tensor request;
  uint64_t reserved;  // By the framework, in tensors or not.
  uint64_t free;      // These two are the whole GPU's.
  uint64_t capacity;
};

struct Tensors {
  Refusal refusal;     // The latest.
  uint64_t untracked;  // Allocations for which there was no room.
  Ring<FreedTensor, 8192> freed;
  std::array<TensorBucket, kTensorBuckets> live;
};

using KernelIndex = uint16_t;
constexpr KernelIndex kUnknownKernel = 0;
constexpr size_t kKernels = 4096;
constexpr size_t kMostParameters = 64;
constexpr size_t kMostParameterBytes = 4096;

// What the driver says of a kernel.
struct KernelSignature {
  uint32_t name;  // An offset into the names.
  uint16_t bytes;
  uint8_t count;
  uint8_t is_pytorchs;
  std::array<uint16_t, kMostParameters> offsets;
  std::array<uint16_t, kMostParameters> sizes;
};

struct Kernels {
  uint32_t count;
  uint32_t names_used;
  std::array<KernelSignature, kKernels> signatures;
  std::array<char, 768 << 10> names;
};

enum class OperationKind : uint8_t {
  launch,
  refused_launch,
  replay,  // The object is the executable graph.
  copy,    // The parameters are the destination and the source. Filling memory is a copy with no source.

  // These order the others. The object is the event.
  event_record,
  event_wait,  // The stream waits for it.
  event_finished,
  stream_finished,  // For these two, the object is how many operations there had been when the wait began.
  context_finished,

  // The next launch changed the tensor at `object`, which it was not given. The parameter is how far into it.
  overwrite,
};

struct LaunchShape {
  std::array<uint32_t, 3> grid_size;
  std::array<uint32_t, 3> block_size;
  uint32_t shared_bytes;
};

struct Operation {
  uint64_t time;
  uint64_t context;
  uint64_t stream;
  uint64_t object;      // For a captured launch, its graph once that is known, and later the executable one.
  uint64_t parameters;  // Where they start, in the log's `bytes_added`.
  LaunchShape shape;
  uint16_t parameter_bytes;
  KernelIndex kernel;
  SiteIndex site;
  uint16_t status;  // Of a refused launch.
  OperationKind kind;
  uint8_t is_instantiated;
};

template <size_t Operations, size_t Bytes>
struct OperationLog {
  static constexpr size_t kBytes = Bytes;  // NOLINT(bugprone-dynamic-static-initializers)

  Ring<Operation, Operations> operations;
  uint64_t bytes_added;
  std::array<uint8_t, Bytes + kMostParameterBytes> bytes;  // A ring, with room for one launch to run past its end.
};

struct Work {
  uint64_t site_count;
  std::array<Site, kSites> sites;
  Tensors tensors;
  Kernels kernels;
  // A queue holds about a thousand launches, so a kernel that faults is among the last few thousand.
  OperationLog<8192, 2 << 20> queued;
  OperationLog<16'384, 3 << 19> captured;  // Into graphs.
};

static_assert(sizeof(Tensor) == 32 && sizeof(Operation) == 80 && sizeof(Work) == 17'866'872);

}  // namespace cuda_why::record
