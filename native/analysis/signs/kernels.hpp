// The kernel that faulted, and what it was given.
#pragma once

#include "analysis/facts/suspects.hpp"
#include "analysis/signs/recorded.hpp"
#include "analysis/words/kernels.hpp"
#include "knowledge/failed_check.hpp"
#include "knowledge/kernel_faults.hpp"

namespace cuda_why {

inline Answer kernel_faulted(const Scene& scene) {
  const auto& kernel = scene.snapshot.kernel;
  if (!kernel || kernel->exception.empty()) return false;
  if (kernel->access) return yes(reported, "compute-sanitizer found an invalid {}.", kernel->access->description);
  if (kernel->is_inferred) return true;  // launch_was_recorded says why.
  return yes(scene.is_text() ? reported : observed, "The GPU stopped it, and gave the reason `{}`.", kernel->exception);
}

inline Answer sanitizer_found_bad_access(const Scene& scene) {
  const auto& kernel = scene.snapshot.kernel;
  if (!kernel || !kernel->access) return false;
  const std::string target = address_phrase(*kernel->access);
  return yes_if(true, reported, target.empty() ? "" : fmt::format("The address {}.", target));
}

inline Answer kernel_met_hardware_error(const Scene& scene) {
  return scene.snapshot.kernel && scene.snapshot.kernel->exception == "cluster-memory-error";
}

// The driver writes a dump on a fault, unless someone asks for one.
inline Answer dump_was_cut_short(const Scene& scene) {
  const auto& kernel = scene.snapshot.kernel;
  return yes_if(kernel && kernel->exception.empty() && scene.snapshot.ending != Ending::stuck, assumed);
}

inline const KernelArgument* argument_where(const Scene& scene, auto predicate) {
  const auto& kernel = scene.snapshot.kernel;
  return kernel && is_address_fault(*kernel) ? find_where(kernel->arguments, predicate) : nullptr;
}

inline const KernelArgument* freed_argument(const Scene& scene) {
  return argument_where(scene,
                        [&](const KernelArgument& it) { return points_to_freed_block(*scene.snapshot.kernel, it); });
}

// Without the record it may have been registered.
inline const KernelArgument* host_argument(const Scene& scene) {
  if (!scene.snapshot.recording) return nullptr;
  return argument_where(scene, [&](const KernelArgument& it) { return points_to_host(*scene.snapshot.kernel, it); });
}

// A kernel that is given a bad index faults, or fails an assertion, through no mistake of its own.
inline Answer kernel_faulted_by_itself(const Scene& scene) {
  Answer answer = kernel_faulted(scene);
  if (!answer.is_yes() || answer.basis != observed) return answer;
  const bool may_have_read_index =
      argument_where(scene, [](const KernelArgument& it) { return it.last_use.has_value(); }) != nullptr;
  const bool is_launch_unproven = scene.snapshot.gpu_work.has_value();
  if (may_have_read_index || is_launch_unproven || scene.snapshot.kernel->exception == "assertion")
    answer.basis = inferred;
  return answer;
}

inline const KernelArgument* raced_argument(const Scene& scene) {
  if (!scene.snapshot.kernel) return nullptr;
  return find_where(scene.snapshot.kernel->arguments, [](const KernelArgument& each) {
    return each.last_use && each.last_use->is_unordered && each.last_use->is_write;
  });
}

inline Answer kernel_did_not_wait_for_its_data(const Scene& scene) {
  return yes_if(raced_argument(scene) != nullptr, inferred,
                "No event, and no wait by the host, comes between those two launches.");
}

inline const KernelArgument* argument_with_busy_neighbour(const Scene& scene) {
  if (!scene.snapshot.kernel) return nullptr;
  return find_where(scene.snapshot.kernel->arguments,
                    [](const KernelArgument& it) { return it.neighbours_use.has_value(); });
}

inline Answer neighbour_may_have_overrun(const Scene& scene) {
  const KernelArgument* argument = argument_with_busy_neighbour(scene);
  if (argument == nullptr || !argument->tensor) return false;
  return yes(
      assumed,
      "Its input may have been overwritten. The tensor that ends where the one {} begins had just been given to {}.",
      step_phrase(history_of(scene.snapshot, *argument->tensor).front()),
      use_phrase(scene.snapshot, *argument->neighbours_use));
}

inline Answer input_was_overwritten(const Scene& scene) {
  const KernelArgument* argument = overwritten_argument(scene.snapshot);
  if (argument == nullptr) return false;
  // It is only inferred, because a kernel can also reach a tensor through a pointer that is stored on the GPU.
  return yes(inferred, "That launch changed the next tensor up to its byte {}, though no argument points into it.",
             argument->overwrite->bytes);
}

inline Answer suspects_share_one_line(const Scene& scene) {
  return yes_if(scene.suspect_of_only_line != nullptr, inferred,
                "Every launch that fits the fault, and had not been seen to finish, comes from that line.");
}

inline Answer kernel_got_freed_memory(const Scene& scene) { return freed_argument(scene) != nullptr; }
inline Answer kernel_got_host_memory(const Scene& scene) { return host_argument(scene) != nullptr; }

inline const Assertion* known_assertion(const Scene& scene) {
  const ViewFrame* python = find_where(scene.frames(), [](const ViewFrame& it) { return it.role == Role::python; });
  const std::string caller = python != nullptr ? python->name : "";
  for (const Message& message : scene.snapshot.messages) {
    if (const Assertion* said = assertion_in_message(message.text, caller)) return said;
  }
  const auto& kernel = scene.snapshot.kernel;
  return kernel && kernel->exception == "assertion" ? assertion_of_kernel(kernel->name, caller) : nullptr;
}

inline std::string kernels_assertion(const Scene& scene) {
  for (const Message& message : scene.snapshot.messages) {
    if (std::string condition = kernel_assertion_in(message.text); !condition.empty()) return condition;
  }
  return "";
}

inline Answer failed_known_assertion(const Scene& scene) { return known_assertion(scene) != nullptr; }

// From the process. Text that names a kernel is still worth quoting.
inline Answer more_is_known_of_fault(const Scene& scene) {
  if (scene.is_text()) return false;
  return kernel_faulted(scene).is_yes() || known_assertion(scene) != nullptr || scene.suspect_of_only_line != nullptr;
}

inline std::string why_it_is_that_launch(const Snapshot& snapshot) {
  const uint64_t count = snapshot.gpu_work ? snapshot.gpu_work->suspect_count : 0;
  const NarrowedBy reason = narrow_suspects(snapshot).reason;
  if (reason == NarrowedBy::dump)
    return "The kernel had ended by the time of the dump. Its last launches were all from that one place.";
  if (count <= 1) return "No other kernel had been launched since the last wait that succeeded.";
  const std::string start = fmt::format("Of the {} launches that had not been seen to finish, only this one", count);
  switch (reason) {
    case NarrowedBy::assertion: return start + " has the assertion that failed.";
    case NarrowedBy::bad_pointer: return start + " was given a bad pointer.";
    default: return start + " is not a framework's or NVIDIA's.";
  }
}

inline Answer launch_was_recorded(const Scene& scene) {
  const Launch* launch = scene.launch();
  if (launch == nullptr) return false;
  const bool was_chosen_among_suspects = scene.snapshot.gpu_work.has_value();
  if (was_chosen_among_suspects) return yes(inferred, "{}", why_it_is_that_launch(scene.snapshot));
  Answer answer = yes(observed, "The recorder saw that launch, with the same kernel, grid and arguments.");
  if (launch->other_places > 0)
    answer.sentences.add("It was then launched in just the same way from {}, which may be to blame instead.",
                         count_of(launch->other_places, "other place"));
  return answer;
}

inline Answer allocator_may_hide_free(const Scene& scene) {
  const KernelArgument* pooled = argument_where(scene, [&](const KernelArgument& each) {
    return each.life && !each.life->destroyed && !each.tensor &&
           !package_behind(history_of(scene.snapshot, *each.life).front().stack).empty();
  });
  if (pooled == nullptr) return false;
  return yes(
      assumed,
      "{} divides its allocations among many arrays, so one array's bounds, and whether it was freed, are not seen.",
      package_behind(history_of(scene.snapshot, *pooled->life).front().stack));
}

inline Answer last_good_wait_is_known(const Scene& scene) {
  const auto& recording = scene.snapshot.recording;
  if (!scene.failure || !recording->last_wait || recording->last_wait->time > scene.failure->event->time) return false;
  const HistoryStep wait(scene.snapshot, *recording->last_wait, StepKind::waited);
  return yes(observed, "The last wait for the GPU that succeeded was {} {}. The kernel ran after that.", wait.api,
             where(wait.caller()));
}

}  // namespace cuda_why
