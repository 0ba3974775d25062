#include "capture/record/holdings.hpp"

#include "knowledge/error_messages.hpp"
#include "support/bytes.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostHoldings = 32;
constexpr size_t kMostCasualties = 6;
constexpr int kOutOfMemory = 2;  // cudaErrorMemoryAllocation, and CUDA_ERROR_OUT_OF_MEMORY too.

struct Place {
  RecordedObject example;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// The largest first.
std::vector<Place> places_of(const Process& process, const RecordReader& reader, auto is_wanted) {
  std::map<std::string, Place> by_place;
  for (const RecordedObject& each : reader.all_objects()) {
    const auto lifetime = process.get<record::Lifetime>(each.lifetime);
    if (!lifetime || !is_wanted(each.object, *lifetime)) continue;
    Place& place = by_place.try_emplace(place_of(lifetime->created), Place{each}).first->second;
    ++place.count;
    place.bytes += is_memory(each.object.kind) ? each.object.size : 0;
  }
  std::vector<Place> places;
  places.reserve(by_place.size());
  for (const auto& [key, place] : by_place) places.push_back(place);
  std::ranges::stable_sort(places, std::greater{}, &Place::bytes);
  return places;
}

std::vector<Holding> name_largest(const std::vector<Place>& places, size_t most, const EventNamer& namer) {
  std::vector<Holding> holdings;
  for (const Place& place : std::span(places).first(std::min(most, places.size())))
    holdings.push_back({namer.name(place.example), place.count, place.bytes});
  return holdings;
}

void add_memory_held_when_refused(const Process& process, const RecordReader& reader, const EventNamer& namer,
                                  bool ended_short_of_memory, Recording& recording) {
  uint64_t refusal = 0;
  for (const record::BadCall& error : RecordReader::entries_of(reader.record().errors)) {
    if (error.status == kOutOfMemory) refusal = std::max(refusal, error.call.time);
  }
  // A pool such as JAX's runs out without the driver being asked.
  if (refusal == 0 && ended_short_of_memory) refusal = reader.record().crash_time;
  if (refusal == 0) return;
  const auto places = places_of(process, reader, [&](const record::Object& object, const record::Lifetime& lifetime) {
    // The program may have let go of much since, while it unwound.
    const bool outlived_refusal = object.state != record::State::dead || lifetime.destroyed.time > refusal;
    return object.kind == record::Kind::device_memory && lifetime.created.time < refusal && outlived_refusal;
  });
  recording.holdings = name_largest(places, kMostHoldings, namer);
  for (const Place& place : places) recording.held_bytes += place.bytes;
}

void add_casualties_of_resets(const Process& process, const RecordReader& reader, const EventNamer& namer,
                              Recording& recording) {
  uint64_t last_reset = 0;
  for (const record::Milestone& milestone : RecordReader::entries_of(reader.record().milestones)) {
    if (milestone.kind == record::MilestoneKind::exit) break;
    if (milestone.kind == record::MilestoneKind::reset) last_reset = milestone.event.time;
  }
  if (last_reset == 0) return;
  // Not those of the last alone: numba follows its reset with a release, which finds nothing left.
  const auto places = places_of(process, reader, [&](const record::Object& object, const record::Lifetime& lifetime) {
    return object.died_with_context != 0 && lifetime.destroyed.time <= last_reset;
  });
  recording.casualties = name_largest(places, kMostCasualties, namer);
}

}  // namespace

void add_holdings(const Process& process, const RecordReader& reader, const EventNamer& namer,
                  std::span<const Message> messages, Recording& recording) {
  const auto says_gpu_is_full = [](const Message& it) {
    const auto error = recognise_error(whole_text(it));
    return error && error->kind == ErrorKind::device_memory;
  };
  add_memory_held_when_refused(process, reader, namer, std::ranges::any_of(messages, says_gpu_is_full), recording);
  add_casualties_of_resets(process, reader, namer, recording);
}

}  // namespace cuda_why
