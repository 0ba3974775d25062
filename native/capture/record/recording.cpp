#include "capture/record/recording.hpp"

#include <fmt/core.h>

#include "capture/arguments.hpp"
#include "capture/record/communicators.hpp"
#include "capture/record/holdings.hpp"
#include "capture/regions.hpp"
#include "capture/work/gpu_work.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMilestonesOfAKind = 3;

class RecordingBuilder {
 public:
  RecordingBuilder(const Process& process, const RecordReader& reader, FrameNamer& frames, Snapshot& snapshot)
      : process_(process),
        reader_(reader),
        record_(reader.record()),
        namer_(process, record_, frames),
        snapshot_(snapshot) {}

  Recording build(const Stack& stack) {
    if (record_.crash_time != 0) recording_.crash_time = in_seconds(record_.crash_time);
    add_errors_and_misuses();
    add_milestones();
    if (record_.last_wait.time != 0 && !recording_.errors.empty())
      recording_.last_wait = namer_.name(record_.last_wait);
    // The rest argues from what was not seen, so it needs a record that has missed nothing.
    if (record_.lost != 0) return std::move(recording_);

    if (snapshot_.look) recording_.communicators = read_communicators(process_, record_, namer_);
    add_holdings(process_, reader_, namer_, snapshot_.messages, recording_);
    for (const BadCall& misuse : recording_.misuses) {
      const bool is_failing_call = misuse.is_current && misuse.call.thread.id == stack.thread->id;
      if (is_failing_call && misuse.life) add_handle(misuse);
    }
    for (Handle& handle : snapshot_.handles) set_state_from_record(handle);
    if (const auto address = fault_address()) add_memory_at(*address);
    if (const auto callback = find_callback(process_, stack)) add_queuing_of(*callback);
    return std::move(recording_);
  }

 private:
  std::optional<Address> fault_address() const {
    if (!snapshot_.fault_region) return std::nullopt;
    return address_of_fault(*snapshot_.signal, snapshot_.instruction);
  }

  void add_errors_and_misuses() {
    for (size_t i = 0; i < std::min(record_.errors.added, record_.errors.entries.size()); ++i) {
      if (record_.errors.entries[i].count > 0) recording_.errors.push_back(namer_.name_error(i));
    }
    for (const record::BadCall& misuse : RecordReader::entries_of(record_.misuses)) {
      if (misuse.count > 0) recording_.misuses.push_back(namer_.name(misuse));
    }
    for (std::vector<BadCall>* list : {&recording_.errors, &recording_.misuses})
      std::ranges::stable_sort(*list, {}, [](const BadCall& trouble) { return trouble.call.time; });
  }

  // Keeps the latest few of each kind, and the unloading of the library that the fault's address was in.
  void add_milestones() {
    const auto address = fault_address();
    bool may_be_unloaded = address && !process_.is_mapped(*address);
    std::map<MilestoneKind, size_t> seen;
    const auto milestones = RecordReader::entries_of(record_.milestones);
    for (auto milestone = milestones.rbegin(); milestone != milestones.rend(); ++milestone) {
      const bool held_fault = may_be_unloaded && *address >= milestone->start && *address < milestone->end;
      if (!held_fault && ++seen[kind_of_milestone(milestone->kind)] > kMilestonesOfAKind) continue;
      recording_.milestones.insert(recording_.milestones.begin(), namer_.name(*milestone));
      if (!held_fault) continue;
      snapshot_.fault_region = {RegionKind::unloaded_library, milestone->start, milestone->end,
                                recording_.milestones.front().path};
      may_be_unloaded = false;
    }
  }

  // The recorder saw the argument itself, which the registers may have lost.
  void add_handle(const BadCall& misuse) {
    const Life& life = *misuse.life;
    Handle* handle = find_where(snapshot_.handles, [&](const Handle& known) {
      return known.kind == life.kind && known.address.value_or(life.address) == life.address;
    });
    if (handle == nullptr && !misuse.call.thread.frames.empty()) {
      snapshot_.handles.push_back({.kind = life.kind, .api = misuse.call.thread.frames.front().function});
      handle = &snapshot_.handles.back();
    }
    if (handle == nullptr || handle->address) return;
    handle->address = life.address;
    handle->source = "the recorded call";
  }

