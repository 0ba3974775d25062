// The driver's calls that the fence is built of. Those that return a bool say whether they succeeded.
#pragma once

#include <optional>
#include <span>

#include "recorder/fence_layout.hpp"
#include "recorder/record/driver_function.hpp"

namespace cuda_why::recorder::fence {

std::span<DriverFunction* const> driver_functions();

using Devices = uint64_t;  // A bit for each.
constexpr int kMostDevices = 64;

struct DeviceFacts {
  int device = 0;
  uint32_t page_size = 0;  // 0 if the driver or the GPU lacks what the fence needs.
  bool can_share = false;
  bool has_rdma = false;
  bool is_blackwell_or_later = false;
  bool is_peer_of_all = false;  // Every other GPU that the process can see may use its memory.
};

DeviceFacts ask_about_device(int device);

// These use a slot's `start`, `length`, `page_size` and `memory`. A failure leaves nothing behind.
bool map_new_memory(record::FenceSlot& slot, const DeviceFacts& facts, Devices users);
bool map_shared_memory(record::FenceSlot& slot, int descriptor, Devices users);
bool grant_access(const record::FenceSlot& slot, Devices users);
std::optional<int> export_descriptor(const record::FenceSlot& slot);
void unmap_memory(const record::FenceSlot& slot);
void release_addresses(const record::FenceSlot& slot);

enum class Progress { finished, running, failed };

uint64_t create_event();                                    // Or 0.
bool record_all_work_of(uint64_t context, uint64_t event);  // It would ruin a capture that is open.
Progress progress_of(uint64_t event);
uint64_t retain_primary_context(int device);
// Else the stream is of another context, or the program has given its GPU a pool of its own.
bool allocates_from_current_default_pool(uint64_t stream);

// Makes a context current for a while. A garbage collector's thread may have none.
class InContext {
 public:
  explicit InContext(uint64_t context);
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

 private:
  bool was_pushed_;
};

// While a graph is captured the driver refuses many calls, on any thread, and ends the capture. This exempts a thread.
class ExemptFromCapture {
 public:
  ExemptFromCapture();
  ExemptFromCapture(const ExemptFromCapture&) = delete;
  ExemptFromCapture& operator=(const ExemptFromCapture&) = delete;
  ~ExemptFromCapture();

 private:
  int mode_;
};

}  // namespace cuda_why::recorder::fence
