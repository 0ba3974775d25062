#include "report/page.hpp"

#include <fmt/core.h>

#include <array>

#include "support/text.hpp"

namespace cuda_why {

Page& Page::add(std::string_view text, Style style) {
  constexpr auto kCodes = std::to_array<std::string_view>({"", "1", "2", "1;31", "1;32"});
  const bool is_styled = colour_ && style != Style::plain && !text.empty();
  text_ += is_styled ? fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(style)), printable(text))
                     : printable(text);
  return *this;
}

void Page::line(std::string_view text, Style style) {
  add(text, style);
  text_.erase(text_.find_last_not_of(' ') + 1);
  text_ += '\n';
}

void Page::heading(std::string_view text) {
  if (!text_.empty()) line();
  line(text, Style::strong);
}

void Page::bullets(std::string_view title, const std::vector<std::string>& items) {
  if (!items.empty()) heading(title);
  for (const std::string& item : items) add("  - ").line(item);
}

void Page::numbered(std::string_view title, const std::vector<std::string>& items) {
  if (!items.empty()) heading(title);
  for (size_t i = 0; i < items.size(); ++i) add(fmt::format("  {}. ", i + 1)).line(items[i]);
}

void Page::table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const auto& row : rows) {
    std::string text;
    for (size_t column = 0; column < row.size(); ++column) text += fmt::format("  {:{}}", row[column], widths[column]);
    line(text.substr(0, text.find_last_not_of(' ') + 1), &row == rows.data() ? Style::faint : Style::plain);
  }
}

}  // namespace cuda_why
