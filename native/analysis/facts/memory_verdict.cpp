#include "analysis/facts/memory_verdict.hpp"

#include <functional>

#include "analysis/facts/blame.hpp"
#include "analysis/facts/memory_shortage.hpp"

namespace cuda_why {
namespace {

constexpr double kLongestWayOut = 60;  // Seconds from the refusal to the ending that it causes.

// A healthy step holds one pass's activations, and perhaps the result of the pass before.
constexpr uint64_t kPassesOfModelLeak = 3;
constexpr uint64_t kPassesOfOtherLeak = 6;
constexpr uint64_t kRequestsToKnowUsual = 3;
constexpr uint64_t kRequestsToShowGrowth = 8;

// What a cause must account for, as a divisor of the limit. Less is always lost somewhere, and is not why a job fails.
constexpr uint64_t kTenth = 10;
constexpr uint64_t kTwentieth = 20;

uint64_t less_by(uint64_t amount, uint64_t part) { return amount - std::min(amount, part); }

uint64_t sum_over(std::span<const TensorPlace* const> places, auto amount_of) {
  uint64_t sum = 0;
  for (const TensorPlace* place : places) sum += std::invoke(amount_of, *place);
  return sum;
}

uint64_t with_unused_part(const TensorPlace& place) { return place.bytes + place.pinned_bytes; }

// Caches and graphs are made in loops too, and are meant to stay.
bool is_setting_up(const Scene& scene, const MemoryShortage& shortage) {
  const auto builds_something = [](const ViewFrame& it) { return it.name == "__init__" && package_of(it) != "torch"; };
  return shortage.stage == WorkStage::capturing_graphs || std::ranges::any_of(scene.frames(), builds_something);
}

bool piles_up(const TensorPlace& place) {
  const bool loops_over_layers = place.loop && is_one_of(place.loop->function, {"forward", "__call__", "__init__"});
  const uint64_t needed = place.is_in_model || place.are_weights ? kPassesOfModelLeak : kPassesOfOtherLeak;
  return place.passes >= needed && place.is_still_growing && !loops_over_layers && !place.made.is_in_backward_pass;
}

class MemoryJudge {
 public:
  MemoryJudge(const Scene& scene, const MemoryShortage& shortage, uint64_t request)
      : scene_(scene), refusal_(*scene.snapshot.memory_refusal), shortage_(shortage) {
    const MemoryAmounts& amounts = shortage.amounts;
    const uint64_t capacity = refusal_.capacity.value_or(amounts.capacity.value_or(0));
    room_ = refusal_.free.value_or(amounts.free.value_or(0));
    best_ = {.request = request, .limit = capacity != 0 ? capacity : refusal_.in_blocks};
    const uint64_t left_under_cap = less_by(amounts.limit.value_or(0), reserved());
    const bool is_room_known = refusal_.free || amounts.free;
    if (amounts.limit && (!is_room_known || left_under_cap < room_)) {
      best_.limit = *amounts.limit;
      best_.is_capped = true;
      room_ = left_under_cap;
    }
  }

  // The cause that accounts for the most. A step whose every tensor is larger than usual comes before "does not fit".
  MemoryVerdict judge() {
    consider_leak();
    consider_fragmentation();
    if (!best_.is_capped) consider_others();
    consider_request();
    return best_;
  }

 private:
  uint64_t reserved() const { return refusal_.reserved.value_or(refusal_.in_blocks); }

  std::vector<const TensorPlace*> places_where(auto is_wanted, auto amount_of) const {
    std::vector<const TensorPlace*> places;
    for (const TensorPlace& place : refusal_.places) {
      if (is_wanted(place)) places.push_back(&place);
    }
    std::ranges::stable_sort(places, std::greater{},
                             [&](const TensorPlace* it) { return std::invoke(amount_of, *it); });
    return places;
  }

  void consider(MemoryCause cause, uint64_t bytes, std::vector<const TensorPlace*> places = {}) {
    if (bytes <= best_.bytes) return;
    best_.cause = cause;
    best_.bytes = bytes;
    best_.places = std::move(places);
  }

  bool would_make_room(uint64_t bytes, uint64_t share) const {
    return bytes >= best_.limit / share && bytes + room_ >= best_.request;
  }

  void consider_leak() {
    if (is_setting_up(scene_, shortage_)) return;
    // A model's weights are loaded before it is run. If loading and running take turns, each turn loads another model.
    const bool loads_weights = shortage_.stage == WorkStage::loading_weights;
    const auto is_leak = [&](const TensorPlace& it) {
      const bool is_of_one_model = (loads_weights || it.are_weights) && !it.spans_model_calls;
      return piles_up(it) && !is_of_one_model;
    };
    const auto piles = places_where(is_leak, &TensorPlace::bytes);
    const uint64_t bytes = sum_over(piles, &TensorPlace::bytes);
    if (would_make_room(bytes, kTwentieth)) consider(MemoryCause::leak, bytes, piles);
  }

