#include "analysis/words/what_happened.hpp"

#include "analysis/facts/blame.hpp"
#include "analysis/words/kernels.hpp"
#include "analysis/words/log_lines.hpp"
#include "analysis/words/tensors.hpp"
#include "knowledge/cuda_errors.hpp"
#include "knowledge/signals.hpp"

namespace cuda_why {
namespace {

std::string_view access_verb(const Scene& scene) {
  if (scene.is_wild_jump()) return "jumping to";
  if (!scene.access()) return "at";
  return scene.access() == Access::write ? "writing" : "reading";
}

std::string_view site_preposition(const Scene& scene) {
  if (scene.site == scene.frames().data()) return "in";
  return scene.is_wild_jump() ? "from" : "under";
}

std::string site_name(const Scene& scene) {
  const bool is_captured_exception = scene.snapshot.ending == Ending::exception && !scene.is_text();
  if (const ViewFrame* raiser = is_captured_exception ? default_blame(scene.stacks.front()) : nullptr)
    return who(raiser);
  const ViewFrame& site = *scene.site;
  const bool is_in_cuda_library =
      site.is_cuda() && site.library != nullptr && family_of_library(site.library->path) != nullptr;
  if (is_in_cuda_library) return release_name(*site.library);
  return scene.in_cuda() ? "a statically linked " + std::string(site.family->title) : who(&site);
}

std::string_view phase_phrase(const Scene& scene) {
  switch (scene.phase) {
    case Phase::exit: return ", during exit";
    case Phase::static_init: return ", during static initialisation";
    case Phase::thread_exit: return ", while a thread was ending";
    case Phase::python_exit: return ", while Python was shutting down";
    case Phase::unloading: return ", during dlclose";
    case Phase::running: break;
  }
  if (scene.in_callback()) return ", in a host callback";
  return scene.stacks.front().started_by != nullptr ? ", on one of CUDA's threads" : "";
}

std::string ending_phrase(const Scene& scene) {
  const Snapshot& snapshot = scene.snapshot;
  if (!snapshot.ending) return "No crash: stopped";
  if (snapshot.ending == Ending::stuck) return "Stuck";
  if (snapshot.signal) return signal_name(snapshot.signal->number);
  if (snapshot.ending == Ending::went_on) return "An error that the program went on after";
  if (snapshot.ending == Ending::killed) return "Ended from outside";
  if (snapshot.ending == Ending::exception) return "An uncaught exception";
  if (snapshot.exit_status) return fmt::format("Exit status {}", *snapshot.exit_status);
  return std::ranges::all_of(snapshot.messages, &Message::was_survived) ? "A crash" : "An error";
}

std::string object_name(const Life& life) {
  return fmt::format("{} {}", life.pool ? noun_for(life.pool) : type_of(life.kind).title,
                     type_of(life.kind).is_integer ? std::to_string(life.address) : hex(life.address));
}

}  // namespace

std::string culprit(const Scene& scene) {
  return who(scene.stall ? scene.stall->subject->place : default_blame(scene.stacks.front()));
}

std::string call_phrase(const Scene& scene) {
  if (scene.api != nullptr) return scene.call;
  return scene.in_cuda() ? "the " + std::string(scene.site->family->title) : "CUDA";
}

std::string fault_sentence(const Scene& scene) {
  const auto address = scene.fault_address();
  if (!address) return "";
  if (const Life* memory = scene.faulted_allocation()) {
    return fmt::format("The address {:#x} is {} into the {} ({}), {}.", *address,
                       count_of(*address - memory->address, "byte"), object_name(*memory),
                       byte_size(memory->size.value_or(0)), life_phrase(scene.snapshot, *memory));
  }
  if (scene.snapshot.fault_region)
    return fmt::format("The address {:#x} {}.", *address, region_phrase(*scene.snapshot.fault_region));
  if (scene.region() == RegionKind::null_page)
    return fmt::format("The address {:#x} {}.", *address, region_phrase({RegionKind::null_page}));
  return scene.access_was_denied() ? fmt::format("The address {:#x} is mapped, but not for this access.", *address)
                                   : "";
}

std::string quotation(const Scene& scene, const SeenError& error) {
  return error.is_recorded ? failure_sentence(scene) : fmt::format("The process said: \"{}\"", error.quote);
}

std::string_view giver_of_reason(const BadCall& error) {
  const auto& frames = error.call.thread.frames;
  const Family* family = frames.empty() ? nullptr : family_of_function(frames.front().function);
  const bool has_own_words = family != nullptr && family->statuses.last_error != cuda_libraries::LastError::none;
  return has_own_words ? family->title : "the driver";
}

std::string failure_sentence(const Scene& scene) {
  BadCall first = *scene.failure->error;
  first.call = *scene.failure->event;
  return fmt::format(
      "The first error: {}.{}", failure_phrase(scene.snapshot, first),
      first.reason.empty()
          ? ""
          : fmt::format(" {}'s reason: \"{}\"", capitalised(std::string(giver_of_reason(first))), first.reason));
}

std::string headline(const Scene& scene) {
  if (scene.snapshot.log && !scene.snapshot.ending) return log_headline(*scene.snapshot.log);
  if (const auto& kernel = scene.snapshot.kernel; kernel && !scene.is_text())
    return fmt::format("{} in {}", kernel->exception.empty() ? "Stopped on the GPU" : "A fault on the GPU",
                       kernel_phrase(*kernel));
  if (scene.suspect_of_only_line != nullptr) return "A fault on the GPU in a kernel of " + culprit(scene);
  std::string text = ending_phrase(scene);
  if (scene.refused_launch != nullptr)
    return fmt::format("A refused launch of {}", kernel_phrase(scene.refused_launch->kernel));
  if (scene.memory && !scene.snapshot.signal) return "Out of GPU memory";
  if (scene.failure && scene.snapshot.ending == Ending::exit)
    return fmt::format("{}, after {} failed in {}", text, call_phrase(scene),
                       replace_all(culprit(scene), "code in ", ""));
  if (const auto address = scene.fault_address()) text += fmt::format(" {} {:#x}", access_verb(scene), *address);
  if (scene.site != nullptr)
    text += fmt::format(" {} {}", site_preposition(scene), replace_all(site_name(scene), "code in ", ""));
  return text + std::string(phase_phrase(scene));
}

std::string_view step_verb(StepKind kind) {
  switch (kind) {
    case StepKind::created: return "created";
    case StepKind::allocated: return "allocated";
    case StepKind::destroyed: return "destroyed";
    case StepKind::freed: return "freed";
    case StepKind::used: return "used";
    case StepKind::destroyed_again: return "destroyed again";
    case StepKind::freed_again: return "freed again";
    case StepKind::called: return "called";
    case StepKind::failed: return "failed";
    case StepKind::queued: return "queued";
    case StepKind::launched: return "launched";
    case StepKind::replayed: return "replayed";
    case StepKind::waited: return "waited for";
    case StepKind::reset: return "context ended";
    case StepKind::forked: return "forked";
    case StepKind::unloaded: return "unloaded";
    case StepKind::exited: break;
  }
  return "exit began";
}

std::string line_phrase(const HistoryStep& step) { return line_phrase(step, step.caller()); }

std::string line_phrase(const HistoryStep& step, const ViewFrame* caller) {
  if (step.event->is_in_backward_pass) {
    const bool has_line = caller != nullptr && caller->role == Role::python;
    return has_line ? "in the backward pass, " + where(caller) : "in the backward pass";
  }
  if (caller == nullptr)
    return step.api.empty() && step.kind == StepKind::allocated ? "at a line that is not known" : "";
  const ViewFrame* package = package_frame_in(step.stack);
  return package != nullptr && package != caller ? fmt::format("{} under {}", where(package), who(caller))
                                                 : where(caller);
}

std::string step_phrase(const HistoryStep& step) {
  const std::string line = line_phrase(step);
  return fmt::format("{}{}{}", step_verb(step.kind), step.api.empty() ? "" : " by " + step.api,
                     line.empty() ? "" : " " + line);
}

std::string life_phrase(const Snapshot& snapshot, const Life& life) {
  std::vector<std::string> phrases;
  for (const HistoryStep& step : history_of(snapshot, life)) phrases.push_back(step_phrase(step));
  if (died_in_shutdown(snapshot, life)) phrases.back() = "destroyed when CUDA shut down";
  return join(phrases, ", ");
}

std::string failure_phrase(const Snapshot& snapshot, const BadCall& error) {
  const HistoryStep step(snapshot, error.call, StepKind::failed);
  const std::string called = step.stack.frames.empty() ? "" : step.stack.frames.front().name;
  const CudaError* known = error_returned(called, error.status);
  return fmt::format("{}{} failed with status {}{}{}", called,
                     step.api != called && !step.api.empty() ? ", under " + step.api + "," : "", error.status,
                     known != nullptr ? fmt::format(" ({})", known->text) : "",
                     step.caller() != nullptr ? " " + where(step.caller()) : "");
}

std::string misuse_sentence(const Snapshot& snapshot, const Life& life, std::string_view api, const ViewFrame* user) {
  return fmt::format("The {} was {}, and {}{} {}.", object_name(life), life_phrase(snapshot, life),
                     step_verb(misuse_of(life, api)), api.empty() ? "" : fmt::format(" by {}", api), where(user));
}

}  // namespace cuda_why
