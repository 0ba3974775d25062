#include "recorder/fence/virtual_memory.hpp"

#include "recorder/fence/driver_types.hpp"
#include "recorder/record/driver.hpp"

namespace cuda_why::recorder::fence {
namespace {

using record::FenceSlot;

constinit DriverFunction get_attribute{"cuDeviceGetAttribute"};
constinit DriverFunction get_device_count{"cuDeviceGetCount"};
constinit DriverFunction can_access_peer{"cuDeviceCanAccessPeer"};
constinit DriverFunction get_granularity{"cuMemGetAllocationGranularity"};
constinit DriverFunction reserve_addresses{"cuMemAddressReserve"};
constinit DriverFunction free_addresses{"cuMemAddressFree"};
constinit DriverFunction create_memory{"cuMemCreate"};
constinit DriverFunction release_memory{"cuMemRelease"};
constinit DriverFunction map{"cuMemMap"};
constinit DriverFunction unmap{"cuMemUnmap"};
constinit DriverFunction set_access{"cuMemSetAccess"};
constinit DriverFunction export_memory{"cuMemExportToShareableHandle"};
constinit DriverFunction import_memory{"cuMemImportFromShareableHandle"};
constinit DriverFunction event_create{"cuEventCreate"};
constinit DriverFunction event_query{"cuEventQuery"};
constinit DriverFunction context_record_event{"cuCtxRecordEvent"};  // From driver 555 on.
constinit DriverFunction push_context{"cuCtxPushCurrent_v2"};
constinit DriverFunction pop_context{"cuCtxPopCurrent_v2"};
constinit DriverFunction retain_primary{"cuDevicePrimaryCtxRetain"};
constinit DriverFunction get_streams_context{"cuStreamGetCtx"};
constinit DriverFunction get_pool{"cuDeviceGetMemPool"};
constinit DriverFunction get_default_pool{"cuDeviceGetDefaultMemPool"};
constinit DriverFunction exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};

constexpr std::array kFunctions{&get_attribute,
                                &get_device_count,
                                &can_access_peer,
                                &get_granularity,
                                &reserve_addresses,
                                &free_addresses,
                                &create_memory,
                                &release_memory,
                                &map,
                                &unmap,
                                &set_access,
                                &export_memory,
                                &import_memory,
                                &event_create,
                                &event_query,
                                &context_record_event,
                                &push_context,
                                &pop_context,
                                &retain_primary,
                                &get_streams_context,
                                &get_pool,
                                &get_default_pool,
                                &exchange_capture_mode};

constexpr uint64_t kNoFlags = 0;

int attribute_of(int device, int attribute) {
  int value = 0;
  return ask(get_attribute, &value, attribute, device) ? value : 0;
}

bool is_peer_of_all(int device) {
  int count = 0;
  ask(get_device_count, &count);
  for (int other = 0; other < count; ++other) {
    int can_access = 0;
    if (other != device && (!ask(can_access_peer, &can_access, other, device) || can_access == 0)) return false;
  }
  return count <= kMostDevices;
}

// Like cudaMalloc's memory, it can be shared with another process and with a network card.
AllocationProperties properties_for(const DeviceFacts& facts) {
  return {.handle_types = facts.can_share ? kDescriptorHandle : 0,
          .location = {.device = facts.device},
          .is_rdma_capable = facts.has_rdma};
}

uint64_t reserved_length(const FenceSlot& slot) { return slot.length + 2 * uint64_t{slot.page_size}; }

// Maps the slot's memory between two pages that stay unmapped. If that fails, the memory is released.
bool place(FenceSlot& slot, Devices users) {
  uint64_t reserved = 0;
  if (!ask(reserve_addresses, &reserved, reserved_length(slot), uint64_t{slot.page_size}, uint64_t{0}, kNoFlags)) {
    ask(release_memory, slot.memory);
    return false;
  }
  slot.start = reserved + slot.page_size;
  if (ask(map, slot.start, slot.length, uint64_t{0}, slot.memory, kNoFlags) && grant_access(slot, users)) return true;
  unmap_memory(slot);
  release_addresses(slot);
  return false;
}

}  // namespace

