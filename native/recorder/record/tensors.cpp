#include "recorder/record/tensors.hpp"

#include <algorithm>
#include <utility>

#include "recorder/crash/call_in.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/work.hpp"

namespace cuda_why::recorder {
namespace {

constinit uint32_t passes = 0;
constinit std::atomic<bool> has_launched_in_pass = false;
constinit thread_local uint16_t last_loop_position = 0;

// A block and its first tensor have one address.
uint64_t key_of(Pool pool, uint64_t owner) { return owner << 2 | static_cast<uint64_t>(pool); }

struct TensorSlot {
  uint64_t* key = nullptr;  // Null if there is none.
  Tensor* tensor = nullptr;
};

// Most jobs' tensors fit in the first few buckets, whose pages then stay in the processor's caches. The others are used
// only when a tensor's bucket among those is full.
constexpr size_t kFirstBuckets = 256;
constinit bool has_overflowed = false;

TensorBucket& first_bucket_for(Tensors& tensors, uint64_t key) {
  return tensors.live[(spread(key) >> 40) % kFirstBuckets];
}

TensorBucket& overflow_bucket_for(Tensors& tensors, uint64_t key) {
  return tensors.live[kFirstBuckets + (spread(key) >> 40) % (kTensorBuckets - kFirstBuckets)];
}

TensorSlot slot_in(TensorBucket& bucket, uint64_t key) {
  const auto found = std::ranges::find(bucket.keys, key);
  if (found == bucket.keys.end()) return {};
  return {.key = &*found, .tensor = &bucket.tensors[found - bucket.keys.begin()]};
}

TensorSlot slot_of(Tensors& tensors, uint64_t key) {
  const TensorSlot slot = slot_in(first_bucket_for(tensors, key), key);
  return slot.key == nullptr && has_overflowed ? slot_in(overflow_bucket_for(tensors, key), key) : slot;
}

TensorSlot free_slot_for(Tensors& tensors, uint64_t key) {
  const TensorSlot slot = slot_in(first_bucket_for(tensors, key), 0);
  if (slot.key != nullptr) return slot;
  has_overflowed = true;
  return slot_in(overflow_bucket_for(tensors, key), 0);
}

// One call of a model keeps a tensor for each layer, and a leak keeps one for each step. So a new pass starts only when
// the code outside the model has moved on, and the GPU has had work since the last.
uint32_t pass_at(const Place& place, Pool pool) {
  if (place.is_in_backward_pass) return passes;
  const bool has_python = place.loop_position != 0;
  const bool has_moved = has_python && std::exchange(last_loop_position, place.loop_position) != place.loop_position;
  const bool is_programs_own_call = place.is_own_statement || (pool == Pool::driver && !has_python);
  if ((has_moved || is_programs_own_call) && has_launched_in_pass.load(std::memory_order_relaxed)) {
    has_launched_in_pass.store(false, std::memory_order_relaxed);
    ++passes;
  }
  return passes;
}

// The usual size is found by Boyer and Moore's vote.
void count_allocation(Site& site, uint64_t size) {
  ++site.allocations;
  if (size > site.largest_size) {
    site.largest_size = size;
    ++site.times_grown;
  }
  if (site.votes == 0) site.usual_size = size;
  site.votes = size == site.usual_size ? site.votes + 1 : site.votes - 1;
}

Place place_for(WorkTables& tables, Pool pool, uint16_t function) {
  return place_here(tables, function, pool == Pool::driver ? NativeStack::wanted : NativeStack::only_without_python);
}

Tensor tensor_here(const TensorRequest& request, uint64_t address, const Place& place) {
  return {.address = address,
          .size = request.size,
          .time = next_moment(),
          .pass = pass_at(place, request.pool),
          .site = place.site,
          .pool = request.pool,
          .device = static_cast<int8_t>(request.device)};
}

void add_tensor(const TensorRequest& request, uint64_t address, uint64_t owner, uint16_t function) {
  WorkTables* tables = work_tables();
  if (tables == nullptr) return;
  const uint64_t key = key_of(request.pool, owner);
  __builtin_prefetch(&first_bucket_for(tables->tensors, key));  // The walk of the stack hides the wait.
  const Place place = place_for(*tables, request.pool, function);

  const Lock lock(work_lock);
  if (!lock) return;
  count_allocation(tables->sites[place.site], request.size);
  TensorSlot slot = slot_of(tables->tensors, key);  // It is there already if its free was not seen.
  if (slot.key == nullptr) slot = free_slot_for(tables->tensors, key);
  if (slot.key == nullptr) {
    ++tables->tensors.untracked;
    return;
  }
  *slot.key = key;
  *slot.tensor = tensor_here(request, address, place);
}

// Returns its size, or 0 if it was not known.
uint64_t remove_tensor(Pool pool, uint64_t owner, uint16_t function) {
  WorkTables* tables = work_tables();
  if (tables == nullptr) return 0;
  const uint64_t key = key_of(pool, owner);
  __builtin_prefetch(&first_bucket_for(tables->tensors, key));
  const Place place = place_for(*tables, pool, function);

  const Lock lock(work_lock);
  const TensorSlot slot = lock ? slot_of(tables->tensors, key) : TensorSlot{};
  if (slot.key == nullptr) return 0;
  next_of(tables->tensors.freed) = {.tensor = *slot.tensor, .time = next_moment(), .site = place.site};
  *slot.key = 0;
  return slot.tensor->size;
}

void add_refusal(const TensorRequest& request, uint64_t reserved, uint16_t function) {
  WorkTables* tables = work_tables();
  if (tables == nullptr) return;
  const Place place = place_for(*tables, request.pool, function);
  const GpuMemory gpu = current_device() == request.device ? ask_about_gpu_memory() : GpuMemory{};
  if (const Lock lock(work_lock); lock)
    tables->tensors.refusal = {tensor_here(request, 0, place), reserved, gpu.free, gpu.capacity};
}

}  // namespace

void note_tensor(const TensorRequest& request, uint64_t address, uint64_t owner) {
  if (the_record.fault_time != 0) report_work_after_fault();
  add_tensor(request, address, owner, kNoFunction);
}

void note_freed_tensor(Pool pool, uint64_t owner) { remove_tensor(pool, owner, kNoFunction); }

void note_refused_tensor(const TensorRequest& request, uint64_t reserved) {
  add_refusal(request, reserved, kNoFunction);
}

void note_block(uint64_t address, uint64_t size, uint16_t function) {
  add_tensor({.pool = Pool::driver, .device = current_device(), .size = size}, address, address, function);
}

void note_freed_block(uint64_t address, uint16_t function) { remove_tensor(Pool::driver, address, function); }

// One call may unmap several mappings that lie end to end.
void note_unmapped_blocks(uint64_t address, uint64_t size, uint16_t function) {
  for (const uint64_t end = address + size; address < end;) {
    const uint64_t unmapped = remove_tensor(Pool::driver, address, function);
    if (unmapped == 0) return;
    address += unmapped;
  }
}

void note_refused_block(uint64_t size, uint16_t function) {
  add_refusal({.pool = Pool::driver, .device = current_device(), .size = size}, 0, function);
}

void note_launch_in_pass() { has_launched_in_pass.store(true, std::memory_order_relaxed); }

// Another GPU's tensors go too: it is better to know less than to count what has gone.
void forget_tensors() {
  if (the_record.work == 0) return;
  const Lock lock(work_lock);
  if (!lock) return;
  for (TensorBucket& bucket : work_tables()->tensors.live) {
    // A page that was never written takes no memory.
    if (std::ranges::any_of(bucket.keys, [](uint64_t key) { return key != 0; })) bucket.keys = {};
  }
}

}  // namespace cuda_why::recorder
