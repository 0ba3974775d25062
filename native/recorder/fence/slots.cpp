#include "recorder/fence/slots.hpp"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "recorder/protocol.hpp"
#include "recorder/record/driver.hpp"

namespace cuda_why::recorder::fence {
namespace {

using enum SlotState;

constexpr uint64_t kFreesPerCheckpoint = 32;
constexpr uint64_t kMostUnmappedSlots = 512;
constexpr uint64_t kLargestBuffer = uint64_t{1} << 46;
// This much stays mapped on a buffer's other side. Else a fault there would be blamed on the side that is fenced.
constexpr uint64_t kFarSide = 1 << 20;

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
constinit uint64_t requests = 0;
constinit uint64_t retired_frees = 0;  // No slot is still draining from one of these.
constinit uint64_t unmapped_slots = 0;
constinit Devices devices = 0;
constinit std::array<uint32_t, kSites> frees_by_site{};
constinit thread_local bool thread_uses_cuda = false;

uint64_t round_up(uint64_t size, uint64_t step) { return (size + step - 1) / step * step; }

bool is_mapped(const FenceSlot& slot) { return slot.state != vacant && slot.state != unmapped; }

bool is_spare(const FenceSlot& slot) { return slot.state == idle || slot.state == draining; }

uint64_t overhead_of(const FenceSlot& slot) {
  if (!is_mapped(slot) || slot.state == imported || slot.state == orphaned) return 0;
  return slot.state == live ? slot.length - slot.size : slot.length;
}

// Every change of state comes here, which keeps the sums right.
void replace(FenceSlot& slot, const FenceSlot& changed) {
  context_at(slot.context).overhead -= overhead_of(slot);
  const uint64_t overhead = context_at(changed.context).overhead += overhead_of(changed);
  unmapped_slots += uint64_t{changed.state == unmapped} - uint64_t{slot.state == unmapped};
  the_fence().counts.peak_overhead = std::max(the_fence().counts.peak_overhead, overhead);
  slot = changed;
}

void set_state(FenceSlot& slot, SlotState state) {
  FenceSlot changed = slot;
  changed.state = state;
  replace(slot, changed);
}

// The one that was freed first.
FenceSlot* oldest_where(auto is_wanted) {
  FenceSlot* oldest = nullptr;
  for (FenceSlot& slot : slots()) {
    if (is_wanted(slot) && (oldest == nullptr || slot.free_at < oldest->free_at)) oldest = &slot;
  }
  return oldest;
}

void vacate(FenceSlot& slot) {
  if (is_mapped(slot)) unmap_memory(slot);
  release_addresses(slot);
  set_state(slot, vacant);
}

void unmap(FenceSlot& slot) {
  const InContext in_context(context_at(slot.context).handle);
  unmap_memory(slot);
  set_state(slot, unmapped);
  if (unmapped_slots > kMostUnmappedSlots)
    vacate(*oldest_where([](const FenceSlot& each) { return each.state == unmapped; }));
}

void retire_drained_slots() {
  const uint64_t drained = frees_that_have_drained();
  if (drained == retired_frees) return;
  retired_frees = drained;
  for (FenceSlot& slot : slots()) {
    if (slot.state != draining || slot.free_at >= drained) continue;
    slot.is_to_be_unmapped != 0 ? unmap(slot) : set_state(slot, idle);
  }
}

FenceSlot* oldest_in(const Context& context, SlotState state) {
  return oldest_where([&](const FenceSlot& each) { return each.state == state && each.context == index_of(context); });
}

// Returns whether there was a freed buffer that the GPU is now done with.
bool drain_one_more(const Context& context) {
  const FenceSlot* oldest = oldest_in(context, draining);
  if (oldest == nullptr) return false;
  set_checkpoint(the_fence().counts.frees);
  if (!wait_until_drained(oldest->free_at + 1)) return false;
  retire_drained_slots();
  return true;
}

// Returns whether it came a step nearer to giving back a freed buffer's memory.
bool shed_spare_memory(const Context& context) {
  FenceSlot* spare = oldest_in(context, idle);
  if (spare == nullptr) return drain_one_more(context);
  unmap(*spare);
  return true;
}

FenceSlot* idle_slot(const Context& context, uint64_t length) {
  return oldest_where([&](const FenceSlot& each) {
    return each.state == idle && each.length == length && each.context == index_of(context);
  });
}

FenceSlot* new_slot(const Context& context, uint64_t length) {
  FenceSlot* slot = vacant_slot();
  if (slot == nullptr) return nullptr;
  *slot = {.length = length, .page_size = context.facts.page_size, .context = index_of(context)};
  const InContext in_context(context.handle);
  return map_new_memory(*slot, context.facts, devices) ? slot : nullptr;
}

// The budget is for what the fence holds beyond the program's own buffers: their padding, and freed ones.
FenceSlot* find_room(const Context& context, uint64_t size, uint64_t length) {
  retire_drained_slots();
  while (true) {
    if (FenceSlot* reused = idle_slot(context, length)) return reused;
    const bool is_within_budget = context.overhead + (length - size) <= context.budget;
    if (FenceSlot* added = is_within_budget ? new_slot(context, length) : nullptr) return added;
    if (!shed_spare_memory(context)) return nullptr;
  }
}

std::optional<Unfenced> obstacle_to(const Context* context, uint64_t size, uint64_t number) {
  // Blackwell's copy engine for tensors may fault unless this much is mapped from a tensor's start.
  constexpr uint64_t kReachOfTensorCopies = 128 << 10;
  const FenceSettings& settings = the_fence().settings;
  if (settings.only_buffer != 0 && settings.only_buffer != number) return Unfenced::not_selected;
  if (context == nullptr || size > kLargestBuffer) return Unfenced::over_budget;
  if (context->facts.page_size == 0) return Unfenced::old_driver;
  // Between such GPUs, cudaMemcpy works only on the memory of cudaMalloc.
  if (!context->facts.is_peer_of_all) return Unfenced::no_peer;
  if (context->facts.is_blackwell_or_later && settings.is_at_start == 0 && size < kReachOfTensorCopies)
    return Unfenced::too_small;
  return std::nullopt;
}

void count(BufferCount& tally, uint64_t size) {
  ++tally.buffers;
  tally.bytes += size;
}

BufferCount& unfenced_for(Unfenced reason) { return the_fence().counts.unfenced[static_cast<size_t>(reason)]; }

void add_device(int device) {
  const Devices added = device < kMostDevices ? Devices{1} << device : 0;
  if ((devices & added) == added) return;
  devices |= added;
  for (const FenceSlot& slot : slots()) {
    if (is_mapped(slot)) grant_access(slot, added);
  }
}

// A stale pointer mostly shows the first time that its code runs.
bool is_turn_to_unmap(SiteIndex site) {
  constexpr uint32_t kAlwaysUnmapped = 4;
  const uint32_t frees = ++frees_by_site[site];
  return frees <= kAlwaysUnmapped || std::has_single_bit(frees);
}

}  // namespace

void start() {
  const char* text = secure_getenv(protocol::kFenceVariable);
  FenceSettings settings;
  constexpr const char* kFormat = "%" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64;
  if (text == nullptr || std::sscanf(text, kFormat, &settings.is_at_start, &settings.alignment, &settings.budget,
                                     &settings.only_buffer, &settings.room) != 5)
    return;
  the_record.fence = reinterpret_cast<uint64_t>(map_guarded(sizeof(Fence)));
  if (is_on()) the_fence().settings = settings;
}

// A child that was forked before CUDA started is as good as a new process.
void start_in_child() {
  lock = PTHREAD_MUTEX_INITIALIZER;
  if (!is_on() || requests == 0) return;
  the_fence().counts = {};
  the_fence().slots_used = 0;
}

bool has_served() {
  const auto has_any = [](const BufferCount& count) { return count.buffers != 0; };
  return is_on() && (has_any(the_fence().counts.fenced) || std::ranges::any_of(the_fence().counts.unfenced, has_any));
}

bool lacks_what_it_needs() {
  return unfenced_for(Unfenced::old_driver).buffers != 0 || unfenced_for(Unfenced::no_peer).buffers != 0;
}

void note_thread_uses_cuda() { thread_uses_cuda = true; }

Locked::Locked() {
  pthread_mutex_lock(&lock);
  if (thread_uses_cuda && is_any_capture_open()) exemption_.emplace();
}

Locked::~Locked() { pthread_mutex_unlock(&lock); }

uint64_t allocate(const Request& request) {
  note_thread_uses_cuda();
  const Locked locked;
  const FenceSettings& settings = the_fence().settings;
  const uint64_t number = ++requests;
  const Context* context = context_for(request.context, settings.budget);
  if (const auto obstacle = obstacle_to(context, request.size, number)) {
    count(unfenced_for(*obstacle), request.size);
    return 0;
  }

  add_device(context->facts.device);
  const uint64_t alignment = settings.alignment != 0 ? settings.alignment : request.alignment;
  const uint64_t room = round_up(settings.room, alignment);
  const uint64_t padded = round_up(request.size, alignment) + room;
  FenceSlot* slot = find_room(*context, request.size, round_up(padded + kFarSide, context->facts.page_size));
  count(slot != nullptr ? the_fence().counts.fenced : unfenced_for(Unfenced::over_budget), request.size);
  if (slot == nullptr) return 0;

  FenceSlot taken = *slot;
  taken.address = settings.is_at_start != 0 ? slot->start + room : slot->start + slot->length - padded;
  taken.size = request.size;
  taken.number = number;
  taken.alignment = static_cast<uint32_t>(alignment);
  taken.state = live;
  taken.was_made_in_capture = is_any_capture_open();
  taken.is_stream_ordered = request.is_stream_ordered;
  replace(*slot, taken);
  uint64_t& widest_gap = the_fence().counts.widest_gap;
  widest_gap = std::max(widest_gap, settings.is_at_start != 0 ? room : padded - request.size);
  return taken.address;
}

void count_unfenced(Unfenced reason, uint64_t size) {
  const Locked locked;
  count(unfenced_for(reason), size);
}

bool free_buffer(uint64_t address, SiteIndex site) {
  const Locked locked;
  const auto slot = std::ranges::find_if(
      slots(), [&](const FenceSlot& each) { return each.address == address && each.state == live; });
  if (slot == slots().end()) return false;
  const bool may_call_driver = thread_uses_cuda && !is_any_capture_open();
  FenceCounts& counts = the_fence().counts;
  slot->free_at = counts.frees++;
  slot->is_to_be_unmapped = may_call_driver && is_turn_to_unmap(site);
  set_state(*slot, slot->was_made_in_capture != 0 ? in_graph : draining);
  if (!may_call_driver) return true;
  const Context& context = context_at(slot->context);

  // The launch that uses a stale pointer may be the very next, so the pages have to go before this returns.
  if (slot->state == draining && slot->is_to_be_unmapped != 0 && wait_until_drained(counts.frees)) {
    retire_drained_slots();
    ++counts.unmapped_frees;
  }
  if (counts.frees - frees_behind_last_checkpoint() >= kFreesPerCheckpoint) set_checkpoint(counts.frees);
  while (context.overhead > context.budget && shed_spare_memory(context)) continue;
  return true;
}

void release_buffer(uint64_t address, SlotState state) {
  const Locked locked;
  for (FenceSlot& slot : slots()) {
    if (slot.state == state && slot.address == address) vacate(slot);
  }
}

std::optional<FenceSlot> slot_around(uint64_t pointer) {
  const Locked locked;
  const auto slot = std::ranges::find_if(slots(), [&](const FenceSlot& each) { return each.has_reserved(pointer); });
  return slot != slots().end() ? std::optional(*slot) : std::nullopt;
}

bool give_back_spare_memory() {
  const Locked locked;
  const auto spare_before = std::ranges::count_if(slots(), is_spare);
  if (spare_before == 0) return false;
  wait_until_drained(the_fence().counts.frees);
  retire_drained_slots();
  for (FenceSlot& slot : slots()) {
    if (slot.state == idle) unmap(slot);
  }
  return std::ranges::count_if(slots(), is_spare) < spare_before;
}

// The alternative is an error, so this waits as long as PyTorch would before it empties its own cache.
bool wait_and_give_back_spare_memory() {
  if (const Locked locked; std::ranges::none_of(slots(), is_spare)) return false;
  if (!is_any_capture_open()) wait_for_current_context();
  return give_back_spare_memory();
}

// The GPU cannot be asked how far it has got until the capture ends. So freed buffers are made ready for reuse now.
void prepare_for_capture() {
  const Locked locked;
  if (!is_any_capture_open() && wait_until_drained(the_fence().counts.frees)) retire_drained_slots();
  note_capture_begun();
}

void note_device_in_use(int device) {
  const Locked locked;
  add_device(device);
}

void forget_context(uint64_t handle) {
  const Locked locked;
  Context* context = handle != 0 ? known_context(handle) : nullptr;
  if (context == nullptr) return;
  context->handle = 0;  // It must not be made current again.
  for (FenceSlot& slot : slots()) {
    if (!is_mapped(slot) || slot.state == orphaned || slot.context != index_of(*context)) continue;
    const bool outlives_context = slot.state == live && slot.is_stream_ordered != 0;
    if (outlives_context) {
      set_state(slot, orphaned);
    } else {
      unmap(slot);
    }
  }
  *context = {};
}

std::span<FenceSlot> slots() { return {the_fence().slots.data(), the_fence().slots_used}; }

FenceSlot* vacant_slot() {
  const auto found = std::ranges::find(slots(), vacant, &FenceSlot::state);
  if (found != slots().end()) return &*found;
  Fence& fence = the_fence();
  return fence.slots_used < kFenceSlots ? &(fence.slots[fence.slots_used++] = {}) : nullptr;
}

Devices devices_in_use() { return devices; }

}  // namespace cuda_why::recorder::fence
