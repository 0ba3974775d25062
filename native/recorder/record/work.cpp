#include "recorder/record/work.hpp"

#include <fcntl.h>
#include <linux/prctl.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>
#include <utility>

#include "recorder/protocol.hpp"
#include "recorder/record/event.hpp"

namespace cuda_why::recorder {
namespace {

// PyTorch runs the backward pass on a thread for each GPU, and names them pt_autograd_0 and so on.
bool is_autograd_thread() {
  enum class Answer : uint8_t { not_asked, no, yes };
  static constinit thread_local Answer answer = Answer::not_asked;
  if (answer == Answer::not_asked) {
    std::array<char, 17> name{};
    system_call(SYS_prctl, PR_GET_NAME, name.data());
    answer = std::string_view(name.data()).starts_with("pt_autograd") ? Answer::yes : Answer::no;
  }
  return answer == Answer::yes;
}

uint64_t hash_of(const PythonStack& python) {
  uint64_t hash = 0;
  for (size_t i = 0; i < python.depth; ++i) {
    const PythonCall& call = python.calls[i];
    hash = spread(hash ^ call.code ^ (uint64_t{call.name} << 32) ^ (static_cast<uint64_t>(call.offset) << 47));
  }
  return hash;
}

[[gnu::noinline]] SiteIndex add_site(WorkTables& tables, uint64_t key, Event event, const PythonStack& python) {
  const Lock lock(work_lock);
  if (!lock || tables.site_count + 1 >= kSites) return kUnknownSite;
  if (const SiteIndex added_meanwhile = tables.sites_by_stack.find(key)) return added_meanwhile;
  event.time = now();
  event.thread = thread_id();
  event.python = python.calls;
  event.python_depth = python.depth;
  const auto index = static_cast<SiteIndex>(++tables.site_count);
  tables.sites[index] = {.event = event,
                         .is_in_backward_pass = is_autograd_thread(),
                         .is_in_model = python.is_in_model,
                         .loop_call = python.loop_call};
  tables.sites_by_stack.add(key, index);
  return index;
}

[[gnu::noinline]] SiteIndex site_with_native_stack(WorkTables& tables, uint64_t hash, uint16_t function,
                                                   const PythonStack& python) {
  Event event{.function = function};
  add_native_stack(event);
  for (size_t i = 0; i < event.depth; ++i) hash = spread(hash ^ event.frames[i]);
  const SiteIndex known = tables.sites_by_stack.find(hash >> 16);
  return known != kUnknownSite ? known : add_site(tables, hash >> 16, event, python);
}

// A loop comes to the same few hundred places at every step. So they are kept by the fingerprints of their stacks, in a
// table that is small enough to stay in the cache. An entry is one word, which needs no lock.
class RecentPlaces {
 public:
  // Its site is kUnknownSite if there is none.
  Place find(uint64_t key) const {
    const auto first = std::bit_cast<Entry>(pair_for(key)[0].load(std::memory_order_acquire));
    if (first.tag == tag_of(key)) return first.place;
    const auto second = std::bit_cast<Entry>(pair_for(key)[1].load(std::memory_order_acquire));
    return second.tag == tag_of(key) ? second.place : Place{};
  }

  // The older of the pair makes way.
  void add(uint64_t key, Place place) {
    Pair& pair = pairs_[key >> (64 - kPairBits)];
    pair[1].store(pair[0].exchange(std::bit_cast<uint64_t>(Entry{tag_of(key), place})));
  }

 private:
  struct Entry {
    uint32_t tag;
    Place place;
  };
  using Pair = std::array<std::atomic<uint64_t>, 2>;

  static constexpr unsigned kPairBits = 11;
  static uint32_t tag_of(uint64_t key) { return static_cast<uint32_t>(key >> (32 - kPairBits)); }
  const Pair& pair_for(uint64_t key) const { return pairs_[key >> (64 - kPairBits)]; }

  std::array<Pair, 1 << kPairBits> pairs_{};
};

constinit RecentPlaces recent_places;
constinit bool is_inherited = false;

// 0 stays 0, which means that there is no Python.
uint16_t shortened(uint64_t loop_position) {
  return loop_position != 0 ? static_cast<uint16_t>(loop_position >> (64 - kLoopPositionBits) | 1) : 0;
}

// With a key, a place that Python's frames alone tell apart is kept under it.
[[gnu::noinline]] Place read_place(WorkTables& tables, uint16_t function, NativeStack native,
                                   std::optional<uint64_t> key) {
  const PythonStack python = read_python_stack();
  const bool is_in_backward_pass = is_autograd_thread();

  const uint64_t hash = spread(hash_of(python) ^ function ^ uint64_t{is_in_backward_pass} << 16);
  Place place{.site = kUnknownSite,
              .loop_position = shortened(python.loop_position),
              .is_own_statement = python.is_own_statement,
              .is_in_backward_pass = is_in_backward_pass};
  const bool has_users_line = python.depth > 0 || is_in_backward_pass;
  if (native == NativeStack::wanted || !has_users_line) {
    place.site = site_with_native_stack(tables, hash, function, python);
    return place;
  }
  place.site = tables.sites_by_stack.find(hash >> 16);
  if (place.site == kUnknownSite) place.site = add_site(tables, hash >> 16, {.function = function}, python);
  if (key) recent_places.add(*key, place);
  return place;
}

void tell_trial_of_gpu_use() {
  const char* path = secure_getenv(protocol::kGpuUseVariable);
  const long file =
      path != nullptr ? system_call(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (file >= 0) system_call(SYS_close, file);
}

}  // namespace

constinit std::atomic<bool> work_lock = false;

WorkTables* map_work_tables() {
  static constinit bool was_tried = false;
  const Lock lock(work_lock);
  if (lock && !std::exchange(was_tried, true)) {
    the_record.work = reinterpret_cast<uint64_t>(map_guarded(sizeof(WorkTables)));
    tell_trial_of_gpu_use();
  }
  return the_record.work != 0 ? &at<WorkTables>(the_record.work) : nullptr;
}

uint64_t next_moment() {
  static constinit uint64_t last = 0;
  return last = std::max(last, roughly_now()) + 1;
}

void start_work_of_child() {
  work_lock = false;
  is_inherited = the_record.work != 0;
}

bool is_work_inherited() { return is_inherited; }

Place place_here(WorkTables& tables, uint16_t function, NativeStack native) {
  const uint64_t fingerprint = native == NativeStack::wanted ? kNoFingerprint : fingerprint_of_python_stack();
  if (fingerprint == kNoFingerprint) return read_place(tables, function, native, std::nullopt);
  const uint64_t key = spread(fingerprint ^ uint64_t{function} << 1 ^ uint64_t{is_autograd_thread()} << 17);
  const Place known = recent_places.find(key);
  return known.site != kUnknownSite ? known : read_place(tables, function, native, key);
}

}  // namespace cuda_why::recorder
