#include "analysis/verdict/policy.hpp"

#include "analysis/facts/blame.hpp"

namespace cuda_why {
namespace {

using Answers = std::vector<Answer>;

Answers ask(const Signs& signs, const Scene& scene, std::optional<bool> only_while_yes_is = std::nullopt) {
  Answers answers;
  for (const Sign sign : signs) {
    if (sign == nullptr) break;
    answers.push_back(sign(scene));
    if (only_while_yes_is == !answers.back().is_yes()) break;
  }
  return answers;
}

bool any(const Answers& answers, Truth truth, Basis at_least = Basis::assumed) {
  return std::ranges::any_of(answers,
                             [&](const Answer& answer) { return answer.truth == truth && answer.basis >= at_least; });
}

struct Hearing {
  Answers needs, unless, proves, suggests, against, notes;
};

// The confidence policy. docs/architecture.md gives the reason for each line.
Confidence confidence_of(const Hearing& heard, const Scene& scene) {
  const bool has_assumed = std::ranges::find(heard.needs, Basis::assumed, &Answer::basis) != heard.needs.end();
  const bool left_open = !scene.is_text() && (any(heard.against, Truth::unknown) || any(heard.unless, Truth::unknown));
  if (has_assumed || left_open || any(heard.against, Truth::yes)) return Confidence::possible;

  const ViewFrame* decisive = scene.caller != nullptr ? scene.caller : scene.site;
  const bool is_first_hand = !scene.is_text() && (decisive == nullptr || decisive->trust != Trust::scan);
  if (is_first_hand && any(heard.proves, Truth::yes, Basis::observed)) return Confidence::certain;
  const bool has_sign =
      any(heard.proves, Truth::yes, Basis::reported) || any(heard.suggests, Truth::yes, Basis::reported);
  return has_sign ? Confidence::likely : Confidence::possible;
}

// The most confident first; then a known bug; then a cause before what it brings about; then the ending before earlier
// lines.
void rank(std::vector<Finding>& findings) {
  std::map<Cause, ptrdiff_t> deeper;
  for (const Finding& finding : findings) {
    deeper[finding.cause] = std::ranges::count_if(findings, [&](const Finding& rival) {
      return rival.confidence == finding.confidence && brings_about(rival.cause, finding.cause);
    });
  }
  std::ranges::sort(findings, {}, [&](const Finding& it) {
    return std::tuple(it.cause == Cause::unknown, -static_cast<int>(it.confidence), it.bug == nullptr, deeper[it.cause],
                      it.is_earlier, &row_of(it.cause));
  });
}

void collect(const Answers& answers, Truth truth, Sentences& sentences) {
  for (const Answer& answer : answers) {
    for (const std::string& sentence : answer.sentences) {
      if (answer.truth == truth) sentences.add("{}", sentence);
    }
  }
}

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

Retry usual_retry(const Finding& finding) {
  using enum Cause;
  if (finding.responsible == Responsible::hardware ||
      has(std::array{driver_mismatch, unsupported_instruction}, finding.cause))
    return Retry::elsewhere;
  const bool may_be_chance = has(std::array{hang, killed, out_of_memory, not_cuda, other}, finding.cause);
  return may_be_chance || finding.responsible == Responsible::unknown ? Retry::unknown : Retry::no;
}

Finding write_up(const Rule& rule, const Hearing& heard, const Scene& scene) {
  Finding finding{{.summary = fill_in(rule.summary, scene),
                   .next_step = std::string(rule.next_step),
                   .blame = scene.stall ? scene.stall->subject->place : default_blame(scene.stacks.front())},
                  rule.id.cause};
  finding.confidence = confidence_of(heard, scene);
  for (const std::string_view fix : rule.fixes) finding.fixes.add("{}", fill_in(fix, scene));
  if (rule.advise != nullptr) rule.advise(scene, finding);
  if (finding.bug != nullptr) finding.cause = finding.bug->cause;
  finding.rule = fmt::format("{}/{}", name_of(finding.cause), rule.id.name);

  Sentences next_steps;
  for (const Answers* answers : {&heard.proves, &heard.suggests, &heard.needs, &heard.notes}) {
    collect(*answers, Truth::yes, finding.evidence);
    collect(*answers, Truth::unknown, next_steps);
    finding.is_earlier |= answers != &heard.notes && std::ranges::any_of(*answers, &Answer::is_earlier);
  }
  collect(heard.against, Truth::yes, finding.against);
  collect(heard.notes, Truth::no, finding.ruled_out);
  if (finding.next_step.empty() && !next_steps.empty()) finding.next_step = next_steps.front();

  finding.responsible = rule.responsible.value_or(row_of(finding.cause).responsible);
  const bool blames_library = finding.blame != nullptr && finding.blame->is_caller() && !is_users_own(*finding.blame);
  if (!rule.responsible && finding.responsible == Responsible::program && blames_library)
    finding.responsible = Responsible::library;
  if (finding.confidence != Confidence::possible) finding.retry = rule.retry.value_or(usual_retry(finding));
  return finding;
}

}  // namespace

std::string verdict_text(const Finding& finding) {
  if (finding.cause == Cause::unknown) return "unknown";
  return fmt::format("{} ({})", name_of(finding.cause), name_of(finding.confidence));
}

const std::vector<const Rule*>& all_rules() {
  static const auto rules = [] {
    std::vector<const Rule*> all;
    for (const auto table : {lifetime_rules(), handle_rules(), memory_rules(), library_rules(), build_rules(),
                             package_rules(), hang_rules(), job_rules(), gpu_rules(), ordinary_rules()}) {
      for (const Rule& rule : table) all.push_back(&rule);
    }
    return all;
  }();
  return rules;
}

std::optional<Finding> weigh(const Rule& rule, const Scene& scene) {
  Hearing heard{.needs = ask(rule.needs, scene, true)};
  if (!std::ranges::all_of(heard.needs, &Answer::is_yes)) return std::nullopt;
  heard.proves = ask(rule.proves, scene);
  heard.suggests = ask(rule.suggests, scene);
  if (heard.needs.empty() && !any(heard.proves, Truth::yes) && !any(heard.suggests, Truth::yes)) return std::nullopt;
  heard.unless = ask(rule.unless, scene, false);
  if (any(heard.unless, Truth::yes)) return std::nullopt;
  heard.against = ask(rule.against, scene);
  heard.notes = ask(rule.notes, scene);
  return write_up(rule, heard, scene);
}

std::vector<Finding> judge(const Scene& scene, About about) {
  std::vector<Finding> findings;
  for (const Rule* rule : all_rules()) {
    auto finding = rule->about == about ? weigh(*rule, scene) : std::nullopt;
    if (!finding) continue;
    Finding* known = find_where(findings, [&](const Finding& other) { return other.cause == finding->cause; });
    if (known == nullptr) {
      findings.push_back(std::move(*finding));
      continue;
    }
    // Rules of one cause pool their evidence; a mere lead adds nothing to a better case, unless it is a known bug.
    if (finding->confidence > known->confidence) std::swap(*known, *finding);
    if (finding->bug != nullptr) {
      known->bug = finding->bug;
      known->fixes.add("{}", finding->bug->fix);
    } else if (finding->confidence == Confidence::possible && known->confidence != Confidence::possible) {
      continue;
    }
    for (const std::string& sentence : finding->evidence) known->evidence.add("{}", sentence);
  }
  // not-cuda argues from absence, so a sign of any other cause counts against it.
  const auto is_specific = [](const Finding& it) { return it.cause != Cause::not_cuda && it.cause != Cause::unknown; };
  for (Finding& finding : findings) {
    if (finding.cause == Cause::not_cuda && std::ranges::any_of(findings, is_specific))
      finding.confidence = Confidence::possible;
  }
  rank(findings);
  return findings;
}

}  // namespace cuda_why
