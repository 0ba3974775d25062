#include "analysis/verdict/policy.hpp"

#include "analysis/verdict/write_finding.hpp"

namespace cuda_why {
namespace {

// Rules of one cause make one finding. The first of the most confident gives the advice, and the others their evidence.
void pool(Finding& known, Finding other, std::optional<RuleLog>& log) {
  if (other.is_surer_than(known)) std::swap(known, other);
  if (log) {
    log->add_decision(fmt::format("{} gives the advice, not {}: they have one cause, and it {}.", known.rule,
                                  other.rule, known.is_surer_than(other) ? "is more confident" : "is the earlier row"));
  }
  if (other.bug != nullptr) {
    known.bug = other.bug;
    known.fixes.add(Remedy::from_sentence(Action::as_documented, other.bug->fix));
  }
  const bool is_mere_lead = other.bug == nullptr && other.is_only_possible() && !known.is_only_possible();
  if (is_mere_lead) return;
  known.evidence.add_all(other.evidence);
}

// not-cuda argues from absence, so a sign of any other cause counts against it.
void weaken_not_cuda(std::vector<Finding>& findings, std::optional<RuleLog>& log) {
  Finding* not_cuda = find_where(findings, [](const Finding& it) { return it.cause == Cause::not_cuda; });
  const Finding* specific =
      find_where(findings, [](const Finding& it) { return it.cause != Cause::not_cuda && it.cause != Cause::unknown; });
  if (not_cuda == nullptr || specific == nullptr || not_cuda->is_only_possible()) return;
  not_cuda->confidence = Confidence::possible;
  if (log)
    log->add_decision(fmt::format("{} drops to possible, since {} applies too.", not_cuda->rule, specific->rule));
}

// Findings are compared on each of these in turn, and the lower number comes first.
struct RankingKey {
  ptrdiff_t number;
  std::string_view reason;  // Why the one with the lower number comes first.
};
using RankingKeys = std::array<RankingKey, 6>;

RankingKeys ranking_keys_of(const Finding& finding, const std::vector<Finding>& all) {
  const auto deeper_causes = std::ranges::count_if(all, [&](const Finding& rival) {
    return rival.confidence == finding.confidence && brings_about(rival.cause, finding.cause);
  });
  return {{
      {finding.cause == Cause::unknown ? 1 : 0, "unknown comes last"},
      {-level_of(finding.confidence), "it is more confident"},
      {finding.bug == nullptr ? 1 : 0, "it is a known bug"},
      {deeper_causes, "a cause comes before what it can bring about"},
      {finding.is_earlier ? 1 : 0, "it rests on the ending, and not on an earlier line"},
      {&row_of(finding.cause) - &row_of(Cause::unknown), "its cause is the earlier row of knowledge/causes.hpp"},
  }};
}

void rank(std::vector<Finding>& findings, std::optional<RuleLog>& log) {
  std::map<Cause, RankingKeys> keys;
  for (const Finding& finding : findings) keys[finding.cause] = ranking_keys_of(finding, findings);
  std::ranges::sort(findings, [&](const Finding& left, const Finding& right) {
    return std::ranges::lexicographical_compare(keys[left.cause], keys[right.cause], {}, &RankingKey::number,
                                                &RankingKey::number);
  });
  for (size_t i = 1; log && i < findings.size(); ++i) {
    const Finding& better = findings[i - 1];
    const auto decisive = std::ranges::mismatch(keys[better.cause], keys[findings[i].cause], {}, &RankingKey::number,
                                                &RankingKey::number);
    log->add_decision(fmt::format("{} comes before {}: {}.", better.rule, findings[i].rule, decisive.in1->reason));
  }
}

}  // namespace

const std::vector<const Rule*>& all_rules() {
  static const auto rules = [] {
    std::vector<const Rule*> all;
    for (const auto table :
         {lifetime_rules(), handle_rules(), gpu_memory_rules(), memory_rules(), library_rules(), host_code_rules(),
          build_rules(), package_rules(), hang_rules(), refusal_rules(), job_rules(), gpu_rules(), ordinary_rules()}) {
      for (const Rule& rule : table) all.push_back(&rule);
    }
    return all;
  }();
  return rules;
}

std::vector<Finding> judge(const Scene& scene, About about, std::optional<RuleLog>& log) {
  std::vector<Finding> findings;
  for (const Rule* rule : all_rules()) {
    if (rule->about != about) continue;
    const RuleResult result = ask_rule(*rule, scene);
    if (log) log->add(*rule, result, scene);
    if (!result.confidence) continue;

    Finding finding = write_finding(*rule, result, scene);
    if (Finding* known = find_where(findings, [&](const Finding& other) { return other.cause == finding.cause; })) {
      pool(*known, std::move(finding), log);
    } else {
      findings.push_back(std::move(finding));
    }
  }
  weaken_not_cuda(findings, log);
  rank(findings, log);
  return findings;
}

}  // namespace cuda_why
