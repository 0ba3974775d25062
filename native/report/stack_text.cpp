#include "report/stack_text.hpp"

#include <fmt/core.h>

#include "analysis/words/names.hpp"
#include "report/debugger.hpp"
#include "report/frame_labels.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kBriefRows = 10;
constexpr size_t kRowsAfterBlame = 3;
constexpr size_t kWidestTitle = 44;
constexpr size_t kMostRepeatsShown = 3;

using ShownFrames = std::vector<const ViewFrame*>;

struct Row {
  const ViewFrame* frame = nullptr;  // Null for a note on frames that are left out.
  std::optional<size_t> number;      // A frame that the debugger cannot go to has none there.
  std::string text;
  size_t frame_count = 1;

  bool is_note() const { return frame == nullptr; }
};

Row frame_row(const ShownFrames& frames, size_t number) {
  return {.frame = frames[number], .number = number, .text = frame_title(*frames[number])};
}

Row note_row(size_t count, std::string_view what) {
  return {.text = fmt::format("... {} {}", count, what), .frame_count = count};
}

std::string_view system_frames_are(Phase phase) {
  if (phase == Phase::exit) return "loader and exit frames";
  if (phase == Phase::running) return "system frames";
  return "loader and system frames";
}

// A dozen templates lie between a Python call and the C++ function that it is bound to.
bool is_binding(const ViewFrame& frame) {
  if (frame.role != Role::code) return false;
  return starts_with_any(frame.name, {"pybind11::", "nanobind::"}) || contains(frame.file, "/include/pybind11/");
}

// Whether a reader learns nothing from `next`, having seen `first`.
bool is_more_of_the_same(const ViewFrame& first, const ViewFrame& next) {
  if (next.omitted_before > 0 || next.role != first.role) return false;
  if (first.role == Role::system || (is_binding(first) && is_binding(next))) return true;
  const bool is_unnamed_in_same_library = next.library == first.library && next.function.empty();
  if (first.role == Role::cuda_internal && is_unnamed_in_same_library) return true;
  return frame_title(next) == frame_title(first);
}

// How many frames from `start` on could be folded together. The blamed frame is never folded away.
size_t count_alike(const ShownFrames& frames, size_t start, const ViewFrame* blame) {
  size_t end = start + 1;
  while (end < frames.size() && frames[end] != blame && is_more_of_the_same(*frames[start], *frames[end])) ++end;
  return end - start;
}

// Of the system's frames at the fault, the outermost is the one that the program knows: free, abort, a throw.
void fold_innermost_system_frames(std::vector<Row>& rows, const ShownFrames& frames, size_t count) {
  const bool has_caller = count < frames.size();
  rows.push_back(note_row(has_caller ? count - 1 : count, system_frames_are(Phase::running)));
  if (has_caller) rows.push_back(frame_row(frames, count - 1));
}

std::vector<Row> make_rows(const StackView& stack, const ViewFrame* blame, StackLength length) {
  const ShownFrames frames = shown_frames(stack);
  std::vector<Row> rows;
  for (size_t i = 0; i < frames.size();) {
    const ViewFrame& frame = *frames[i];
    if (frame.omitted_before > 0) rows.push_back(note_row(frame.omitted_before, "frames not recorded"));

    const size_t alike = length == StackLength::brief ? count_alike(frames, i, blame) : 1;
    const bool is_innermost = i == 0;
    const size_t rows_when_folded = is_innermost ? 2 : 1;
    const bool folds_system_frames = frame.role == Role::system && &frame != blame && alike > rows_when_folded;
    if (folds_system_frames && is_innermost) {
      fold_innermost_system_frames(rows, frames, alike);
      i += alike;
    } else if (folds_system_frames) {
      rows.push_back(note_row(alike, system_frames_are(stack.phase)));
      i += alike;
    } else if (is_binding(frame) && &frame != blame && !is_innermost && alike > 1) {
      rows.push_back(note_row(alike, "frames of the binding to Python"));
      i += alike;
    } else if (alike > kMostRepeatsShown) {
      rows.push_back(frame_row(frames, i));
      rows.push_back(note_row(alike - 1, "more like it"));
      i += alike;
    } else {
      rows.push_back(frame_row(frames, i));
      ++i;
    }
  }
  return rows;
}

