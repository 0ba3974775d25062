#include "analysis/verdict/diagnosis.hpp"

#include "analysis/verdict/experiments.hpp"
#include "analysis/verdict/group_id.hpp"
#include "analysis/verdict/hazards.hpp"
#include "analysis/verdict/stuck.hpp"
#include "analysis/verdict/write_finding.hpp"

namespace cuda_why {
namespace {

// Whatever the cause, it helps to know who allocated the memory, and who queued the callback.
void add_recorded_context(const Scene& scene, Finding& verdict) {
  const auto& recording = scene.snapshot.recording;
  for (const HistoryStep& step : verdict.history) {
    if (step.kind == StepKind::forked || step.kind == StepKind::unloaded)
      verdict.evidence.add("It was {}.", step_phrase(step));
  }
  if (const Life* memory = scene.faulted_allocation()) {
    for (HistoryStep& step : history_of(scene.snapshot, *memory)) verdict.history.push_back(std::move(step));
  }
  if (recording && recording->callback && scene.in_callback()) {
    verdict.history.emplace_back(scene.snapshot, *recording->callback, StepKind::queued);
    verdict.evidence.add("The callback was {}.", step_phrase(verdict.history.back()));
  }
  if (scene.failure && scene.launch() == nullptr && !scene.memory) {
    verdict.evidence.add("{}", failure_sentence(scene));
    HistoryStep failed(scene.snapshot, *scene.failure->event, StepKind::failed);
    // The stack in focus shows the same, unless the program went on from there.
    const std::string shown = scene.snapshot.gpu_work ? culprit(scene) : who(verdict.blame);
    const bool is_elsewhere = who(failed.caller()) != shown && scene.refused_launch == nullptr;
    if (is_elsewhere && failed.caller() != nullptr) verdict.history.push_back(std::move(failed));
  }
  if (scene.snapshot.ending == Ending::went_on && verdict.cause == Cause::gpu_fault) {
    verdict.evidence.add("The program went on, but the error sticks: every later CUDA call of this process fails too.");
    verdict.fixes.change_code(
        "Catching such an error does not help. Check the input on the host first, and let the "
        "process end and be restarted if one gets through.");
  }
  std::ranges::stable_sort(verdict.history, {}, [](const HistoryStep& step) { return step.event->time; });
}

// A recording adds nothing to an error that the program found and worded itself.
Remedy next_step_for_text(const Scene& scene) {
  const bool crashed = scene.snapshot.signal || !scene.stacks.front().thread->frames.empty();
  return crashed || said_cuda_error(scene).is_yes() ? Remedy(remedy::kRecordForText) : Remedy();
}

Remedy general_next_step(const Scene& scene) {
  if (scene.is_text()) return next_step_for_text(scene);
  const bool lacks_files = std::ranges::any_of(scene.frames(), &ViewFrame::lacks_file);
  if (lacks_files) return remedy::kGiveSysroot;
  if (scene.in_cuda() && !scene.snapshot.recording) return remedy::kRecordHandles;
  if (scene.failure)
    return Remedy::from_sentence(Action::investigate, "Check that call's arguments against its documentation.");
  if (scene.snapshot.ending == Ending::exit)
    return Remedy::from_sentence(Action::investigate, "Read the last lines that the program printed.");
  if (scene.in_cuda() || said_cuda_error(scene).is_yes()) return remedy::kSanitizeApiErrors;
  return remedy::kSanitizeBadAccess;
}

bool is_group_id(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// A blank one, if this release has none of that id.
Rule rule_named(std::string_view id) {
  for (const Rule* rule : all_rules()) {
    if (name_of(rule->id.cause) == before(id, "/") && rule->id.name == after(id, "/")) return *rule;
  }
  return {};
}

// The report was made from the process itself, so it knew more than the log that holds it.
void repeat_report(const QuotedReport& report, Diagnosis& diagnosis) {
  diagnosis.log("The text holds a report of cuda-why's, so that is repeated, and no rule is asked about the ending.");
  Finding& verdict = diagnosis.verdict.emplace();
  verdict.cause = value_named<Cause>(report.cause).value_or(Cause::unknown);
  verdict.rule = report.rule.empty() ? fmt::format("{}/quoted", name_of(verdict.cause)) : report.rule;
  for (const Confidence each : {Confidence::likely, Confidence::certain}) {
    if (name_of(each) == report.confidence) verdict.confidence = each;
  }
  add_responsibility(rule_named(verdict.rule), verdict);
  verdict.responsible = value_named<Responsible>(report.responsible).value_or(verdict.responsible);
  verdict.summary = report.summary;
  verdict.evidence.add_all(report.evidence);
  const auto& log = diagnosis.snapshot().log;
  verdict.evidence.add("This repeats a report that cuda-why made of the process itself. It is in the text{}.",
                       log && log->first_error ? fmt::format(", from line {}", log->first_error->number) : "");
  for (const std::string& each : report.fixes) verdict.fixes.add(Remedy::from_sentence(Action::as_documented, each));
  if (verdict.is_only_possible()) verdict.next_step = general_next_step(*diagnosis.scene);
  if (!report.headline.empty()) diagnosis.headline = report.headline;
  diagnosis.group = is_group_id(report.group) ? report.group : group_id(*diagnosis.scene, verdict);
}

// A mere lead is not worth showing beside a certain verdict, nor a weak one beside a likely verdict.
bool is_outweighed(const Finding& rival, const Finding& verdict) {
  if (!rival.is_only_possible() || verdict.is_only_possible()) return false;
  const bool is_guess = rival.cause == Cause::not_cuda || (rival.cause == Cause::library_bug && rival.bug == nullptr);
  return verdict.confidence == Confidence::certain || is_guess || !rival.against.empty();
}

void judge_ending(const Scene& scene, Diagnosis& diagnosis) {
  std::vector<Finding> findings = judge(scene, About::ending, diagnosis.rule_log);
  Finding& verdict = diagnosis.verdict.emplace(std::move(findings.front()));
  for (Finding& rival : std::span(findings).subspan(1)) {
    if (rival.cause == Cause::unknown) continue;
    // Text proves nothing, so a second cause there is only what the first may have brought about.
    if (scene.is_text()) rival.confidence = Confidence::possible;
    const bool is_shown = !is_outweighed(rival, verdict);
    diagnosis.log(rival.rule + (is_shown ? " is shown as another explanation."
                                         : " is left out: it is only a lead, and the verdict is much surer."));
    if (is_shown) diagnosis.alternatives.push_back(std::move(rival));
  }
  add_recorded_context(scene, verdict);
  if (verdict.next_step.empty()) verdict.next_step = offer_to_try(verdict);
  if (verdict.next_step.empty() && verdict.is_only_possible()) verdict.next_step = general_next_step(scene);
  diagnosis.group = group_id(scene, verdict);
}

// One call can be recorded in the runtime and again in the driver, and a handle's parts each on their own.
auto place_of(const HistoryStep& call) {
  const ViewFrame* caller = call.caller();
  return std::tuple(call.api, who(caller),
                    caller != nullptr && caller->native != nullptr ? caller->native->pc : std::nullopt);
}

void judge_misuses(Scene& scene, Diagnosis& diagnosis) {
  for (const BadCall& misuse : scene.snapshot.recording->misuses) {
    const HistoryStep call(scene.snapshot, misuse.call, StepKind::called);
    const auto is_same = [&](const NearMiss& known) { return place_of(known.history.back()) == place_of(call); };
    const bool ended_in_it = misuse.is_current && diagnosis.verdict;
    const bool is_the_failure = ended_in_it || (scene.failure && scene.failure->misuse == &misuse);
    if (!call.is_from_program() || is_the_failure || std::ranges::any_of(diagnosis.near_misses, is_same)) continue;
    scene.misuse = &misuse;
    NearMiss miss{judge(scene, About::misuse, diagnosis.rule_log).at(0), misuse.count};
    const bool is_told =
        miss.cause == Cause::teardown_order && diagnosis.verdict && diagnosis.verdict->cause == miss.cause;
    if (!is_told) diagnosis.near_misses.push_back(std::move(miss));
  }
  scene.misuse = nullptr;
}

Diagnosis fill_in_diagnosis(Diagnosis diagnosis, Snapshot snapshot) {
  std::shared_ptr<Scene> scene = judge_waits(snapshot, diagnosis);
  if (!scene) {
    scene = std::make_shared<Scene>(std::move(snapshot));
    diagnosis.headline = headline(*scene);
  }
  diagnosis.scene = scene;
  const bool needs_verdict = scene->snapshot.ending && !diagnosis.verdict;
  if (needs_verdict && scene->snapshot.quoted) {
    repeat_report(*scene->snapshot.quoted, diagnosis);
  } else if (needs_verdict) {
    judge_ending(*scene, diagnosis);
  }
  if (diagnosis.verdict) diagnosis.log(fmt::format("{} is the verdict.", diagnosis.verdict->rule));
  if (diagnosis.verdict && is_group_id(scene->snapshot.original_group))
    diagnosis.group = scene->snapshot.original_group;
  for (const Message& message : scene->snapshot.messages) {
    if (message.was_survived)
      diagnosis.survived.add("The job went on after: {}", abbreviate(before(whole_text(message), "\n"), 200));
  }
  judge_hazards(*scene, diagnosis);
  if (scene->snapshot.recording) judge_misuses(*scene, diagnosis);
  diagnosis.unchecked.add_all(scene->snapshot.gaps);
  return diagnosis;
}

}  // namespace

Sentences Diagnosis::warnings(std::optional<Cause> told) const {
  Sentences sentences;
  if (!told && verdict) told = verdict->cause;
  for (const Finding& hazard : hazards) {
    if (hazard.cause != told) sentences.add("{}", hazard.evidence.empty() ? hazard.summary : hazard.evidence.front());
  }
  for (const std::string& oddity : oddities) {
    if (told != Cause::duplicate_library) sentences.add("{}", oddity);
  }
  sentences.add_all(survived);
  return sentences;
}

void Diagnosis::log(const std::string& decision) {
  if (rule_log) rule_log->add_decision(decision);
}

Diagnosis diagnose(Snapshot snapshot) { return fill_in_diagnosis({}, std::move(snapshot)); }

Diagnosis diagnose_with_rule_log(Snapshot snapshot) {
  return fill_in_diagnosis({.rule_log = RuleLog()}, std::move(snapshot));
}

}  // namespace cuda_why
