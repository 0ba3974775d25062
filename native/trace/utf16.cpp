#include "trace/utf16.hpp"

#include <array>

#include "support/text.hpp"

namespace cuda_why {
namespace {

class Utf16 final : public Stream {
 public:
  Utf16(std::unique_ptr<Stream> text, bool is_big_endian) : text_(std::move(text)), high_(is_big_endian ? 0 : 1) {}

 private:
  size_t produce(std::span<char> out) override {
    if (used_ == converted_.size()) convert_more();
    const size_t count = converted_.copy(out.data(), out.size(), used_);
    used_ += count;
    return count;
  }

  void convert_more() {
    std::array<char, 16 << 10> units{};
    const size_t size = text_->read(units);
    converted_.clear();
    used_ = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
      const uint32_t unit = static_cast<uint8_t>(units[at + high_]) << 8 | static_cast<uint8_t>(units[at + 1 - high_]);
      if (unit >> 10 == 0x37 && lead_ != 0) {
        append_utf8(converted_, 0x10000 + ((lead_ & 0x3ff) << 10 | (unit & 0x3ff)));
      } else if (unit >> 10 != 0x36) {
        append_utf8(converted_, unit);
      }
      lead_ = unit >> 10 == 0x36 ? unit : 0;
    }
  }

  std::unique_ptr<Stream> text_;
  size_t high_;
  std::string converted_;
  size_t used_ = 0;
  uint32_t lead_ = 0;  // The first half of a surrogate pair.
};

}  // namespace

std::unique_ptr<Stream> as_utf8(std::unique_ptr<Stream> text) {
  const std::string_view start = text->peek(512);
  // Mostly ASCII text has a zero in every other byte, and in no other.
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < start.size(); ++i) zeros[i % 2] += start[i] == '\0' ? 1 : 0;
  const bool is_big_endian = start.starts_with("\xfe\xff") || (zeros[0] * 3 > start.size() && zeros[1] == 0);
  const bool is_little_endian = start.starts_with("\xff\xfe") || (zeros[1] * 3 > start.size() && zeros[0] == 0);
  if (!is_big_endian && !is_little_endian) return text;
  return std::make_unique<Utf16>(std::move(text), is_big_endian);
}

}  // namespace cuda_why
