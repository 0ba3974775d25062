#include "support/version.hpp"

#include "support/text.hpp"

namespace cuda_why {

Version::Version(std::string_view text) {
  for (const std::string_view part : split(text, ".")) {
    const auto number = parse_int(part);
    if (!number) break;
    parts_.push_back(*number);
  }
}

int Version::compare(const Version& other) const {
  const auto [mine, theirs] = std::ranges::mismatch(parts_, other.parts_);
  if (mine == parts_.end() || theirs == other.parts_.end()) return 0;
  return *mine < *theirs ? -1 : 1;
}

}  // namespace cuda_why
