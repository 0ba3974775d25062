// Every byte of a log passes through here. Each position costs one hash of eight bytes and one look-up, which do not
// depend on the position before, as an automaton's steps would.
#include "trace/crash_words.hpp"

#include <array>
#include <cstring>
#include <map>

#include "knowledge/error_messages.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr uint64_t kLowerCaseBits = 0x2020202020202020;
constexpr unsigned kHashBits = 15;
constexpr size_t kWindow = 8;

constexpr std::string_view kCrashWords =
    "segmentation fault|segmentation violation|illegal instruction|bus error|floating point exception|(core dumped)|"
    "received signal|terminated with signal|caught signal|exited on signal|signal (|signal: |stack trace|backtrace|"
    "stacktrace|traceback|fatal python error|fatal error|terminate called|check failed|assertion |*** error in|"
    "*** aborted|*** sigsegv|*** sigabrt|*** sigill|*** sigbus|*** sigfpe|sigsegv:|sigsegv (|sigabrt:|segfault at|"
    "general protection|trap invalid|trap divide|addresssanitizer|invalid read|invalid write|host frame|program hit|"
    "stop reason|frame #0|#0  0x00|#1  0x00| in ?? ()|() from /|libc.so.6(|(unknown line)|exitcode|exit code|"
    "invalid instruction|unhandled instruction|: killed|  killed ";

uint64_t window_at(const char* text) {
  uint64_t window = 0;
  std::memcpy(&window, text, kWindow);
  return window | kLowerCaseBits;
}

size_t hash(uint64_t window) { return (window * 0x9e3779b97f4a7c15) >> (64 - kHashBits); }

struct WordTable {
  std::array<bool, size_t{1} << kHashBits> may_start{};
  std::multimap<uint64_t, std::string> by_start;

  WordTable() {
    std::vector<std::string> words = error_fragments();
    for (const std::string_view word : split(kCrashWords, "|")) words.emplace_back(word);
    for (const std::string& word : words) {
      if (word.size() < kWindow) continue;
      may_start[hash(window_at(word.data()))] = true;
      by_start.emplace(window_at(word.data()), word);
    }
  }

  bool has_word_at(std::string_view text) const {
    const auto [first, last] = by_start.equal_range(window_at(text.data()));
    return std::any_of(first, last,
                       [&](const auto& entry) { return lower(text.substr(0, entry.second.size())) == entry.second; });
  }
};

}  // namespace

size_t find_crash_word(std::string_view text) {
  static const WordTable table;
  const char* const bytes = text.data();
  const bool* const may_start = table.may_start.data();
  for (size_t at = 0; at + kWindow <= text.size(); ++at) {
    if (may_start[hash(window_at(bytes + at))] && table.has_word_at(text.substr(at))) return at;
  }
  return std::string_view::npos;
}

}  // namespace cuda_why
