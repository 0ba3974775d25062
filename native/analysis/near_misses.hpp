// Recorded mistakes that the process survived.
#pragma once

#include "analysis/history.hpp"

namespace cuda_why {

struct NearMiss {
  std::string_view kind;  // "destroyed-twice", "used-after-destroy" or "after-shutdown"
  std::string summary;
  std::string fix;
  uint64_t count = 1;
  std::vector<Act> history;  // The mistaken call comes last.
};

std::vector<NearMiss> find_near_misses(const Snapshot& snapshot);

// The story of a destroyed object that `api` was then given, and what to do about it. `user` made that call.
std::string misuse_sentence(const Snapshot& snapshot, const Life& life, std::string_view api, const ViewFrame* user);
std::string misuse_fix(const Snapshot& snapshot, const Life& life, std::string_view api);

}  // namespace cuda_why
