#include "analysis/facts/suspects.hpp"

#include <csignal>
#include <functional>

#include "analysis/facts/blame.hpp"
#include "knowledge/kernel_faults.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

bool names_bad_address(std::string_view exception) {
  return is_one_of(exception, {"illegal-address", "device-illegal-address", "lane-illegal-address", "mmu-fault",
                               "invalid-address-space"});
}

bool has_failed_assertion(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.messages, [](const Message& it) { return contains(it.text, "] Assertion `"); });
}

bool has_bad_pointer(const Suspect& suspect) {
  return std::ranges::any_of(suspect.kernel.arguments, [&](const KernelArgument& each) {
    return points_to_freed_block(suspect.kernel, each) || (suspect.is_users && points_to_host(suspect.kernel, each));
  });
}

// A test that none passes tells nothing.
void keep_those(RemainingSuspects& remaining, NarrowedBy reason, auto passes) {
  if (std::ranges::none_of(remaining.suspects, passes)) return;
  const bool has_dropped_any = std::erase_if(remaining.suspects, std::not_fn(passes)) > 0;
  if (has_dropped_any || remaining.reason != NarrowedBy::dump) remaining.reason = reason;
}

// With a dump's bare words, a structure's padding cannot be told from its members.
bool is_surely_argument(const Kernel& kernel, const KernelArgument& argument) {
  return argument.number != 0 || !argument.type.empty() || !contains(kernel.name, "(");
}

// Empty if the kernel that faulted may be none of them, or if its launch is known already.
RemainingSuspects suspects_that_explain_fault(const Snapshot& snapshot) {
  if (!snapshot.gpu_work || !snapshot.recording || snapshot.recording->launch) return {};
  const bool crashed_on_host = snapshot.signal && snapshot.signal->number != SIGABRT;
  const bool was_reset = !snapshot.recording->casualties.empty();  // After that any kernel faults.
  if (crashed_on_host || was_reset || exception_of(snapshot).empty()) return {};

  RemainingSuspects remaining = narrow_suspects(snapshot);
  const bool has_own_evidence = remaining.reason != NarrowedBy::nothing && remaining.reason != NarrowedBy::users_kernel;
  const bool may_be_unseen = snapshot.gpu_work->has_unseen_launches && !has_own_evidence;
  return may_be_unseen ? RemainingSuspects{} : remaining;
}

std::optional<std::pair<std::string, int>> users_line_of(const Snapshot& snapshot, const Suspect& suspect) {
  const StackView stack = view_stack(snapshot, suspect.launch.call.thread);
  const ViewFrame* frame = launcher_of(suspect.kernel, stack);
  if (frame == nullptr || frame->line == 0 || !is_users_own(*frame)) return std::nullopt;
  return std::pair(frame->file, frame->line);
}

}  // namespace

bool is_address_fault(const Kernel& kernel) { return names_bad_address(kernel.exception); }

bool is_host_memory(const KernelArgument& argument) {
  using enum RegionKind;
  return !argument.life && has(std::array{heap, freed_chunk, stack, library}, argument.region);
}

bool points_to_freed_block(const Kernel& kernel, const KernelArgument& argument) {
  const bool is_unmapped_tensor =
      argument.fence && argument.fence->is_unmapped && argument.tensor && argument.tensor->destroyed;
  const bool is_gone = is_unmapped_tensor || (argument.life && argument.life->destroyed);
  return is_gone && is_surely_argument(kernel, argument);
}

// A structure often has members that are only for the host.
bool points_to_host(const Kernel& kernel, const KernelArgument& argument) {
  if (argument.member_offset || !is_surely_argument(kernel, argument)) return false;
  const bool is_unregistered_mapping =
      !argument.type.empty() && !argument.life && argument.region == RegionKind::anonymous;
  return is_host_memory(argument) || is_unregistered_mapping;
}

RemainingSuspects narrow_suspects(const Snapshot& snapshot) {
  RemainingSuspects remaining;
  if (!snapshot.gpu_work) return remaining;
  for (const Suspect& suspect : snapshot.gpu_work->suspects) remaining.suspects.push_back(&suspect);

  if (snapshot.kernel && !snapshot.kernel->is_inferred && !snapshot.kernel->name.empty()) {
    std::erase_if(remaining.suspects, [&](const Suspect* it) { return it->kernel.name != snapshot.kernel->name; });
    remaining.reason = NarrowedBy::dump;
  }
  const std::string_view exception = exception_of(snapshot);
  if (exception == "assertion") {
    keep_those(remaining, NarrowedBy::assertion,
               [](const Suspect* it) { return it->assertion != AssertionMatch::none; });
    keep_those(remaining, NarrowedBy::assertion,
               [](const Suspect* it) { return it->assertion == AssertionMatch::name; });
    return remaining;  // Frameworks' kernels check their input, so here the user's own are no more suspect than they.
  }
  keep_those(remaining, NarrowedBy::users_kernel, [](const Suspect* it) { return it->is_users; });
  if (names_bad_address(exception))
    keep_those(remaining, NarrowedBy::bad_pointer, [](const Suspect* it) { return has_bad_pointer(*it); });
  return remaining;
}

void adopt_only_suspect(Snapshot& snapshot) {
  const RemainingSuspects remaining = suspects_that_explain_fault(snapshot);
  if (remaining.suspects.size() != 1) return;
  const Suspect& suspect = *remaining.suspects.front();
  const Kernel dumped = snapshot.kernel.value_or(Kernel{});
  Kernel adopted = suspect.kernel;
  adopted.exception = exception_of(snapshot);
  adopted.pc = dumped.pc;
  adopted.frames = dumped.frames;
  adopted.is_inferred = dumped.name.empty();
  snapshot.kernel = std::move(adopted);
  snapshot.recording->launch = suspect.launch;
}

const Suspect* first_suspect_of_only_line(const Snapshot& snapshot) {
  const RemainingSuspects remaining = suspects_that_explain_fault(snapshot);
  if (remaining.suspects.size() < 2) return nullptr;
  // The list is cut short after its least likely suspects, so only if all are left may there be more like them.
  const GpuWork& work = *snapshot.gpu_work;
  if (remaining.suspects.size() == work.suspects.size() && work.suspect_count > work.suspects.size()) return nullptr;
  const auto line = users_line_of(snapshot, *remaining.suspects.front());
  const auto is_from_that_line = [&](const Suspect* it) { return users_line_of(snapshot, *it) == line; };
  return line && std::ranges::all_of(remaining.suspects, is_from_that_line) ? remaining.suspects.front() : nullptr;
}

std::string_view exception_of(const Snapshot& snapshot) {
  if (snapshot.kernel && !snapshot.kernel->exception.empty()) return snapshot.kernel->exception;
  if (has_failed_assertion(snapshot)) return "assertion";
  if (!snapshot.recording) return "";
  for (const BadCall& error : snapshot.recording->errors) {
    if (!exception_behind(error.status).empty()) return exception_behind(error.status);
  }
  return "";
}

const KernelArgument* overwritten_argument(const Snapshot& snapshot) {
  if (!snapshot.kernel) return nullptr;
  return find_where(snapshot.kernel->arguments,
                    [](const KernelArgument& it) { return it.overwrite && it.neighbours_use && it.tensor; });
}

}  // namespace cuda_why
