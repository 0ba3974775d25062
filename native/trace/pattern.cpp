#include "trace/pattern.hpp"

#include <re2/re2.h>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cuda_why {

std::string_view Match::operator[](std::string_view name) const {
  const auto found = groups.find(name);
  return found != groups.end() ? found->second : "";
}

Pattern::Pattern(const char* expression) {
  RE2::Options options(RE2::Latin1);  // Text need not be valid UTF-8.
  options.set_max_mem(512 << 10);
  compiled_ = std::make_shared<RE2>(replace_all(expression, "HEX", "(?:0x[0-9a-fA-F]+)"), options);
  if (!compiled_->ok()) throw Error("a built-in pattern is invalid: {}", compiled_->error());
}

std::optional<Match> Pattern::find(std::string_view text) const {
  const re2::StringPiece input(text.data(), text.size());
  if (!compiled_->Match(input, 0, input.size(), RE2::UNANCHORED, nullptr, 0))
    return std::nullopt;  // Far cheaper without groups.
  std::vector<re2::StringPiece> parts(static_cast<size_t>(compiled_->NumberOfCapturingGroups()) + 1);
  compiled_->Match(input, 0, input.size(), RE2::UNANCHORED, parts.data(), static_cast<int>(parts.size()));
  Match match{.whole = {parts[0].data(), parts[0].size()}};
  for (const auto& [index, name] : compiled_->CapturingGroupNames()) {
    const re2::StringPiece& part = parts[static_cast<size_t>(index)];
    if (part.data() != nullptr) match.groups[name] = {part.data(), part.size()};
  }
  return match;
}

std::optional<Match> find_any(const std::vector<Pattern>& patterns, std::string_view text) {
  for (const Pattern& pattern : patterns) {
    if (auto match = pattern.find(text)) return match;
  }
  return std::nullopt;
}

}  // namespace cuda_why