  void set_state_from_record(Handle& handle) {
    std::vector<RecordedObject> lives = reader_.objects_at(handle.address.value_or(0));
    std::erase_if(lives, [&](const RecordedObject& each) {
      const bool is_doubted = (record_.doubted_kinds & record::bit_of(each.object.kind)) != 0;
      return is_doubted || kind_of(each.object.kind) != handle.kind;
    });
    if (lives.empty()) return;
    const bool is_dead = lives.back().is_dead();
    // The heap knows better of a handle that is being destroyed, or that was destroyed unseen.
    if (!is_dead && handle.state == HandleState::freed) return;

    for (const RecordedObject& life : lives) recording_.lives.push_back(namer_.name(life));
    handle.state = is_dead ? HandleState::freed : HandleState::live;
    handle.basis = is_dead ? "the recorder saw it destroyed" : "the recorder saw it created, and not destroyed";
    handle.is_reused = false;
    handle.chunk.reset();
  }

  void add_memory_at(Address address) {
    const std::vector<RecordedObject> objects = reader_.all_objects();
    if (const RecordedObject* allocation = allocation_holding(objects, address))
      recording_.memory = namer_.name(*allocation);
  }

  // The function may have left no frame, and its argument may be lost; either alone counts if it leaves no choice.
  void add_queuing_of(const ApiCall& callback) {
    const Buffer* data =
        find_where(snapshot_.buffers, [](const Buffer& buffer) { return buffer.role == BufferRole::callback_data; });
    std::optional<record::Event> exact;
    std::vector<record::Event> partial;
    for (const RecordedObject& each : reader_.all_objects()) {
      if (each.object.kind != record::Kind::callback) continue;
      // A callback is recorded under its function's address, with its argument in place of a size.
      const bool has_function = each.address == callback.entry;
      const bool has_data = data != nullptr && data->address != 0 && each.object.size == data->address;
      if (!has_function && !has_data) continue;
      const auto queued = process_.get<record::Event>(each.lifetime);
      if (has_function && has_data) exact = queued;
      if (queued) partial.push_back(*queued);
    }
    const auto is_from_last_place = [&](const record::Event& event) { return event.frames == partial.back().frames; };
    if (!exact && !partial.empty() && std::ranges::all_of(partial, is_from_last_place)) exact = partial.back();
    if (exact) recording_.callback = namer_.name(*exact);
  }

  const Process& process_;
  const RecordReader& reader_;
  const record::Record& record_;
  EventNamer namer_;
  Snapshot& snapshot_;
  Recording recording_;
};

void note_limits_of_record(const record::Record& record, std::vector<std::string>& gaps) {
  if (record.lost != 0) gaps.emplace_back("The recorder missed some calls, so the lives of handles are not used.");
  if (record.doubted_kinds != 0)
    gaps.emplace_back("Some handles may have been made unseen, so the lives of their kind are not used.");
  if (record.forgotten != 0)
    gaps.push_back(
        fmt::format("The recorder ran out of room, and forgot {}.", count_of(record.forgotten, "live object")));
}

}  // namespace

void add_recording(const Process& process, const Stack& stack, FrameNamer& frames, const GpuDump* dump,
                   Snapshot& snapshot) {
  const auto address = RecordReader::find(process);
  if (!address) return;
  const RecordReader reader(process, *address);
  const record::Record& record = reader.record();
  if (record.version > record::kVersion) {
    snapshot.gaps.push_back(
        fmt::format("The recorder's record has version {}, and this cuda-why reads up to {}; upgrade cuda-why.",
                    record.version, record::kVersion));
    return;
  }
  if (!reader.is_whole()) {
    snapshot.gaps.emplace_back("The recorder's record is cut short, so it is not used.");
    return;
  }
  note_limits_of_record(record, snapshot.gaps);
  snapshot.recording = RecordingBuilder(process, reader, frames, snapshot).build(stack);
  snapshot.recording->asked_for_dump = record.asks_for_dumps != 0 || record.launches != 0;
  add_gpu_work(process, reader, EventNamer(process, record, frames), dump, snapshot);
}

}  // namespace cuda_why
