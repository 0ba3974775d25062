#pragma once

#include <fmt/core.h>

#include "analysis/history.hpp"
#include "analysis/stack_view.hpp"

namespace cuda_why {

enum class Confidence {
  possible,  // A lead.
  likely,    // A specific sign, and nothing against it.
  certain,   // The mechanism was observed.
};

constexpr std::string_view name_of(Confidence confidence) {
  return confidence == Confidence::certain ? "certain" : confidence == Confidence::likely ? "likely" : "possible";
}

// A list of sentences that formats each as it is added.
struct Sentences : std::vector<std::string> {
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    std::string sentence = fmt::format(format, std::forward<Args>(args)...);
    if (!sentence.empty()) push_back(std::move(sentence));
  }
};

// One rule's case for its cause.
struct Finding {
  Confidence confidence = Confidence::possible;
  std::string summary;
  Sentences evidence;
  Sentences against;  // Anything here makes the finding a mere lead.
  Sentences fixes;
  std::string next_step;             // The one command that would decide; ranking supplies a general one.
  const ViewFrame* blame = nullptr;  // Where that is not the default frame.
  std::vector<Act> history;          // The recorded calls that led here.
  std::string_view cause;            // Set by ranking.
};

inline std::string verdict_text(const Finding& finding) {
  return finding.cause == "unknown" ? "unknown" : fmt::format("{} ({})", finding.cause, name_of(finding.confidence));
}

template <class... Args>
Finding found(Confidence confidence, fmt::format_string<Args...> summary, Args&&... args) {
  return {.confidence = confidence, .summary = fmt::format(summary, std::forward<Args>(args)...)};
}

}  // namespace cuda_why