// Puts one note in place of the rows from `from` up to `to`, if there are several.
void fold_rows(std::vector<Row>& rows, size_t from, size_t to) {
  if (from + 1 >= to) return;
  size_t count = 0;
  for (size_t i = from; i < to; ++i) count += rows[i].frame_count;
  rows.erase(rows.begin() + static_cast<ptrdiff_t>(from) + 1, rows.begin() + static_cast<ptrdiff_t>(to));
  rows[from] = note_row(count, "more frames");
}

// Keeps the innermost rows and those round the blamed frame.
void shorten(std::vector<Row>& rows, const ViewFrame* blame) {
  const Row* blamed = find_where(rows, [&](const Row& row) { return blame != nullptr && row.frame == blame; });
  const size_t blamed_at = blamed != nullptr ? static_cast<size_t>(blamed - rows.data()) : 0;
  fold_rows(rows, std::max(kBriefRows, blamed_at + kRowsAfterBlame), rows.size());
  if (blamed_at > kBriefRows) fold_rows(rows, kBriefRows - 2, blamed_at - 1);
}

// Leaves the CUDA function that the program called as the first row.
void drop_rows_inside_api(std::vector<Row>& rows) {
  size_t api_at = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].is_note()) continue;
    if (ends_cuda_call(*rows[i].frame)) break;
    if (rows[i].frame->role == Role::cuda_api) api_at = i;
  }
  rows.erase(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(api_at));
}

void drop_rows_outside_program(std::vector<Row>& rows) {
  const auto is_programs = [](const Row& row) { return !row.is_note() && row.frame->role != Role::system; };
  while (!rows.empty() && !is_programs(rows.back())) rows.pop_back();
}

void number_from_zero(std::vector<Row>& rows) {
  const size_t skipped = rows.empty() ? 0 : rows.front().number.value_or(0);
  for (Row& row : rows) {
    if (row.number) *row.number -= std::min(skipped, *row.number);
  }
}

void number_by_levels(std::vector<Row>& rows, const FrameLevels& levels) {
  for (Row& row : rows) row.number = levels.contains(row.frame) ? std::optional(levels.at(row.frame)) : std::nullopt;
}

void write_rows(Page& page, const StackView& stack, const std::vector<Row>& rows, const ViewFrame* blame) {
  size_t width = 0;
  for (const Row& row : rows) {
    if (!row.is_note() && row.text.size() <= kWidestTitle) width = std::max(width, row.text.size());
  }
  for (const Row& row : rows) {
    if (row.is_note()) {
      page.add("      ").line(row.text, Style::faint);
      continue;
    }
    const bool is_blamed = row.frame == blame;
    std::vector<std::string> details{frame_place(*row.frame), frame_label(stack, *row.frame)};
    if (!row.frame->file.empty() && row.frame->library != nullptr)
      details[0] += " in " + release_name(*row.frame->library);
    std::erase(details, "");
    const std::string number = row.number ? fmt::format("#{}", *row.number) : "";
    page.add(fmt::format("{} {:<3} {:{}}  ", is_blamed ? ">" : " ", number, row.text, width),
             is_blamed ? Style::alarm : Style::plain);
    page.line(join(details, ", "), is_blamed ? Style::plain : Style::faint);
  }
}

}  // namespace

std::vector<const ViewFrame*> shown_frames(const StackView& stack) {
  std::vector<const ViewFrame*> frames;
  for (const ViewFrame& frame : stack.frames) {
    if (!frame.is_replaced) frames.push_back(&frame);
  }
  return frames;
}

void write_stack(Page& page, const StackView& stack, const ViewFrame* blame, StackLength length) {
  std::vector<Row> rows = make_rows(stack, blame, length);
  if (length == StackLength::brief) shorten(rows, blame);
  if (page.debugger() != nullptr) number_by_levels(rows, page.debugger()->levels_of(stack));
  write_rows(page, stack, rows, blame);
}

void write_recorded_stack(Page& page, const StackView& stack, const ViewFrame* caller) {
  std::vector<Row> rows = make_rows(stack, caller, StackLength::brief);
  drop_rows_inside_api(rows);
  shorten(rows, caller);
  drop_rows_outside_program(rows);
  number_from_zero(rows);
  if (page.debugger() != nullptr) number_by_levels(rows, {});  // These frames are in the past.
  write_rows(page, stack, rows, caller);
}

}  // namespace cuda_why
