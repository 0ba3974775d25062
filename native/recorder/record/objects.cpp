#include "recorder/record/objects.hpp"

#include <utility>

namespace cuda_why::recorder {
namespace {

constexpr size_t kNowhere = kWays;
constexpr uint64_t kLastBuiltInStream = 2;  // cudaStreamLegacy is 1, and cudaStreamPerThread 2.

constinit std::array<std::atomic<bool>, kBuckets> locks{};
constinit std::atomic<uint64_t> last_serial = 0;
constinit std::atomic<bool> has_any_descriptor = false;

Objects& table() { return at<Objects>(the_record.objects); }

// cuMemFree and the copies take all three kinds of memory, and the tables give them as `device_memory`.
bool is_same_kind(Kind recorded, Kind wanted) {
  if (recorded == wanted) return true;
  return wanted == Kind::device_memory && (recorded == Kind::managed_memory || recorded == Kind::host_memory);
}

// The place of the newest object at an address, or kNowhere.
size_t latest(const Bucket& bucket, Kind kind, uint64_t address) {
  size_t found = kNowhere;
  for (size_t way = 0; way < kWays; ++way) {
    if (bucket.addresses[way] != address || !is_same_kind(bucket.objects[way].kind, kind)) continue;
    if (found == kNowhere || bucket.objects[way].serial > bucket.objects[found].serial) found = way;
  }
  return found;
}

// Calls `change` with the latest object at an address and its lifetime, under the lock. Returns what that does, or
// false.
bool with_latest(Kind kind, uint64_t address, auto change) {
  const size_t index = bucket_of(address);
  const Lock lock(locks[index]);
  const size_t way = lock ? latest(table().buckets[index], kind, address) : kNowhere;
  return way != kNowhere && change(table().buckets[index].objects[way], table().lifetimes[index][way]);
}

// What is lost when a place in a bucket is taken for a new object. The least goes first, and among equals the oldest.
constexpr int kSuperseded = 0;
constexpr int kEmpty = 1;
constexpr int kHistory = 2;  // A dead object, or a callback, whose end is never seen.
constexpr int kLiveObject = 3;

bool is_superseded(const Bucket& bucket, size_t way, const NewObject& added, size_t latest_way) {
  const Object& object = bucket.objects[way];
  if (bucket.addresses[way] != added.address || !is_same_kind(object.kind, added.kind)) return false;
  if (added.kind == Kind::callback) return object.size == added.size;  // The same function with the same data.
  const bool was_destroyed_unseen = object.state == State::live;
  return way != latest_way || was_destroyed_unseen;
}

size_t room_for(const Bucket& bucket, const NewObject& added) {
  const size_t latest_way = latest(bucket, added.kind, added.address);
  const auto loss_at = [&](size_t way) {
    const Object& object = bucket.objects[way];
    if (is_superseded(bucket, way, added, latest_way)) return kSuperseded;
    if (object.state == State::empty) return kEmpty;
    return object.state == State::dead || object.kind == Kind::callback ? kHistory : kLiveObject;
  };
  const auto worth_of = [&](size_t way) { return std::pair(loss_at(way), bucket.objects[way].serial); };
  size_t cheapest = 0;
  for (size_t way = 1; way < kWays; ++way) {
    if (worth_of(way) < worth_of(cheapest)) cheapest = way;
  }
  if (loss_at(cheapest) == kLiveObject) ++the_record.forgotten;
  return cheapest;
}

void end_dying(uint64_t address, uint64_t serial, State outcome) {
  const Lock lock(locks[bucket_of(address)]);
  if (!lock) return;
  for (Object& object : table().buckets[bucket_of(address)].objects) {
    if (object.serial != serial) continue;
    object.state = outcome;
    object.owners = outcome == State::live ? 1 : 0;
  }
}

// Dropping only the later of two lives would leave the earlier to speak for the address.
void drop(Bucket& bucket, Kind kind, uint64_t address, uint64_t up_to_serial) {
  for (size_t way = 0; way < kWays; ++way) {
    const Object& object = bucket.objects[way];
    if (bucket.addresses[way] != address || object.kind != kind || object.serial > up_to_serial) continue;
    bucket.addresses[way] = 0;
    bucket.objects[way] = {};
  }
}

}  // namespace

bool prepare_objects() {
  if (the_record.objects != 0) return true;
  void* memory = map_guarded(sizeof(Objects));
  if (memory == nullptr) return false;
  the_record.objects = reinterpret_cast<uint64_t>(memory);
  return true;
}

void unlock_objects() {
  for (std::atomic<bool>& lock : locks) lock.store(false, std::memory_order_relaxed);
}

void add_object(const NewObject& added, const Event& event) {
  if (is_descriptor(added.kind)) has_any_descriptor = true;
  if (added.address == 0) return;
  // One function may be queued with many data, which would fill a single bucket.
  const size_t index = bucket_of(added.kind == Kind::callback ? added.address ^ added.size : added.address);
  const Lock lock(locks[index]);
  if (!lock) return;
  Bucket& bucket = table().buckets[index];
  const size_t way = room_for(bucket, added);
  const Object& old = bucket.objects[way];
  const bool evicts_other_address = old.state != State::empty && bucket.addresses[way] != added.address;
  if (evicts_other_address && old.kind != Kind::callback) drop(bucket, old.kind, bucket.addresses[way], old.serial);
  table().lifetimes[index][way].created = event;
  bucket.objects[way] = {.serial = ++last_serial,
                         .size = added.size,
                         .context = added.context,
                         .owners = 1,
                         .kind = added.kind,
                         .state = State::live};
  bucket.addresses[way] = added.address;
}

bool add_owner(Kind kind, uint64_t address) {
  return with_latest(kind, address, [](Object& object, Lifetime& /*lifetime*/) {
    if (object.state != State::live) return false;
    ++object.owners;
    return true;
  });
}

void forget_object(Kind kind, uint64_t address) {
  // PyTorch makes thousands of descriptors a second, and most jobs make none of their own.
  const bool cannot_be_there = is_descriptor(kind) && !has_any_descriptor.load(std::memory_order_relaxed);
  if (cannot_be_there || !may_be_dead(kind, address)) return;
  if (const Lock lock(locks[bucket_of(address)]); lock)
    drop(table().buckets[bucket_of(address)], kind, address, UINT64_MAX);
}

uint64_t begin_destruction(Kind kind, uint64_t address, const Event& event) {
  uint64_t serial = 0;
  with_latest(kind, address, [&](Object& object, Lifetime& lifetime) {
    if (object.state != State::live) return false;
    --object.owners;
    if (object.owners > 0) return false;
    lifetime.destroyed = event;
    object.state = State::dying;
    serial = object.serial;
    return true;
  });
  return serial;
}

void finish_destruction(uint64_t address, uint64_t serial) { end_dying(address, serial, State::dead); }

void cancel_destruction(uint64_t address, uint64_t serial) { end_dying(address, serial, State::live); }

// One call may unmap several mappings that lie end to end.
void destroy_range(uint64_t address, uint64_t size, const Event& event) {
  for (const uint64_t end = address + size; address < end;) {
    const auto destroy = [&](Object& object, Lifetime& lifetime) {
      if (object.state != State::live || object.size == 0) return false;
      lifetime.destroyed = event;
      object.state = State::dead;
      address += object.size;
      return true;
    };
    if (!with_latest(Kind::device_memory, address, destroy)) return;
  }
}

void doubt(Kind kind) { __atomic_fetch_or(&the_record.doubted_kinds, bit_of(kind), __ATOMIC_RELAXED); }

uint64_t newest_serial() { return last_serial; }

void destroy_objects_of(uint64_t context, uint64_t up_to_serial, const Event& event) {
  if (context == 0) return;
  for (size_t index = 0; index < kBuckets; ++index) {
    const Lock lock(locks[index]);
    if (!lock) continue;
    for (size_t way = 0; way < kWays; ++way) {
      Object& object = table().buckets[index].objects[way];
      if (object.context != context || object.serial > up_to_serial || object.state != State::live) continue;
      table().lifetimes[index][way].destroyed = event;
      object.died_with_context = true;
      object.state = State::dead;
    }
  }
}

bool lives_in_context(uint64_t address, uint64_t context) {
  if (address == 0 || context == 0) return false;
  const Bucket& bucket = table().buckets[bucket_of(address)];
  for (size_t way = 0; way < kWays; ++way) {
    const bool is_there = bucket.addresses[way] == address && bucket.objects[way].state == State::live;
    if (is_there && bucket.objects[way].context == context) return true;
  }
  return false;
}

bool may_be_dead(Kind kind, uint64_t address) {
  const bool is_built_in = address <= kLastBuiltInStream && !is_integer_handle(kind);
  if (address == 0 || is_built_in) return false;
  const Bucket& bucket = table().buckets[bucket_of(address)];
  const size_t way = latest(bucket, kind, address);
  return way != kNowhere && bucket.objects[way].state != State::live;
}

bool describe_dead(BadCall& misuse) {
  const bool may_have_missed_creation = the_record.lost != 0 || (the_record.doubted_kinds & bit_of(misuse.kind)) != 0;
  if (may_have_missed_creation) return false;
  return with_latest(misuse.kind, misuse.address, [&](const Object& object, const Lifetime& lifetime) {
    misuse.kind = object.kind;
    misuse.died_with_context = object.died_with_context;
    misuse.lifetime = lifetime;
    // A destroying call may itself use what it destroys. On another thread, the same is a race with it.
    const bool races_with_destruction = object.state == State::dying && lifetime.destroyed.thread != thread_id();
    return object.state == State::dead || races_with_destruction;
  });
}

}  // namespace cuda_why::recorder
