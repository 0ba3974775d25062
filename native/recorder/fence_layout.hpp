// What `run --fence` asks of the recorder, and the fence's part of the record. fence/slots.hpp says how a fence works.
#pragma once

#include "recorder/layout.hpp"

namespace cuda_why::record {

// They reach the recorder as five numbers in this order, in protocol::kFenceVariable.
struct FenceSettings {
  uint64_t is_at_start = 0;  // Buffers begin at unmapped memory, and do not end there.
  uint64_t alignment = 0;    // 0 for what each kind of buffer is promised.
  uint64_t budget = 0;       // In bytes, for each GPU. 0 for a tenth of its memory.
  uint64_t only_buffer = 0;  // These two are for `try`: the number of the one buffer to fence,
  uint64_t room = 0;         // and how many more bytes to leave between it and the fence.
};

enum class SlotState : uint8_t {
  vacant,
  live,
  draining,  // Its buffer was freed, but work that was queued before may still use it.
  idle,      // It is still mapped, and waits for its next buffer.
  unmapped,  // Its addresses are kept from reuse, so that a stale pointer faults.
  in_graph,  // Its buffer was made during a capture and freed, and the graph may still use it.
  imported,  // From another process.
  orphaned,  // Its buffer is from cudaMallocAsync, and has outlived its context, as those do.
};

// Some mapped pages between two unmapped ones, and the one buffer that they hold or last held.
struct FenceSlot {
  uint64_t start;  // These two are of the mapped pages.
  uint64_t length;
  uint64_t address;
  uint64_t size;
  uint64_t number;   // Requests are counted from 1, fenced or not. So a program that repeats itself repeats these.
  uint64_t memory;   // The driver's handle.
  uint64_t free_at;  // How many buffers had been freed before it.
  uint32_t page_size;
  uint32_t alignment;
  SlotState state;
  uint8_t context;  // An index into the fence's own list.
  uint8_t was_made_in_capture;
  uint8_t is_to_be_unmapped;
  uint8_t is_stream_ordered;  // From cudaMallocAsync.

  bool has_reserved(uint64_t pointer) const {
    return state != SlotState::vacant && pointer - (start - page_size) < length + 2 * uint64_t{page_size};
  }
};

// Why a buffer was served as usual.
enum class Unfenced : uint8_t {
  library,       // cuBLAS, NCCL and the like allocated it for themselves.
  workspace,     // PyTorch's operators allocated it directly.
  pool,          // It is a graph's, or from a pool that the program chose.
  other_kind,    // Managed, pitched, or mapped by the program itself.
  over_budget,   // Or the GPU had no room.
  old_driver,    // Or a GPU that cannot map memory.
  no_peer,       // The GPUs cannot reach one another's memory.
  too_small,     // For Blackwell.
  not_selected,  // By `try`.
};

constexpr size_t kUnfencedReasons = static_cast<size_t>(Unfenced::not_selected) + 1;

struct BufferCount {
  uint64_t buffers;
  uint64_t bytes;
};

struct FenceCounts {
  BufferCount fenced;
  std::array<BufferCount, kUnfencedReasons> unfenced;
  uint64_t widest_gap;  // Between a buffer and its fence.
  uint64_t frees;
  uint64_t unmapped_frees;
  uint64_t peak_overhead;        // The most memory that was mapped and in no live buffer.
  uint64_t has_unknown_pytorch;  // Its allocator's blocks were fenced, and not its tensors.
};

constexpr size_t kFenceSlots = 16'384;

struct Fence {
  FenceSettings settings;
  FenceCounts counts;
  uint64_t slots_used;  // All from here on are vacant.
  std::array<FenceSlot, kFenceSlots> slots;
};

}  // namespace cuda_why::record
