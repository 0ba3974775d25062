// A fault on the GPU.
#pragma once

#include "snapshot/parts/recording.hpp"

namespace cuda_why {

// An earlier launch or copy that was given some memory.
struct EarlierUse {
  Event call;
  std::string kernel;  // Empty for a copy.
  Address stream = 0;
  bool is_write = false;      // It is known to be one. Any launch may be.
  bool is_unordered = false;  // It is on another stream, and nothing made the later launch wait for it.
};

// A launch changed the tensor that follows one of its own.
struct Overwrite {
  Life overrun_tensor;
  uint64_t bytes = 0;  // From the start of the one that follows, up to the last that changed.
};

struct KernelArgument {
  size_t offset = 0;  // In the kernel's parameters.
  std::string type;   // Empty for a word of a structure, or of a kernel whose name has no signature.
  std::string value;
  std::optional<Address> pointer;
  std::optional<Life> life;          // The recorded allocation that it pointed into at the launch.
  std::optional<RegionKind> region;  // Failing that, what the host has there.

  // These are known only from the recorded launch.
  int number = 0;                       // From 1. The pointers in one structure share theirs.
  std::optional<size_t> member_offset;  // For a pointer in a structure, whose type is then `structure`.
  std::string structure;
  std::string member;
  std::optional<Life> tensor;  // That it pointed into at the launch, or that had last been there.
  std::optional<FencedBuffer> fence;
  std::optional<EarlierUse> last_use;
  std::optional<EarlierUse> neighbours_use;  // Since then: a kernel of the user's, given the tensor just before it.
  std::optional<Overwrite> overwrite;        // By that kernel. Only a trial of `try` looks for one.
};

// A bad access, as compute-sanitizer reports it.
struct KernelAccess {
  std::string description;  // Such as "__global__ write of size 4 bytes".
  std::optional<Address> address;
  std::string problem;                // Such as "out of bounds".
  std::optional<Address> allocation;  // The nearest.
  std::optional<uint64_t> allocation_size;
};

// The kernel that faulted, from a GPU core dump or from what a tool printed.
struct Kernel {
  std::string name;
  std::string exception;           // A name from kernel_faults.rows. Empty if it had none, or that is not known.
  std::optional<Address> pc;       // Of the faulting instruction.
  std::vector<SourceLine> frames;  // Innermost first, inlined calls included.
  std::vector<int> block;          // These four have x, y and z.
  std::vector<int> thread;
  std::vector<int> grid_size;
  std::vector<int> block_size;
  std::optional<int> host_thread;  // That launched it.
  std::vector<KernelArgument> arguments;
  std::optional<KernelAccess> access;
  uint64_t shared_bytes = 0;  // That its launch asked for.
  bool is_inferred = false;   // No dump names it. It was chosen among the suspects, as the snapshot was read.
};

enum class AssertionMatch {
  none,
  kind,  // Kernels like it have the assertion that failed.
  name,  // The assertion's own function or file names it.
};

// A launch that had not been seen to finish when a kernel faulted.
struct Suspect {
  Kernel kernel;
  Launch launch;
  uint64_t count = 1;                // Of such launches from that place. This is the first.
  bool is_users = false;             // It is not a kernel of a framework's or of NVIDIA's libraries.
  bool has_finished_before = false;  // When it was launched from there with the same grid.
  AssertionMatch assertion = AssertionMatch::none;
};

// A launch of the user's that the driver refused, and that was never made good.
struct RefusedLaunch {
  Kernel kernel;
  Event call;
  int status = 0;
  std::optional<Event> read;  // A copy out of one of its buffers, which no other kernel had been given since.
};

// Two streams were given the same memory, and nothing made the later wait for the earlier. That is a race if either
// writes to it.
struct UnorderedUses {
  Life buffer;
  EarlierUse earlier;
  EarlierUse later;
  bool was_reused = false;  // In between, a framework's cache gave the memory to another tensor.
};

// What the record of launches adds.
struct GpuWork {
  std::vector<Suspect> suspects;     // The most suspect first.
  uint64_t suspect_count = 0;        // Listed or not.
  bool has_unseen_launches = false;  // Work was running that the recorder cannot see into.
  std::optional<RefusedLaunch> refused;
};

}  // namespace cuda_why