  void consider_fragmentation() {
    if (refusal_.pool == Pool::driver) return;
    const auto pins = [&](const TensorPlace& it) { return it.pool == refusal_.pool && it.pinned_bytes > 0; };
    const auto places = places_where(pins, &TensorPlace::pinned_bytes);
    const uint64_t bytes = sum_over(places, &TensorPlace::pinned_bytes);
    if (would_make_room(bytes, kTenth)) consider(MemoryCause::fragmentation, bytes, places);
  }

  void consider_others() {
    const Snapshot& snapshot = scene_.snapshot;
    std::map<std::string, std::vector<const TensorPlace*>> by_owner;
    for (const TensorPlace& place : refusal_.places)
      by_owner[owner_of(snapshot, place.pool, place.made)].push_back(&place);
    by_owner.erase(owner_of(snapshot, refusal_.pool, refusal_.call));
    for (const auto& [owner, places] : by_owner) {
      const uint64_t bytes = sum_over(places, with_unused_part);
      // It is only the larger of two pools that is in the other's way.
      const bool holds_most = bytes > refusal_.in_blocks / 2;
      if (!owner.empty() && holds_most && would_make_room(bytes, kTenth))
        consider(MemoryCause::other_pool, bytes, places);
    }

    // A context, its kernels and its threads' stacks are in no block.
    constexpr uint64_t kUnrecorded = uint64_t{2} << 30;
    const uint64_t own = shortage_.amounts.in_process.value_or(std::max(refusal_.in_blocks, reserved()) + kUnrecorded);
    const uint64_t others = refusal_.capacity ? less_by(less_by(*refusal_.capacity, room_), own) : 0;
    if (would_make_room(others, kTenth)) consider(MemoryCause::other_process, others);
  }

  void consider_request() {
    const EarlierRequests& earlier = refusal_.earlier;
    const uint64_t request = best_.request;
    const bool is_large = request >= best_.limit / kTwentieth;
    const bool always_grew = earlier.count >= kRequestsToShowGrowth && earlier.times_grown >= earlier.count / 2;
    const bool is_unusual = earlier.count >= kRequestsToKnowUsual && request / 2 >= earlier.largest_size;
    if (is_unusual && (is_large || best_.cause == MemoryCause::does_not_fit)) {
      consider(MemoryCause::unusual_request, request);
    } else if (always_grew && is_large && request >= earlier.largest_size) {
      // It leaves behind it blocks that are too small for the next, so it is the cause of that fragmentation too.
      if (best_.cause == MemoryCause::fragmentation) best_.bytes = 0;
      consider(MemoryCause::growing_request, request);
    }
  }

  const Scene& scene_;
  const MemoryRefusal& refusal_;
  const MemoryShortage& shortage_;
  uint64_t room_ = 0;  // That was left, on the GPU or under the cap.
  MemoryVerdict best_;
};

}  // namespace

std::optional<MemoryVerdict> judge_memory(const Scene& scene) {
  const Snapshot& snapshot = scene.snapshot;
  const bool ran_out = scene.error({ErrorKind::device_memory, ErrorKind::some_memory}) != nullptr;
  if (!ran_out || !snapshot.memory_refusal || !snapshot.recording) return std::nullopt;
  const MemoryRefusal& refusal = *snapshot.memory_refusal;
  if (snapshot.recording->crash_time > refusal.call.time + kLongestWayOut) return std::nullopt;

  // JAX and others ask the driver for less after a refusal, and later run out within their own pool.
  const MemoryShortage shortage = memory_shortage_of(scene);
  const std::optional<uint64_t> said = shortage.amounts.requested;
  const uint64_t request = refusal.size.value_or(said.value_or(0));
  const bool is_other_request = refusal.pool == Pool::driver && said && (*said / 2 > request || request / 2 > *said);
  if (request == 0 || is_other_request) return std::nullopt;
  return MemoryJudge(scene, shortage, request).judge();
}

std::string owner_of(const Snapshot& snapshot, Pool pool, const Event& call) {
  if (pool != Pool::driver) return pool == Pool::pytorch ? "PyTorch" : "CuPy";
  const std::string package = package_behind(view_stack(snapshot, call.thread));
  if (package == "torch") return "PyTorch";
  if (package == "tensorflow") return "TensorFlow";
  if (package.starts_with("cupy")) return "CuPy";
  return package.starts_with("jax") ? "JAX" : package;
}

}  // namespace cuda_why
