// The lists of a report, such as its evidence.
#pragma once

#include <fmt/core.h>

#include "support/text.hpp"

namespace cuda_why {

// It formats each sentence as it is added, and leaves out empty ones and repeats.
struct Sentences : std::vector<std::string> {
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    std::string sentence = fmt::format(format, std::forward<Args>(args)...);
    if (!sentence.empty()) add_once<std::string>(*this, std::move(sentence));
  }

  void add_all(const std::vector<std::string>& sentences) {
    for (const std::string& sentence : sentences) add("{}", sentence);
  }
};

}  // namespace cuda_why
