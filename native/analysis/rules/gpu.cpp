// Failures of the GPU, of its kernels, and of the libraries that launch them.
#include "analysis/rules/rule.hpp"
#include "analysis/signs/fence.hpp"
#include "analysis/signs/job.hpp"
#include "analysis/signs/kernels.hpp"
#include "analysis/signs/memory.hpp"
#include "analysis/signs/ordinary.hpp"
#include "analysis/words/fence.hpp"
#include "analysis/words/races.hpp"
#include "analysis/words/tensors.hpp"

namespace cuda_why {
namespace {

using enum Cause;
using E = ErrorKind;

template <ErrorKind kind>
void act_on_xid(const Scene& scene, Advice& advice) {
  Remedies actions;
  for (const SeenError& error : scene.errors) {
    if (error.kind == kind && error.xid != nullptr)
      actions.add(Remedy::from_sentence(Action::as_documented, error.xid->action));
  }
  if (actions.empty()) return;
  advice.fixes.drop(Action::check_hardware);  // The Xid is known, so there is no need to look it up.
  advice.fixes.insert(advice.fixes.begin(), actions.begin(), actions.end());
}

bool has_suspects(const Scene& scene) { return !narrow_suspects(scene.snapshot).suspects.empty(); }

bool asked_for_dump(const Scene& scene) { return scene.snapshot.recording && scene.snapshot.recording->asked_for_dump; }

void find_kernel(const Scene& scene, Advice& advice) {
  if (has_suspects(scene)) advice.blame = nullptr;
  advice.fixes.add(asked_for_dump(scene) ? remedy::kSanitizeKernels : remedy::kNameKernelAndLaunch);
}

void find_kernel_or_xid(const Scene& scene, Advice& advice) {
  find_kernel(scene, advice);
  advice.fixes.add(remedy::kFindXid);
  act_on_xid<E::gpu_unclear>(scene, advice);
}

// Returns "The kernel k (a.cu:3), launched in main (a.cu:9),", and sets the blame and history to match.
std::string kernel_and_launch(const Scene& scene, Advice& advice) {
  std::string kernel = capitalised(kernel_phrase(scene.snapshot.kernel.value_or(Kernel{})));
  const Launch* launch = scene.launch();
  if (scene.suspect_of_only_line != nullptr) {
    advice.blame = launcher_of(scene.suspect_of_only_line->kernel, scene.stacks.front());
    return fmt::format("One of the kernels below, launched {},", where(advice.blame));
  }
  if (launch == nullptr && !scene.is_text()) advice.blame = nullptr;
  if (launch == nullptr && !asked_for_dump(scene)) advice.next_step = remedy::kFindLaunch;
  if (launch == nullptr) return has_suspects(scene) ? "One of the kernels below" : kernel;
  advice.blame = launcher_of(*scene.snapshot.kernel, scene.stacks.front());
  const std::string line = line_phrase({scene.snapshot, launch->call, StepKind::launched}, advice.blame);
  if (!launch->replay) return line.empty() ? kernel : fmt::format("{}, launched {},", kernel, line);
  advice.history.emplace_back(scene.snapshot, *launch->replay, StepKind::replayed);
  return fmt::format("{}, captured {} and replayed {},", kernel, line, where(advice.history.back().caller()));
}

void doubt_if_neighbour_overran(const Scene& scene, Advice& advice) {
  if (neighbour_may_have_overrun(scene).is_yes()) advice.next_step = remedy::kTryFence;
}

bool has_source_line(const Kernel& kernel) {
  return std::ranges::any_of(kernel.frames, [](const SourceLine& frame) { return frame.line > 0; });
}

void warn_of_narrow_offsets(const Kernel& kernel, Advice& advice) {
  constexpr uint64_t kMostFor32Bits = uint64_t{1} << 31;
  const KernelArgument* large = find_where(kernel.arguments, [](const KernelArgument& each) {
    const std::optional<Life>& buffer = each.tensor ? each.tensor : each.life;
    return buffer && buffer->size.value_or(0) > kMostFor32Bits;
  });
  if (large == nullptr || !is_address_fault(kernel)) return;
  advice.fixes.change_code(
      "The buffer of {} is over 2 GiB, so a 32-bit offset into it may overflow. Widen the index before multiplying: "
      "to size_t in CUDA, or with .to(tl.int64) in Triton.",
      argument_name(kernel, *large));
}

void explain_exception(const Scene& scene, Advice& advice) {
  const Kernel& kernel = *scene.snapshot.kernel;
  const KernelFault* fault = kernel_fault_named(kernel.exception);
  const bool has_line = has_source_line(kernel);
  std::string what_it_did = kernel.exception.empty() ? "was running when the driver wrote its dump" : "faulted";
  if (fault != nullptr) what_it_did = fault->meaning;
  advice.summary = fmt::format("{} {}.", kernel_and_launch(scene, advice), what_it_did);
  if (!kernel_is_not_users(scene).is_yes()) warn_of_narrow_offsets(kernel, advice);
  if (const std::string condition = kernels_assertion(scene); !condition.empty()) {
    advice.fixes.change_code("Find the input of that kernel for which `{}` is false.", condition);
  } else if (fault != nullptr) {
    advice.fixes.change_code("{}", has_line ? fault->check : replace_all(fault->check, "on that line", "in it"));
  }
  const auto was_filled_before = [](const KernelArgument& it) { return it.last_use.has_value(); };
  if (is_address_fault(kernel) && std::ranges::count_if(kernel.arguments, was_filled_before) > 1)
    advice.fixes.change_code(
        "If it takes an index from one of its inputs, check that input's values: the kernel may be right.");
  if (!has_line && !kernel.is_inferred) advice.fixes.add(remedy::kBuildWithLineInfo);
  doubt_if_neighbour_overran(scene, advice);
  if (fence_may_have_misaligned_it(scene).is_yes()) advice.next_step = remedy::kFenceWithUsualAlignment;
}

void explain_only_line(const Scene& scene, Advice& advice) {
  const KernelFault* fault = kernel_fault_named(exception_of(scene.snapshot));
  advice.summary =
      fmt::format("{} {}.", kernel_and_launch(scene, advice), fault != nullptr ? fault->meaning : "faulted");
  if (const std::string condition = kernels_assertion(scene); !condition.empty()) {
    advice.fixes.change_code("Find the input of that line for which `{}` is false.", condition);
  } else {
    advice.fixes.change_code("Check the indices, sizes and strides that are given to that line.");
  }
  if (!asked_for_dump(scene)) advice.next_step = remedy::kNameKernelAndLaunch;
}

void explain_overwrite(const Scene& scene, Advice& advice) {
  const Snapshot& snapshot = scene.snapshot;
  const KernelArgument& input = *overwritten_argument(snapshot);
  const Kernel writer{.name = input.neighbours_use->kernel};
  const Life& overrun = input.overwrite->overrun_tensor;
  advice.blame = launcher_of(writer, scene.stacks.front());
  advice.summary = fmt::format("{}, launched {}, wrote past the end of the {} {}, into the one {}.",
                               capitalised(kernel_phrase(writer)), where(advice.blame), noun_for(overrun.pool),
                               step_phrase(history_of(snapshot, overrun).front()),
                               step_phrase(history_of(snapshot, *input.tensor).front()));
  const std::string victims_line =
      scene.launch() != nullptr ? line_phrase({snapshot, scene.launch()->call, StepKind::launched}) : "";
  advice.summary +=
      fmt::format(" {}{} was then given that, and is only its victim.", capitalised(kernel_phrase(*snapshot.kernel)),
                  victims_line.empty() ? "" : " " + victims_line);
  advice.fixes.change_code("Bound the index in {} by the buffer's size: the last block may need an `if`, or a mask.",
                           kernel_title(writer.name));
}

void explain_overrun(const Scene& scene, Advice& advice) {
  const Kernel& kernel = *scene.snapshot.kernel;
  const std::vector<const KernelArgument*> buffers = fenced_arguments(scene);
  const std::string buffer = buffers.size() == 1 ? fenced_buffer_phrase(scene.snapshot, *buffers.front())
                                                 : fmt::format("one of its {} buffers", buffers.size());
  advice.summary = fmt::format("{} ran {} {}.", kernel_and_launch(scene, advice),
                               overrun_phrase(*scene.snapshot.recording->fence), buffer);
  const std::string_view place = has_source_line(kernel) ? "on that line" : "in that kernel";
  if (kernel_is_not_users(scene).is_yes()) {
    advice.fixes.change_code("Check the indices, sizes and strides that are given to that operation.");
  } else if (scene.snapshot.recording->fence->is_at_start) {
    advice.fixes.change_code("Keep the index {} from going below 0, as it may for the first thread's neighbour.",
                             place);
  } else {
    advice.fixes.change_code("Bound the index {} by the buffer's size: the last block may need an `if`, or a mask.",
                             place);
  }
  if (!kernel_is_not_users(scene).is_yes()) warn_of_narrow_offsets(kernel, advice);
  if (!has_source_line(kernel) && !kernel.is_inferred) advice.fixes.add(remedy::kBuildWithLineInfo);
  if (buffers.size() > 1) advice.next_step = remedy::kFindOverrunBuffer;
}

// The sanitizer's host stack is that of the launch, so there is no need to run the job again for it.
void explain_bad_access(const Scene& scene, Advice& advice) {
  const Kernel& kernel = *scene.snapshot.kernel;
  advice.summary = fmt::format("{} {}.", capitalised(kernel_phrase(kernel)), access_phrase(*kernel.access));
  advice.fixes.change_code("{}", access_fix(kernel));
  if (advice.fixes.empty()) advice.next_step = remedy::kFindLaunch;
  if (!has_source_line(kernel)) advice.fixes.add(remedy::kBuildWithLineInfo);
}

void explain_assertion(const Scene& scene, Advice& advice) {
  const Assertion& assertion = *known_assertion(scene);
  advice.summary = fmt::format("{} {} checks that, and stopped.", assertion.meaning, kernel_and_launch(scene, advice));
  const std::string condition = kernels_assertion(scene);
  if (const auto values = assertion.words.find(condition))
    advice.fixes.change_code("{}", with_groups_of(*values, assertion.check_of_values));
  advice.fixes.change_code("{}", assertion.check);
  doubt_if_neighbour_overran(scene, advice);
}

void explain_race(const Scene& scene, Advice& advice) {
  const KernelArgument& argument = *raced_argument(scene);
  const EarlierUse& writer = *argument.last_use;
  const std::string reader = kernel_and_launch(scene, advice);
  const Address stream = scene.launch() != nullptr ? scene.launch()->stream.value_or(0) : 0;
  const std::optional<Life>& buffer = argument.tensor ? argument.tensor : argument.life;
  const std::string made = buffer ? " " + step_phrase(history_of(scene.snapshot, *buffer).front()) : "";
  advice.summary = fmt::format("{} ran on {} without waiting for its input. The buffer{} is written by {}.", reader,
                               stream_phrase(stream), made, use_phrase(scene.snapshot, writer));
  advice.history.emplace_back(scene.snapshot, writer.call, StepKind::launched);
  advice.fixes.change_code("Before that launch, make its stream wait for the other: {}.",
                           how_to_wait(buffer ? buffer->pool : std::nullopt));
}

void explain_freed_argument(const Scene& scene, Advice& advice) {
  const KernelArgument& argument = *freed_argument(scene);
  advice.summary = kernel_and_launch(scene, advice);
  // A framework's block was allocated for some other tensor, and freed only when its cache was emptied.
  const Life& life = argument.tensor && argument.tensor->destroyed ? *argument.tensor : *argument.life;
  for (HistoryStep& step : history_of(scene.snapshot, life)) advice.history.push_back(std::move(step));
  const HistoryStep& end = advice.history.back();
  advice.summary += fmt::format(" was given memory that had been {}: {}.", step_phrase(end),
                                argument_name(*scene.snapshot.kernel, argument));
  if (scene.launch() != nullptr && scene.launch()->replay) {
    advice.fixes.change_code(
        "A graph keeps the addresses that it was captured with. Keep that buffer for as long as the graph, "
        "and copy new data into it.");
  } else if (life.pool) {
    advice.fixes.change_code("A raw pointer does not keep its {0} alive. Keep the {0} itself until the kernel has run.",
                             noun_for(life.pool));
  } else {
    advice.fixes.change_code("Keep that buffer until the kernel has run: move the {} {} after it.", end.api,
                             where(end.caller()));
  }
}

void explain_host_argument(const Scene& scene, Advice& advice) {
  advice.summary = fmt::format("{} was given a pointer to host memory: {}.", kernel_and_launch(scene, advice),
                               argument_name(*scene.snapshot.kernel, *host_argument(scene)));
}

void make_room_for_library(const Scene& scene, Advice& advice) {
  if (const SeenError* error = error_with_advice(scene, {E::library_start})) advice.fixes = documented_fixes(*error);
}

void explain_bug(const BugMatch& match, Advice& advice) {
  advice.bug = match.bug;
  advice.summary = match.bug->summary;
  advice.fixes.add(Remedy::from_sentence(Action::as_documented, match.bug->fix));
  if (!match.is_checked && !match.missing.empty())
    advice.next_step =
        Remedy::from_sentence(Action::investigate, fmt::format("Find out {}.", join(match.missing, " and ")));
}

void explain_matched_bug(const Scene& scene, Advice& advice) { explain_bug(*scene.bug, advice); }
void explain_foreseen_bug(const Scene& scene, Advice& advice) { explain_bug(*scene.foreseen, advice); }

// clang-format off
constexpr auto kGpuRules = std::to_array<Rule>({
    {.id = {gpu_fault, "firmware"}, .needs = SIGNS(xid_blames_driver), .proves = SIGNS(said<E::gpu_hardware>),
     .notes = SIGNS(xid_is_known), .responsible = Responsible::environment, .retry = Retry::elsewhere,
     .summary = "The driver or the GPU's firmware failed. The program only noticed it.",
     .advise = act_on_xid<E::gpu_hardware>},
    {.id = {gpu_fault, "nvswitch"}, .needs = SIGNS(nvswitch_failed), .proves = SIGNS(said<E::gpu_hardware>),
     .notes = SIGNS(xid_is_known), .responsible = Responsible::hardware,
     .summary = "An NVSwitch, which joins the node's GPUs, reported a fault of its own.",
     .advise = act_on_xid<E::gpu_hardware>},
    {.id = {gpu_fault, "hardware"}, .proves = SIGNS(said<E::gpu_hardware>), .notes = SIGNS(xid_is_known),
     .responsible = Responsible::hardware,
     .summary = "The GPU reported a fault of its own. The error sticks, so {noticer} only noticed it.",
     .fixes = {remedy::kFindXid}, .advise = act_on_xid<E::gpu_hardware>},
    {.id = {gpu_fault, "uncorrectable"}, .needs = SIGNS(kernel_met_hardware_error), .proves = SIGNS(kernel_faulted),
     .responsible = Responsible::hardware,
     .summary = "A kernel met an uncorrectable error in the GPU's shared memory. That is the hardware's fault.",
     .fixes = {remedy::kFindXid}, .advise = blame_nobody},
    {.id = {gpu_fault, "freed-argument"}, .needs = SIGNS(kernel_got_freed_memory), .proves = SIGNS(kernel_faulted),
     .notes = SIGNS(launch_was_recorded), .advise = explain_freed_argument},
    {.id = {gpu_fault, "host-argument"}, .needs = SIGNS(kernel_got_host_memory), .proves = SIGNS(kernel_faulted),
     .notes = SIGNS(launch_was_recorded),
     .fixes = {change_code("Copy the data to the GPU and pass that copy, or allocate it with cudaMallocManaged or "
                           "cudaMallocHost.")},
     .advise = explain_host_argument},
    {.id = {gpu_fault, "bad-access"}, .needs = SIGNS(sanitizer_found_bad_access), .proves = SIGNS(kernel_faulted),
     .advise = explain_bad_access},
    {.id = {gpu_fault, "overrun"}, .needs = SIGNS(kernel_faulted, kernel_had_fenced_buffer),
     .unless = SIGNS(kernel_got_freed_memory, kernel_got_host_memory, kernel_did_not_wait_for_its_data),
     .suggests = SIGNS(kernel_had_fenced_buffer), .against = SIGNS(kernel_is_not_users, kernel_got_null_pointer),
     .notes = SIGNS(launch_was_recorded), .advise = explain_overrun},
    {.id = {gpu_fault, "overwritten-input"}, .needs = SIGNS(input_was_overwritten),
     .suggests = SIGNS(input_was_overwritten), .advise = explain_overwrite},
    {.id = {gpu_fault, "race"}, .needs = SIGNS(kernel_faulted, kernel_did_not_wait_for_its_data),
     .suggests = SIGNS(kernel_did_not_wait_for_its_data),
     .advise = explain_race},
    {.id = {gpu_fault, "assertion"}, .needs = SIGNS(failed_known_assertion), .unless = SIGNS(input_was_overwritten),
     .suggests = SIGNS(kernel_faulted, said<E::kernel_fault>), .against = SIGNS(neighbour_may_have_overrun),
     .notes = SIGNS(launch_was_recorded, suspects_share_one_line), .advise = explain_assertion},
    {.id = {gpu_fault, "exception"}, .needs = SIGNS(either<kernel_faulted, dump_was_cut_short>),
     .unless = SIGNS(kernel_had_fenced_buffer, input_was_overwritten), .proves = SIGNS(kernel_faulted_by_itself),
     .against = SIGNS(neighbour_may_have_overrun, fence_may_have_misaligned_it),
     .notes = SIGNS(launch_was_recorded, allocator_may_hide_free), .advise = explain_exception},
    {.id = {gpu_fault, "launching-line"}, .needs = SIGNS(suspects_share_one_line),
     .suggests = SIGNS(suspects_share_one_line), .advise = explain_only_line},
    {.id = {gpu_fault, "watchdog"}, .proves = SIGNS(said<E::kernel_timeout>), .notes = SIGNS(last_good_wait_is_known),
     .summary = "A kernel ran for longer than this GPU allows, as when it also drives a display, and was stopped.",
     .fixes = {change_code("If the kernel is meant to take seconds, split it into shorter launches, or use a GPU "
                           "with no display. If not, look for a loop in it that never ends.")}},
    {.id = {gpu_fault, "kernel"}, .unless = SIGNS(said<E::wrong_build>, more_is_known_of_fault),
     .proves = SIGNS(said<E::kernel_fault, E::kernel_name>),
     .against = SIGNS(reset_destroyed_its_memory),
     .notes = SIGNS(said_kernel_name, xid_is_known, last_good_wait_is_known),
     .summary = "A kernel faulted on the GPU. The error sticks, so {noticer} only noticed it.", .advise = find_kernel},
    {.id = {gpu_fault, "kernel-or-hardware"}, .unless = SIGNS(more_is_known_of_fault), .proves = SIGNS(said<E::gpu_unclear>),
     .notes = SIGNS(xid_is_known, last_good_wait_is_known), .responsible = Responsible::unknown,
     .summary = "Work on the GPU failed in a way that a kernel's bug or the GPU itself can cause. The error sticks, "
                "so {noticer} only noticed it.", .advise = find_kernel_or_xid},
    {.id = {gpu_fault, "library-launch"}, .needs = SIGNS(said<E::library_launch>),
     .summary = "A library could not run its kernel. Most often an earlier kernel had faulted, such as on an index "
                "out of range.",
     .fixes = {investigate("Check the indices and shapes that lead here; a run on the CPU gives a clearer error.")},
     .next_step = remedy::kNameEarlierKernel},

    {.id = {out_of_memory, "library-start"}, .needs = SIGNS(said<E::library_start>), .unless = SIGNS(gpu_had_room),
     .summary = "A library could not make its handle or workspace. Most often the GPU's memory is full, or an "
                "earlier kernel had faulted.",
     .next_step = remedy::kBlockOnLaunches, .advise = make_room_for_library},
    {.id = {library_mismatch, "no-handle"}, .needs = SIGNS(said<E::library_start>, gpu_had_room),
     .summary = "cuDNN could not make its handle, though the GPU had room. It may not be of the release that the "
                "framework or the driver needs.",
     .fixes = {remedy::kInstallMatchingCudnn, remedy::kOneInstallation}, .next_step = remedy::kCheckEnvironment},

    {.id = {library_bug, "known"}, .needs = SIGNS(failure_matches_known_bug), .unless = SIGNS(signal_was_sent),
     .suggests = SIGNS(failure_matches_known_bug),
     .advise = explain_matched_bug},
    {.id = {library_bug, "foreseen"}, .about = About::bug, .needs = SIGNS(version_has_known_bug),
     .suggests = SIGNS(version_has_known_bug),
     .advise = explain_foreseen_bug},
});
// clang-format on

}  // namespace

std::span<const Rule> gpu_rules() { return kGpuRules; }

}  // namespace cuda_why
