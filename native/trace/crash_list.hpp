#pragma once

#include "trace/draft.hpp"

namespace cuda_why {

// The distinct crashes of a text. One crash is often told several times: by the program, a debugger and the launcher,
// by every rank, or just by pasting it twice.
class CrashList {
 public:
  void add(Draft draft);
  std::vector<Snapshot> finish();

 private:
  struct Entry {
    Draft draft;
    Snapshot snapshot;
  };

  std::vector<Entry> entries_;
  size_t dropped_ = 0;
};

}  // namespace cuda_why
