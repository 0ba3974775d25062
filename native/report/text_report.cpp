#include "report/text_report.hpp"

#include "analysis/words/fence.hpp"
#include "analysis/words/names.hpp"
#include "analysis/words/waits.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/report_mark.hpp"
#include "report/gdb_advice.hpp"
#include "report/history_report.hpp"
#include "report/job_report.hpp"
#include "report/kernel_report.hpp"
#include "report/log_report.hpp"
#include "report/stack_text.hpp"
#include "report/wait_report.hpp"
#include "snapshot/enum_names.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// Indented as the frames' titles are.
void write_stack_note(Page& page, std::string_view text) { page.add("      ").line(text, Style::faint); }

// What stands above the stack that faulted: how it was found, and the instruction.
void write_fault_notes(Page& page, const Snapshot& snapshot) {
  if (snapshot.signal && snapshot.signal->handled)
    write_stack_note(page, "(a signal handler ran after this; its frames are left out)");
  for (const Library& library : snapshot.libraries) {
    if (library.version_source == "placement")
      write_stack_note(page,
                       fmt::format("(the addresses fit one place in the {} that was given)", release_name(library)));
  }
  if (!snapshot.instruction || snapshot.instruction->text.empty()) return;
  const Instruction& instruction = *snapshot.instruction;
  std::string text = "at `" + instruction.text + "`";
  if (instruction.access && instruction.base_value) {
    text += fmt::format(": {} through {} = {:#x}", with_article(name_of(*instruction.access)),
                        instruction.base_register, *instruction.base_value);
  }
  write_stack_note(page, text);
}

// The same for stacks that read alike.
std::string key_of(const StackView& stack) {
  std::string key;
  for (const ViewFrame& frame : stack.frames)
    key += fmt::format("{}:{}:{:x}\n", frame.function, frame.line,
                       frame.native != nullptr ? frame.native->pc.value_or(0) : 0);
  return key;
}

std::string recorded_stack_title(const Scene& scene) {
  const StepKind kind = *scene.recorded_focus;
  if (scene.suspect_of_only_line != nullptr) return "Stack of the first of those launches";
  if (kind == StepKind::allocated) return "Stack of those allocations";
  return kind == StepKind::launched ? "Stack of the launch" : "Stack of the call that failed";
}

// The stack that shows the failure best. That is not always the one on which the process ended.
void write_deciding_stack(Page& page, const Diagnosis& diagnosis) {
  const Scene& scene = *diagnosis.scene;
  if (scene.stall) return write_waiting_stacks(page, diagnosis);

  const ViewFrame* blame = diagnosis.verdict->blame;
  if (scene.recorded_focus) {
    page.heading(recorded_stack_title(scene));
    return write_recorded_stack(page, scene.stacks.front(), blame);
  }

  // After a kernel's fault, a host stack with none of the program's calls on it shows nothing.
  const bool is_beside_the_point = scene.snapshot.kernel && scene.caller == nullptr;
  if (scene.frames().empty() || is_beside_the_point) return;
  const StackView& stack = scene.stacks.front();
  const size_t count = scene.stacks.size();
  page.heading(count > 1 ? fmt::format("Stack of {}, one of {}", thread_title(*stack.thread), count) : "Stack");
  write_fault_notes(page, scene.snapshot);
  write_stack(page, stack, blame, StackLength::brief);
}

// The stacks to print, by their index, each with how many later ones are just like it. The thread in focus is always
// printed by itself.
std::map<size_t, size_t> distinct_stacks(const Scene& scene) {
  std::map<std::string, size_t> first_with_key;
  std::map<size_t, size_t> alike_counts;
  if (scene.snapshot.focus && !scene.stacks.empty()) alike_counts[0] = 0;
  for (size_t i = 1; i < scene.stacks.size(); ++i) {
    const auto [first, is_new] = first_with_key.try_emplace(key_of(scene.stacks[i]), i);
    alike_counts[first->second] += is_new ? 0 : 1;
  }
  return alike_counts;
}

std::string why_no_handles(const Scene& scene) {
  if (scene.is_text()) return "Text does not show handles; a core does.";
  if (scene.api != nullptr) return fmt::format("{} takes no handle that cuda-why knows.", scene.call);
  return "No CUDA call that takes a handle is on this thread's stack.";
}

}  // namespace

