// What the recorder saw before an exception or an exit status.
#pragma once

#include "analysis/facts/blame.hpp"
#include "analysis/signs/ending.hpp"

namespace cuda_why {

constexpr size_t kHoldersListed = 4;

inline Answer call_failed(const Scene& scene) {
  return scene.failure ? yes(inferred, "{}", failure_sentence(scene)) : false;
}

// One that has a cause of its own.
inline Answer said_error_with_own_rule(const Scene& scene) {
  return std::ranges::any_of(scene.errors, [](const SeenError& error) {
    return error.kind != ErrorKind::other_cuda && error.kind != ErrorKind::driver_reason;
  });
}

inline Answer call_refused_destroyed_object(const Scene& scene) {
  return yes_if(scene.failure && scene.failure->misuse != nullptr, observed,
                "The recorder saw it destroyed, and no new one has been made at that address.");
}

inline Answer exited_on_its_own(const Scene& scene) {
  const Snapshot& snapshot = scene.snapshot;
  const bool exit_was_recorded = snapshot.ending == Ending::exit && snapshot.recording && snapshot.exit_status;
  if (!exit_was_recorded || scene.failure) return false;
  return yes(assumed, "It exited with status {}, and no recorded CUDA call had just failed.", *snapshot.exit_status);
}

inline bool goes_through(const StackView& stack, std::string_view package) {
  return !package.empty() &&
         std::ranges::any_of(stack.frames, [&](const ViewFrame& it) { return package_of(it) == package; });
}

// A framework keeps its memory and handles for good, and is not told of a reset that others make.
inline bool owner_used_it_after_reset(const Scene& scene, const Life& life) {
  const std::vector<HistoryStep> steps = history_of(scene.snapshot, life);
  const std::string owner = package_behind(steps.front().stack);
  const bool owner_made_the_reset = goes_through(steps.back().stack, owner);
  if (owner_made_the_reset) return false;
  if (goes_through(scene.stacks.front(), owner)) return true;
  return scene.failure && goes_through(view_stack(scene.snapshot, scene.failure->event->thread), owner);
}

// What a reset destroyed before the failure: best something that its owner then used, or else any memory.
inline const Holding* destroyed_by_reset(const Scene& scene) {
  if (!scene.snapshot.recording) return nullptr;
  const Holding* best = nullptr;
  for (const Holding& each : scene.snapshot.recording->casualties) {
    const Life& life = each.example;
    if (!life.destroyed || (scene.failure && scene.failure->event->time < life.destroyed->time)) continue;
    if (owner_used_it_after_reset(scene, life)) return &each;
    if (best == nullptr && is_memory(life.kind)) best = &each;
  }
  return best;
}

inline Answer failed_after_reset(const Scene& scene) {
  using enum ErrorKind;
  const Holding* casualty = destroyed_by_reset(scene);
  const bool fits = scene.error({kernel_fault, gpu_unclear, other_cuda, driver_reason, bad_handle, context_destroyed,
                                 library_start, library_launch}) != nullptr;
  if (casualty == nullptr || !fits || scene.error({device_memory, bad_launch}) != nullptr) return false;
  const Life& life = casualty->example;
  return yes(owner_used_it_after_reset(scene, life) ? observed : assumed, "The reset destroyed {}{}, {}.",
             count_of(casualty->count, type_of(life.kind).title),
             casualty->bytes > 0 ? " of " + byte_size(casualty->bytes) : "",
             step_phrase(history_of(scene.snapshot, life).front()));
}

inline Answer reset_destroyed_its_memory(const Scene& scene) {
  const Holding* casualty = destroyed_by_reset(scene);
  return yes_if(casualty != nullptr && owner_used_it_after_reset(scene, casualty->example), observed,
                "Its memory had been destroyed by a reset, which makes any kernel fault.");
}

struct Holder {
  std::string place;
  uint64_t bytes = 0;
  uint64_t count = 0;
  bool is_framework = false;
};

// By the user's line, the largest first.
inline std::vector<Holder> memory_holders(const Scene& scene) {
  std::vector<Holder> holders;
  if (!scene.snapshot.recording) return holders;
  for (const Holding& holding : scene.snapshot.recording->holdings) {
    const HistoryStep made(scene.snapshot, holding.example.created, StepKind::allocated);
    const std::string place = where(made.caller());
    Holder* holder = find_where(holders, [&](const Holder& known) { return known.place == place; });
    if (holder == nullptr) holder = &holders.emplace_back(Holder{place});
    holder->bytes += holding.bytes;
    holder->count += holding.count;
    holder->is_framework |= !package_behind(made.stack).empty();
  }
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  return holders;
}

inline Answer memory_was_held(const Scene& scene) {
  const std::vector<Holder> holders = memory_holders(scene);
  if (scene.memory || (!scene.failure && holders.empty())) return false;
  Answer answer = yes(observed, "This process held {} of the GPU's memory in recorded allocations.",
                      byte_size(scene.snapshot.recording->held_bytes));
  for (const Holder& holder : first_few(holders, kHoldersListed))
    answer.sentences.add("{} in {} made {}.", byte_size(holder.bytes), count_of(holder.count, "allocation"),
                         holder.place);
  if (std::ranges::any_of(holders, &Holder::is_framework))
    answer.sentences.add("A framework reuses its blocks, so each line is the one that first needed them.");
  return answer;
}

}  // namespace cuda_why
