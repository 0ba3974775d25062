#include "capture/python/line_table.hpp"

#include <climits>

namespace cuda_why {
namespace {

int to_line(int64_t line) { return line > 0 && line < INT_MAX ? static_cast<int>(line) : 0; }

// 3.9: pairs of (bytes until the line changes, change).
int line_in_lnotab(std::string_view table, int64_t line, int64_t offset) {
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    offset -= static_cast<uint8_t>(table[i]);
    if (offset < 0) break;
    line += static_cast<int8_t>(table[i + 1]);
  }
  return to_line(line);
}

// 3.10: pairs of (length of a range, change at its start).
int line_in_ranges(std::string_view table, int64_t line, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    const auto change = static_cast<int8_t>(table[i + 1]);
    if (change != kNoLine) line += change;
    offset -= static_cast<uint8_t>(table[i]);
    if (offset < 0) return change != kNoLine ? to_line(line) : 0;
  }
  return 0;
}

int64_t signed_varint(std::string_view bytes) {
  int64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= int64_t{bytes[i] & 63} << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// 3.11 and later: each entry starts with a byte that has its top bit set, a form and a length.
int line_in_locations(std::string_view table, int64_t line, int64_t offset) {
  enum Form { kOneLine = 10, kNoColumns = 13, kLong = 14, kNone = 15 };
  for (size_t i = 0; i < table.size(); ++i) {
    const auto head = static_cast<uint8_t>(table[i]);
    if ((head & 0x80) == 0) continue;
    const int form = head >> 3 & 15;
    if (form == kNoColumns || form == kLong) line += signed_varint(table.substr(i + 1));
    if (form >= kOneLine && form < kNoColumns) line += form - kOneLine;
    offset -= int64_t{(head & 7) + 1} * 2;
    if (offset < 0) return form != kNone ? to_line(line) : 0;
  }
  return 0;
}

}  // namespace

int python_line(int minor_version, std::string_view table, int first_line, int64_t offset) {
  if (offset < 0) return offset >= -2 ? to_line(first_line) : 0;  // The frame has not started.
  if (minor_version <= 9) return line_in_lnotab(table, first_line, offset);
  return minor_version == 10 ? line_in_ranges(table, first_line, offset) : line_in_locations(table, first_line, offset);
}

}  // namespace cuda_why