void write_diagnosis(Page& page, const Diagnosis& diagnosis) {
  const Scene& scene = *diagnosis.scene;
  const Finding& verdict = *diagnosis.verdict;
  page.line(diagnosis.headline, Style::alarm);
  page.heading("Cause: " + verdict_text(verdict));
  page.add("  ").line(verdict.summary);
  write_first_error(page, scene.snapshot, verdict.summary);
  page.bullets("Job", job_sentences(scene.snapshot, verdict.summary));
  if (scene.stall) page.bullets("Who waits for whom", wait_sentences(scene));
  page.bullets("Kernel", kernel_sentences(scene.snapshot));
  page.bullets("Launches that may have faulted", suspect_sentences(scene.snapshot));
  page.bullets("Evidence", without_repeats(verdict.evidence, scene.snapshot, verdict.summary));
  page.bullets("Against", verdict.against);
  page.bullets("Ruled out", verdict.ruled_out);
  page.numbered("Fix", sentences_of(verdict.fixes));
  if (!verdict.next_step.empty()) {
    page.heading("Next step");
    const auto wording = page.debugger() != nullptr ? next_step_in_gdb : sentence_of;
    page.add("  ").line(wording(verdict.next_step));
  }
  write_deciding_stack(page, diagnosis);
  write_history(page, verdict.history);

  Sentences near_misses;
  for (const NearMiss& miss : diagnosis.near_misses) near_misses.add("{}", miss.summary);
  page.bullets("Earlier mistakes, which may have done the damage", near_misses);
  if (verdict.is_only_possible() && !scene.stall) write_timeline(page, scene.snapshot);
  Sentences alternatives;
  for (const Finding& rival : diagnosis.alternatives) alternatives.add("{}: {}", verdict_text(rival), rival.summary);
  page.bullets("Other explanations", alternatives);
  page.bullets("Warnings, not the cause of this crash", diagnosis.warnings());
  if (const auto& recording = scene.snapshot.recording; recording && recording->fence)
    page.bullets("Coverage", coverage_sentences(*recording->fence));
  page.bullets("Missing information", scene.snapshot.gaps);
  page.add(responsibility(verdict))
      .line(" " + report_mark(verdict.rule, name_of(verdict.confidence), diagnosis.group), Style::faint);
}

void write_threads(Page& page, const Diagnosis& diagnosis) {
  const Scene& scene = *diagnosis.scene;
  for (const auto& [index, alike_count] : distinct_stacks(scene)) {
    const StackView& stack = scene.stacks[index];
    const bool has_crashed = index == 0 && diagnosis.verdict;
    std::string title = "Stack of " + thread_title(*stack.thread);
    if (has_crashed) title += ": " + diagnosis.headline;
    if (alike_count > 0) title += fmt::format(", and of {} more", alike_count);
    page.heading(title);
    if (has_crashed) write_fault_notes(page, scene.snapshot);
    write_stack(page, stack, diagnosis.blame(), StackLength::whole);
    if (!stack.thread->complete && !scene.is_text())
      write_stack_note(page, "(the stack could not be followed further)");
  }
  page.bullets("Missing information", scene.snapshot.gaps);
}

void write_handles(Page& page, const Scene& scene) {
  for (const Handle& handle : scene.snapshot.handles) {
    page.heading(fmt::format("{} {}, given to {}: {}", type_of(handle.kind).title,
                             handle.address ? hex(*handle.address) : "(value not found)", handle.api,
                             name_of(handle.state)));
    if (!handle.source.empty()) page.line("  Value from " + handle.source + ".");
    page.line(
        fmt::format("  {} because {}.", handle.state == HandleState::unknown ? "Unknown" : "Known", handle.basis));
    if (!scene.snapshot.recording) continue;
    for (const Life& life : scene.snapshot.recording->lives) {
      if (life.kind == handle.kind && life.address == handle.address)
        write_history(page, history_of(scene.snapshot, life));
    }
  }
  if (scene.snapshot.handles.empty()) page.line(why_no_handles(scene));
}

}  // namespace cuda_why
