#include "recorder/record/notes.hpp"

#include <algorithm>
#include <span>

#include "recorder/record/event.hpp"
#include "recorder/record/objects.hpp"

namespace cuda_why::recorder {
namespace {

constinit std::atomic<bool> notes_lock = false;

template <class Entry, size_t Size>
std::span<Entry> filled(Ring<Entry, Size>& ring) {
  return {ring.entries.data(), std::min(ring.added, Size)};
}

template <class Entry, size_t Size>
Entry& next_of(Ring<Entry, Size>& ring) {
  return ring.entries[ring.added++ % Size];
}

// A repeat takes the place of the entry that it repeats, or a loop would push everything else out.
Trouble* add(auto& ring, const Trouble& trouble, bool is_current, auto is_repeat) {
  const Lock lock(notes_lock);
  if (!lock) return nullptr;
  const auto known = filled(ring);
  const auto repeated = std::ranges::find_if(known, is_repeat);
  const uint64_t earlier = repeated != known.end() ? repeated->count : 0;
  Trouble& entry = repeated != known.end() ? *repeated : next_of(ring);
  entry = trouble;
  entry.count = earlier + 1;
  entry.is_current = is_current;
  return &entry;
}

Trouble* add_misuse(const Trouble& misuse, bool is_current) {
  return add(the_record.misuses, misuse, is_current,
             [&](const Trouble& known) { return known.kind == misuse.kind && is_same_place(known.call, misuse.call); });
}

// A graph allocates again each time it runs, and NCCL may hand out a communicator after the call has returned.
bool may_be_created_unseen(Kind kind) { return is_memory(kind) || kind == Kind::nccl; }

}  // namespace

Trouble* note_error(const Trouble& failure) {
  return add(the_record.errors, failure, true, [&](const Trouble& known) {
    return known.status == failure.status && known.call.function == failure.call.function;
  });
}

void note_late_call(const Trouble& failure) { add_misuse(failure, false); }

Trouble* note_misuse(Kind kind, uint64_t address, uint16_t function) {
  Trouble misuse{.address = address, .kind = kind};
  if (!describe_dead(misuse)) return nullptr;
  misuse.call = event_here(function);
  return add_misuse(misuse, true);
}

void end_misuse(Trouble& misuse, int status) {
  const Lock lock(notes_lock);
  if (!lock || misuse.call.thread != thread_id()) return;
  misuse.status = status;
  misuse.is_current = false;
  if (status == 0 && may_be_created_unseen(misuse.kind) && misuse.count > 0) --misuse.count;
}

void note_milestone(const Milestone& milestone) {
  const Lock lock(notes_lock);
  if (!lock) return;
  Milestone& entry = next_of(the_record.milestones);
  entry = milestone;
  entry.pid = the_record.pid;
}

bool has_misuses() {
  return std::ranges::any_of(filled(the_record.misuses), [](const Trouble& misuse) { return misuse.count > 0; });
}

// The parent reports its own.
void start_notes_of_child() {
  notes_lock = false;
  the_record.misuses.added = the_record.errors.added = 0;
}

}  // namespace cuda_why::recorder