std::span<DriverFunction* const> driver_functions() { return kFunctions; }

DeviceFacts ask_about_device(int device) {
  constexpr int kBlackwell = 10;
  DeviceFacts facts{.device = device};
  if (context_record_event.address == 0 || attribute_of(device, kSupportsVirtualMemory) == 0) return facts;
  facts.can_share = attribute_of(device, kSupportsDescriptors) != 0;
  facts.has_rdma = attribute_of(device, kSupportsRdma) != 0;
  facts.is_blackwell_or_later = attribute_of(device, kComputeCapabilityMajor) >= kBlackwell;
  facts.is_peer_of_all = is_peer_of_all(device);
  const AllocationProperties properties = properties_for(facts);
  uint64_t page_size = 0;
  if (ask(get_granularity, &page_size, &properties, kMinimumGranularity))
    facts.page_size = static_cast<uint32_t>(page_size);
  return facts;
}

bool map_new_memory(FenceSlot& slot, const DeviceFacts& facts, Devices users) {
  const AllocationProperties properties = properties_for(facts);
  return ask(create_memory, &slot.memory, slot.length, &properties, kNoFlags) && place(slot, users);
}

bool map_shared_memory(FenceSlot& slot, int descriptor, Devices users) {
  return ask(import_memory, &slot.memory, static_cast<uint64_t>(descriptor), kDescriptorHandle) && place(slot, users);
}

bool grant_access(const FenceSlot& slot, Devices users) {
  std::array<Access, kMostDevices> accesses;
  size_t count = 0;
  for (int device = 0; device < kMostDevices; ++device) {
    if ((users >> device & 1) != 0) accesses[count++] = {.location = {.device = device}};
  }
  return ask(set_access, slot.start, slot.length, accesses.data(), count);
}

std::optional<int> export_descriptor(const FenceSlot& slot) {
  int descriptor = -1;
  if (!ask(export_memory, &descriptor, slot.memory, kDescriptorHandle, kNoFlags)) return std::nullopt;
  return descriptor;
}

void unmap_memory(const FenceSlot& slot) {
  ask(unmap, slot.start, slot.length);
  ask(release_memory, slot.memory);
}

void release_addresses(const FenceSlot& slot) {
  ask(free_addresses, slot.start - slot.page_size, reserved_length(slot));
}

uint64_t create_event() {
  uint64_t event = 0;
  return ask(event_create, &event, kEventWithoutTiming) ? event : 0;
}

bool record_all_work_of(uint64_t context, uint64_t event) { return ask(context_record_event, context, event); }

Progress progress_of(uint64_t event) {
  const int status = event_query.status(event);
  if (status == 0) return Progress::finished;
  return status == kNotReady ? Progress::running : Progress::failed;
}

uint64_t retain_primary_context(int device) {
  uint64_t context = 0;
  return ask(retain_primary, &context, device) ? context : 0;
}

bool allocates_from_current_default_pool(uint64_t stream) {
  uint64_t context = 0;
  uint64_t pool = 0;
  uint64_t default_pool = 0;
  if (!ask(get_streams_context, stream, &context) || context != current_context()) return false;
  const int device = current_device();
  return ask(get_pool, &pool, device) && ask(get_default_pool, &default_pool, device) && pool == default_pool;
}

InContext::InContext(uint64_t context)
    : was_pushed_(context != 0 && current_context() != context && ask(push_context, context)) {}

InContext::~InContext() {
  uint64_t popped = 0;
  if (was_pushed_) ask(pop_context, &popped);
}

ExemptFromCapture::ExemptFromCapture() : mode_(kRelaxedCapture) { ask(exchange_capture_mode, &mode_); }

ExemptFromCapture::~ExemptFromCapture() { ask(exchange_capture_mode, &mode_); }

}  // namespace cuda_why::recorder::fence
