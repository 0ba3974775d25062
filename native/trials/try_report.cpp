#include "trials/try_report.hpp"

#include "knowledge/signals.hpp"
#include "report/json_output.hpp"
#include "report/json_report.hpp"
#include "report/text_report.hpp"
#include "trials/trial_words.hpp"

namespace cuda_why {
namespace {

void write_failure(Page& page, const Inquiry& inquiry, const Conclusion& conclusion) {
  if (conclusion.diagnosis) return write_diagnosis(page, *conclusion.diagnosis);
  const Trial& failure = *inquiry.first_failure;
  page.line(fmt::format("It ended with {}, and neither the process nor its output shows why.", failure_phrase(failure)),
            Style::alarm);
  page.bullets("The last lines that it printed", failure.last_lines);
}

Json trial_json(const Trial& trial) {
  const Finding* verdict = trial.diagnosis ? &*trial.diagnosis->verdict : nullptr;
  const bool looks_for_overrun = trial.watching == Watching::fence || trial.watching == Watching::neighbours;
  return {{"change", looks_for_overrun ? Json(trial_title(trial)) : or_null(trial.invocation.title())},
          {"command", trial.invocation.shell_line()},
          {"watched_by", name_of(trial.watching)},
          {"outcome", name_of(trial.outcome)},
          {"exit_status", or_null(trial.exit_status)},
          {"signal", trial.signal ? Json(signal_name(*trial.signal)) : Json()},
          {"seconds", trial.seconds},
          {"cause", verdict != nullptr ? Json(name_of(verdict->cause)) : Json()},
          {"group", trial.diagnosis ? or_null(trial.diagnosis->group) : Json()}};
}

Json helpful_json(const Attempt& attempt, Tally unchanged) {
  return {{"command", attempt.invocation.shell_line()},
          {"change", attempt.invocation.title()},
          {"passes", attempt.passes},
          {"chance_of_luck", chance_of_luck(unchanged, attempt.passes)}};
}

Json cure_json(const Inquiry& inquiry, const Conclusion& conclusion) {
  if (inquiry.cure == nullptr) return nullptr;
  Json json = helpful_json(*inquiry.cure, inquiry.unchanged);
  json["effect"] = name_of(conclusion.relief);
  json["reason"] = conclusion.meaning;
  json["lasting_fixes"] = list(conclusion.lasting_fixes);
  return json;
}

}  // namespace

std::string try_text(const Inquiry& inquiry, const Conclusion& conclusion, Format format) {
  Page page(format);
  if (inquiry.first_failure != nullptr || conclusion.diagnosis) {
    write_failure(page, inquiry, conclusion);
    page.heading("==== What the trials showed ====");
  }
  page.bullets("Ruled out", conclusion.ruled_out);
  page.bullets("Not tried", inquiry.not_tried);
  page.bullets("The overrun", conclusion.overruns);
  page.bullets("The race", conclusion.races);
  page.numbered("Lasting fix", conclusion.lasting_fixes);

  const Attempt* helpful = inquiry.cure != nullptr ? inquiry.cure : inquiry.unproven;
  if (!page.text().empty()) page.line();
  for (const std::string& note : conclusion.notes) {
    if (helpful != nullptr) page.line(note);
  }
  if (!conclusion.meaning.empty()) page.line(conclusion.meaning);
  if (helpful == nullptr) {
    page.line(conclusion.headline, Style::strong);
    for (const std::string& note : conclusion.notes) page.line(note);
    return page.text();
  }
  page.line(conclusion.counts);
  page.line(conclusion.headline, Style::strong);
  page.add("  ").line(helpful->invocation.shell_line(), inquiry.cure != nullptr ? Style::good : Style::plain);
  return page.text();
}

std::string try_json(const Inquiry& inquiry, const Conclusion& conclusion) {
  return to_text({
      {"schema", 1},
      {"headline", conclusion.headline},
      {"failed", inquiry.first_failure != nullptr},
      {"cure", cure_json(inquiry, conclusion)},
      {"unproven", inquiry.unproven != nullptr ? helpful_json(*inquiry.unproven, inquiry.unchanged) : Json()},
      {"unchanged", {{"runs", inquiry.unchanged.runs}, {"failures", inquiry.unchanged.failures}}},
      {"races", list(conclusion.races)},
      {"overruns", list(conclusion.overruns)},
      {"ruled_out", list(conclusion.ruled_out)},
      {"not_tried", list(inquiry.not_tried)},
      {"notes", list(conclusion.notes)},
      {"stopped_by", name_or_null(inquiry.halt)},
      {"trials", map_list(inquiry.trials, trial_json)},
      {"report", conclusion.diagnosis ? Json::parse(json_report({&*conclusion.diagnosis, 1})) : Json()},
  });
}

}  // namespace cuda_why
