#include "analysis/verdict/write_finding.hpp"

#include "analysis/facts/blame.hpp"

namespace cuda_why {
namespace {

std::string fill_in(std::string_view text, const Scene& scene) {
  if (!contains(text, "{")) return std::string(text);
  const std::string blamed = culprit(scene);
  const std::string finder = scene.in_cuda() ? call_phrase(scene) : blamed;
  return fmt::format(fmt::runtime(text), fmt::arg("culprit", blamed), fmt::arg("Culprit", capitalised(blamed)),
                     fmt::arg("call", call_phrase(scene)), fmt::arg("Call", capitalised(call_phrase(scene))),
                     fmt::arg("Site", capitalised(who(scene.site))), fmt::arg("finder", finder),
                     fmt::arg("Finder", capitalised(finder)),
                     fmt::arg("noticer", scene.caller != nullptr ? blamed : "the call that failed"));
}

Remedy remedy_of(const Wording& wording, const Scene& scene) {
  const bool has_own_sentence = wording.action == Action::change_code || wording.action == Action::investigate;
  return has_own_sentence ? Remedy::from_sentence(wording.action, fill_in(wording.sentence, scene)) : Remedy(wording);
}

Advice advice_of(const Rule& rule, const Scene& scene) {
  Advice advice{.summary = fill_in(rule.summary, scene),
                .next_step = remedy_of(rule.next_step, scene),
                .blame = scene.stall ? scene.stall->subject->place : default_blame(scene.stacks.front())};
  for (const Wording& fix : rule.fixes) advice.fixes.add(remedy_of(fix, scene));
  if (rule.advise != nullptr) rule.advise(scene, advice);
  fit_to_job(scene, advice.fixes);
  return advice;
}

void add_sentences_of(const Answers& answers, Truth truth, Sentences& sentences) {
  for (const Answer& answer : answers) {
    if (answer.truth != truth) continue;
    sentences.add_all(answer.sentences);
  }
}

// A yes is evidence, a no says what is ruled out, and an unknown says how to find out.
void add_answers(const RuleResult& result, Finding& finding) {
  for (const Answers* answers : {&result.proves, &result.suggests, &result.needs, &result.notes}) {
    add_sentences_of(*answers, Truth::yes, finding.evidence);
    for (const Answer& answer : *answers) {
      if (finding.next_step.empty()) finding.next_step = answer.next_step;
    }
  }
  add_sentences_of(result.against, Truth::yes, finding.against);
  add_sentences_of(result.notes, Truth::no, finding.ruled_out);
}

bool rests_on_earlier_line(const RuleResult& result) {
  const auto has_earlier = [](const Answers& answers) { return std::ranges::any_of(answers, &Answer::is_earlier); };
  return has_earlier(result.proves) || has_earlier(result.suggests) || has_earlier(result.needs);
}

// A mistake that is usually the program's is a library's where the frame to blame is in one.
Responsible usual_responsible(const Finding& finding) {
  const Responsible usual = row_of(finding.cause).responsible;
  const bool blames_library =
      finding.blame != nullptr && finding.blame->is_program_code() && !is_users_own(*finding.blame);
  return usual == Responsible::program && blames_library ? Responsible::library : usual;
}

Retry usual_retry(const Finding& finding) {
  using enum Cause;
  const bool is_of_this_node = finding.responsible == Responsible::hardware ||
                               has(std::array{driver_mismatch, unsupported_instruction}, finding.cause);
  if (is_of_this_node) return Retry::elsewhere;
  const bool may_be_chance = has(std::array{hang, killed, out_of_memory, not_cuda, other}, finding.cause);
  return may_be_chance || finding.responsible == Responsible::unknown ? Retry::unknown : Retry::no;
}

}  // namespace

void add_responsibility(const Rule& rule, Finding& finding) {
  finding.responsible = rule.responsible.value_or(usual_responsible(finding));
  if (!finding.is_only_possible()) finding.retry = rule.retry.value_or(usual_retry(finding));
}

Finding write_finding(const Rule& rule, const RuleResult& result, const Scene& scene) {
  Finding finding{advice_of(rule, scene)};
  finding.cause = finding.bug != nullptr ? finding.bug->cause : rule.id.cause;
  finding.rule = fmt::format("{}/{}", name_of(finding.cause), rule.id.name);
  finding.confidence = *result.confidence;
  add_answers(result, finding);
  finding.is_earlier = rests_on_earlier_line(result);
  add_responsibility(rule, finding);
  return finding;
}

}  // namespace cuda_why
