#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace cuda_why {

// The named groups of a match. They point into the text that was matched.
struct Match {
  std::string_view whole;
  std::map<std::string_view, std::string_view> groups;

  std::string_view operator[](std::string_view name) const;  // Empty if the group took no part.
  bool has(std::string_view name) const { return groups.contains(name); }
};

// A regular expression, which runs in linear time. In it, "HEX" stands for a number that starts with 0x.
class Pattern {
 public:
  Pattern(const char* expression);  // NOLINT(google-explicit-constructor): tables of these read better without.
  std::optional<Match> find(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

// The first of the patterns that matches.
std::optional<Match> find_any(const std::vector<Pattern>& patterns, std::string_view text);

}  // namespace cuda_why
