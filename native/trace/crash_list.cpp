#include "trace/crash_list.hpp"

#include <fmt/core.h>

#include <csignal>

#include "knowledge/error_messages.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostCrashes = 32;
constexpr uint64_t kNearby = 64 << 10;

std::vector<ErrorKind> kinds_of(const Draft& draft) {
  std::vector<ErrorKind> kinds;
  for (const Message& message : draft.messages) {
    const auto known = recognise_error(message.type + " " + message.text);
    if (known && known->kind != ErrorKind::other_cuda) add_once(kinds, known->kind);
  }
  return kinds;
}

// The low twelve bits of an address survive randomisation. A copy may be cut short, or cut within a line.
bool is_same_stack(const std::vector<Frame>& left, const std::vector<Frame>& right) {
  const size_t shared = std::min(left.size(), right.size());
  for (size_t i = 0; i < shared; ++i) {
    const bool same_pc = left[i].pc && right[i].pc && (*left[i].pc & 0xfff) == (*right[i].pc & 0xfff);
    const bool same_name =
        !left[i].function.empty() && left[i].function == right[i].function && (!left[i].pc || !right[i].pc);
    const bool same_offset =
        !left[i].pc && !right[i].pc && left[i].function.empty() && left[i].offset == right[i].offset;
    if (!same_pc && !same_name && !same_offset && (i + 1 < shared || i == 0)) return false;
  }
  return true;
}

bool is_same_python(const std::vector<SourceLine>& left, const std::vector<SourceLine>& right) {
  return left.empty() || right.empty() || (left[0].file == right[0].file && left[0].line == right[0].line);
}

void absorb(Draft& into, Draft other) {
  if (other.authority > into.authority || !into.signal) {
    into.authority = other.authority;
    into.signal = other.signal;
  } else if (other.signal && !into.signal->address) {
    into.signal->address = other.signal->address;
    if (!into.signal->code) into.signal->code = other.signal->code;
  }
  if (!into.instruction) into.instruction = other.instruction;
  if (!into.region) into.region = other.region;
  if (kinds_of(into).empty() && (into.messages.empty() || !kinds_of(other).empty()))
    into.messages = std::move(other.messages);
  const auto frame_count = [](const Draft& draft, bool python) {
    size_t count = 0;
    for (const DraftStack& stack : draft.stacks) count += stack.is_python() == python ? stack.frames.size() : 0;
    return count;
  };
  for (const bool python : {false, true}) {
    if (frame_count(other, python) <= frame_count(into, python)) continue;
    std::erase_if(into.stacks, [&](const DraftStack& stack) { return stack.is_python() == python; });
    std::ranges::copy_if(other.stacks, std::back_inserter(into.stacks),
                         [&](const DraftStack& stack) { return stack.is_python() == python; });
    if (!python) into.crashing_thread = other.crashing_thread, into.crashing_thread_name = other.crashing_thread_name;
  }
  if (into.libraries.empty()) into.libraries = std::move(other.libraries);
  into.last_offset = std::max(into.last_offset, other.last_offset);
}

bool is_bare(const Draft& draft) { return draft.messages.empty() && draft.stacks.empty(); }

}  // namespace

void CrashList::add(Draft draft) {
  Snapshot snapshot = to_snapshot(draft);
  const std::vector<ErrorKind> kinds = kinds_of(draft);
  const Thread& mine = snapshot.threads.front();
  const auto tells_the_same = [&](const Entry& entry) {
    const Thread& theirs = entry.snapshot.threads.front();
    const bool is_near = draft.first_offset < entry.draft.last_offset + kNearby;
    const bool is_one_process =
        is_near && (draft.source == entry.draft.source || draft.source.empty() || entry.draft.source.empty());
    const bool both_told = draft.authority > Authority::mention && entry.draft.authority > Authority::mention;
    if (both_told && draft.signal->number != entry.draft.signal->number) return false;
    const std::vector<ErrorKind> their_kinds = kinds_of(entry.draft);
    if (!kinds.empty() && !their_kinds.empty() && kinds.front() != their_kinds.front()) return false;
    if (!mine.frames.empty() && !theirs.frames.empty()) return is_same_stack(mine.frames, theirs.frames);
    if (!is_same_python(mine.python, theirs.python)) return false;
    // An error that follows a whole crash is another one.
    const bool is_later_error = !kinds.empty() && their_kinds.empty() && !theirs.frames.empty() && entry.draft.signal &&
                                entry.draft.signal->number != SIGABRT;
    return (is_one_process && !is_later_error) || (!kinds.empty() && kinds == their_kinds) ||
           (!mine.python.empty() && !theirs.python.empty());
  };
  const auto same = std::find_if(entries_.rbegin(), entries_.rend(), tells_the_same);
  if (same != entries_.rend()) {
    absorb(same->draft, std::move(draft));
    same->snapshot = to_snapshot(same->draft);
    return;
  }
  if (entries_.size() == kMostCrashes) {
    entries_.erase(entries_.begin() + kMostCrashes / 2);
    ++dropped_;
  }
  entries_.push_back({std::move(draft), std::move(snapshot)});
}

std::vector<Snapshot> CrashList::finish() {
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return entry.draft.first_offset; });
  const auto is_fatal = [](const Entry& entry) {
    return entry.draft.authority > Authority::mention || entry.draft.has_native_frames();
  };
  const auto is_follower = [](const Entry& entry) {
    return is_bare(entry.draft) || (entry.draft.signal && entry.draft.signal->number == SIGTERM);
  };
  const bool has_substance = !std::ranges::all_of(entries_, is_follower);
  std::vector<Snapshot> snapshots;
  for (Entry& entry : entries_) {
    // An error with no stack, long before the crash, was survived.
    const auto is_far_later = [&](const Entry& other) {
      return is_fatal(other) && other.draft.first_offset > entry.draft.last_offset + kNearby;
    };
    const bool was_survived =
        !is_fatal(entry) && entry.draft.stacks.empty() && std::ranges::any_of(entries_, is_far_later);
    if (!was_survived && !(has_substance && is_follower(entry))) snapshots.push_back(std::move(entry.snapshot));
  }
  if (dropped_ > 0 && !snapshots.empty()) {
    snapshots.front().gaps.push_back(fmt::format(
        "The text has more than {} different crashes; {} from its middle are left out.", kMostCrashes, dropped_));
  }
  return snapshots;
}

}  // namespace cuda_why
