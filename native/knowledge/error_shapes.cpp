#include "knowledge/error_shapes.hpp"

namespace cuda_why {
namespace {

constexpr std::string_view kErrorShapeRows =
#include "error_shapes.rows.inc"
    ;

struct ShapeRow {
  std::string kind;
  Pattern pattern;
  bool is_quiet;
};

const std::vector<ShapeRow>& shape_table() {
  static const auto rows = [] {
    std::vector<ShapeRow> all;
    for (const DataRow& row : error_shape_rows()) {
      for (const std::string& pattern : row.all("pattern"))
        all.push_back({row.get("kind"), Pattern(pattern), row.get("quiet") == "yes"});
    }
    return all;
  }();
  return rows;
}

std::optional<ErrorShape> shape_named(std::string_view kind) {
  if (kind == "fatal" || kind == "closing") return ErrorShape::fatal;
  if (kind == "error") return ErrorShape::error;
  if (kind == "wording") return ErrorShape::wording;
  return std::nullopt;
}

}  // namespace

const std::vector<DataRow>& error_shape_rows() {
  static const auto rows = parse_rows(kErrorShapeRows, {"kind", "pattern", "quiet", "example", "look-alike"});
  return rows;
}

LineShape shape_of(std::string_view text) {
  constexpr size_t kLongestSearched = 600;  // Further on, a line is quoting something else.
  static const PatternList list = PatternList::of(shape_table());
  LineShape shape;
  for (const int row : list.rows_in(text.substr(0, kLongestSearched))) {
    const std::string& kind = shape_table()[row].kind;
    if (kind == "harmless") return {.is_harmless = true};
    if (kind == "measure" && !shape.error) return {};
    if (kind == "host-only") shape.is_host_only = true;
    if (kind == "closing") shape.is_only_closing = true;
    if (!shape.error) shape.error = shape_named(kind);
  }
  return shape;
}

std::vector<Pattern> error_shape_cues() {
  std::vector<Pattern> cues;
  for (const ShapeRow& row : shape_table()) {
    if (!row.is_quiet) cues.push_back(row.pattern);
  }
  return cues;
}

}  // namespace cuda_why
