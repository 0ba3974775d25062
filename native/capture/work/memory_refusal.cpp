#include "capture/work/memory_refusal.hpp"

#include <set>

#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostTensorPlaces = 128;

struct Tally {
  record::SiteIndex site;
  record::Pool pool;
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t pinned_bytes = 0;
  std::set<uint32_t> passes;
  uint64_t oldest = UINT64_MAX;
  uint64_t newest = 0;

  void add(const LoggedTensor& tensor) {
    ++count;
    bytes += tensor.size;
    passes.insert(tensor.pass);
    oldest = std::min(oldest, tensor.time);
    newest = std::max(newest, tensor.time);
  }

  // A few turns may be missing, as when an evaluation came in between.
  bool is_still_growing(uint32_t pass_now) const {
    constexpr uint64_t kMissedTurns = 4;
    if (passes.size() < 2) return false;
    const uint64_t passes_per_turn = (*passes.rbegin() - *passes.begin()) / (passes.size() - 1) + 1;
    return pass_now - *passes.rbegin() <= kMissedTurns * passes_per_turn;
  }
};

class Tallies {
 public:
  Tally& of(const LoggedTensor& tensor) {
    return by_place_.try_emplace({tensor.site, tensor.pool}, Tally{tensor.site, tensor.pool}).first->second;
  }

  std::vector<Tally> largest() const {
    std::vector<Tally> all;
    all.reserve(by_place_.size());
    for (const auto& [place, tally] : by_place_) all.push_back(tally);
    std::ranges::stable_sort(all, std::greater{}, [](const Tally& each) { return each.bytes + each.pinned_bytes; });
    all.resize(std::min(all.size(), kMostTensorPlaces));
    return all;
  }

 private:
  std::map<std::pair<record::SiteIndex, record::Pool>, Tally> by_place_;
};

// `tensors` are in the order of their addresses. With expandable segments one may span several blocks.
std::span<const LoggedTensor> tensors_in(const LoggedTensor& block, std::span<const LoggedTensor> tensors) {
  auto first = std::ranges::lower_bound(tensors, block.address, {}, &LoggedTensor::address);
  const auto end = std::ranges::lower_bound(tensors, block.address + block.size, {}, &LoggedTensor::address);
  if (first != tensors.begin() && std::prev(first)->holds(block.address)) --first;
  return {first, std::max(first, end)};
}

// A framework can give a block back only when all its tensors have gone, so they share the blame for its unused part.
void share_unused_part(const LoggedTensor& block, std::span<const LoggedTensor> inside, Tallies& tallies) {
  uint64_t unused = block.size;
  for (const LoggedTensor& tensor : inside) {
    const uint64_t end = std::min(tensor.address + tensor.size, block.address + block.size);
    unused -= std::min(unused, end - std::max(tensor.address, block.address));
  }
  for (const LoggedTensor& tensor : inside) tallies.of(tensor).pinned_bytes += unused / inside.size();
}

// Module's methods that move, cast and load the weights.
bool is_for_weights(const Event& event) {
  return std::ranges::any_of(event.thread.python, [](const SourceLine& call) {
    return call.file.ends_with("/torch/nn/modules/module.py") &&
           is_one_of(call.function, {"_apply", "_load_from_state_dict"});
  });
}

// Only the recent ones are known.
std::vector<uint64_t> times_of_launches_in_models(const WorkReader& work) {
  std::vector<uint64_t> times;
  for (const LoggedOperation& each : work.queued()) {
    if (each.kind == record::OperationKind::launch && work.site(each.site).is_in_model != 0) times.push_back(each.time);
  }
  return times;
}

TensorPlace name_place(const WorkReader& work, const Tally& tally, uint32_t pass_now,
                       std::span<const uint64_t> model_launches) {
  const auto is_in_between = [&](uint64_t time) { return time > tally.oldest && time < tally.newest; };
  return {.made = work.event_at(tally.site, tally.newest),
          .pool = pool_of(tally.pool),
          .count = tally.count,
          .bytes = tally.bytes,
          .pinned_bytes = tally.pinned_bytes,
          .passes = tally.passes.size(),
          .seconds = in_seconds(tally.newest - tally.oldest),
          .is_still_growing = tally.is_still_growing(pass_now),
          .is_in_model = work.site(tally.site).is_in_model != 0,
          .are_weights = is_for_weights(work.event_at(tally.site, tally.newest)),
          .spans_model_calls = std::ranges::any_of(model_launches, is_in_between),
          .loop = work.loop_of(tally.site)};
}

std::optional<uint64_t> if_known(uint64_t amount) { return amount != 0 ? std::optional(amount) : std::nullopt; }

}  // namespace

MemoryRefusal describe_refusal(const WorkReader& work, const record::Refusal& refusal) {
  const record::Tensor& request = refusal.request;
  const record::Site site = work.site(request.site);
  MemoryRefusal described{.call = work.event_at(request.site, request.time),
                          .pool = pool_of(request.pool),
                          .size = if_known(request.size),
                          .reserved = if_known(refusal.reserved),
                          .free = refusal.capacity != 0 ? std::optional(refusal.free) : std::nullopt,
                          .capacity = if_known(refusal.capacity),
                          .earlier = {site.allocations, site.usual_size, site.largest_size, site.times_grown}};

  // The program may have let go of much since, while it unwound.
  std::vector<LoggedTensor> blocks;
  std::vector<LoggedTensor> tensors;
  for (const LoggedTensor& each : work.tensors()) {
    if (each.device == request.device && each.was_alive_at(request.time))
      (each.pool == record::Pool::driver ? blocks : tensors).push_back(each);
  }
  std::ranges::sort(tensors, {}, &LoggedTensor::address);

  Tallies tallies;
  for (const LoggedTensor& tensor : tensors) {
    tallies.of(tensor).add(tensor);
    if (tensor.pool == request.pool) described.in_tensors += tensor.size;
  }
  for (const LoggedTensor& block : blocks) {
    described.in_blocks += block.size;
    const std::span<const LoggedTensor> inside = tensors_in(block, tensors);
    if (inside.empty()) tallies.of(block).add(block);
    share_unused_part(block, inside, tallies);
  }
  const std::vector<uint64_t> model_launches = times_of_launches_in_models(work);
  for (const Tally& tally : tallies.largest())
    described.places.push_back(name_place(work, tally, request.pass, model_launches));
  return described;
}

}  // namespace cuda_why
