#include "analysis/history.hpp"

#include <fmt/core.h>

#include "analysis/blame.hpp"
#include "analysis/wording.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/cuda_errors.hpp"
#include "support/text.hpp"

namespace cuda_why {

Act::Act(const Snapshot& snapshot, const Event& recorded, std::string_view what)
    : event(&recorded), action(what), stack(view_stack(snapshot, recorded.thread)) {
  for (const ViewFrame& frame : stack.frames) {
    if (ends_cuda_call(frame)) break;
    if (frame.role == Role::cuda_api) api = api_name(frame.name);
  }
}

const ViewFrame* Act::actor() const { return default_blame(stack); }

bool Act::is_from_python() const {
  const ViewFrame* outside = find_where(stack.frames, ends_cuda_call);
  return outside != nullptr && outside->role == Role::interpreter;
}

std::string Act::phrase() const {
  const std::string place = actor() != nullptr ? " " + where(actor()) : "";
  return fmt::format("{}{}{}", action, api.empty() ? "" : " by " + api, place);
}

std::string object_name(const Life& life) {
  const HandleKind* kind = handle_kind(life.kind);
  return fmt::format("{} {:#x}", kind != nullptr ? kind->title : life.kind, life.address);
}

std::vector<Act> acts_of(const Snapshot& snapshot, const Life& life) {
  const bool is_memory = life.kind.ends_with("-memory") && life.kind != "registered-memory";
  std::vector<Act> acts{{snapshot, life.created, is_memory ? "allocated" : "created"}};
  if (life.destroyed) acts.emplace_back(snapshot, *life.destroyed, is_memory ? "freed" : "destroyed");
  return acts;
}

std::string life_phrase(const Snapshot& snapshot, const Life& life) {
  std::vector<std::string> phrases;
  for (const Act& act : acts_of(snapshot, life)) phrases.push_back(act.phrase());
  if (died_in_shutdown(snapshot, life)) phrases.back() = "destroyed when CUDA shut down";
  return join(phrases, ", ");
}

bool died_in_shutdown(const Snapshot& snapshot, const Life& life) {
  const Milestone* exit = last_milestone(snapshot, MilestoneKind::exit);
  if (!life.destroyed || !life.died_with_context || exit == nullptr || life.destroyed->time < exit->event.time)
    return false;
  const Act end(snapshot, *life.destroyed, "");
  const ViewFrame* actor = end.actor();
  const bool may_be_static_runtime = actor != nullptr && actor->name.empty() && actor->library != nullptr &&
                                     actor->library->cuda && actor->library->cuda->has_static_runtime;
  return end.api == "cuDevicePrimaryCtxRelease" && (actor == nullptr || !actor->is_caller() || may_be_static_runtime);
}

const Milestone* last_milestone(const Snapshot& snapshot, MilestoneKind kind) {
  const Milestone* last = nullptr;
  for (size_t i = 0; snapshot.recording && i < snapshot.recording->milestones.size(); ++i) {
    if (snapshot.recording->milestones[i].kind == kind) last = &snapshot.recording->milestones[i];
  }
  return last;
}

Act act_of(const Snapshot& snapshot, const Milestone& milestone) {
  constexpr auto kActions = std::to_array<std::string_view>({"context ended", "forked", "unloaded", "exit began"});
  return {snapshot, milestone.event, kActions.at(static_cast<size_t>(milestone.kind))};
}

std::string failure_phrase(const Snapshot& snapshot, const Trouble& error) {
  const Act act(snapshot, error.call, "");
  const std::string called = act.stack.frames.empty() ? "" : act.stack.frames.front().name;
  const CudaError* known = error_returned(called, error.status);
  return fmt::format("{}{} failed with status {}{}{}", called,
                     act.api != called && !act.api.empty() ? ", under " + act.api + "," : "", error.status,
                     known != nullptr ? fmt::format(" ({})", known->text) : "",
                     act.actor() != nullptr ? " " + where(act.actor()) : "");
}

}  // namespace cuda_why
