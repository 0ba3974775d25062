#pragma once

#include "trace/clean_line.hpp"
#include "trace/draft.hpp"

namespace cuda_why {

// Turns the lines of one process into drafts of its crashes.
class Assembler {
 public:
  // Returns whether the line was part of a crash. Each draft that ends is added to `done`.
  bool add(const CleanLine& line, uint64_t offset, std::vector<Draft>& done);
  void finish(std::vector<Draft>& done);

 private:
  bool take_line(std::string_view text, std::vector<Draft>& done);
  void take_frame(FrameLine frame, std::vector<Draft>& done);
  void take_facts(FactLine fact, std::vector<Draft>& done);
  void take_signal(const FactLine& fact, std::vector<Draft>& done);
  void start_new_crash(std::vector<Draft>& done);
  bool flush_wrapped(std::vector<Draft>& done);

  Draft draft_;
  uint64_t offset_ = 0;
  std::string wrapped_;  // A frame whose line may go on.
  size_t wrapped_lines_ = 0;
  std::string previous_;
  std::optional<ThreadHeading> next_heading_;
  size_t lines_since_signal_ = SIZE_MAX / 2;
  bool stack_is_open_ = false;
  bool in_aside_ = false;
  size_t frame_bytes_ = 0;
};

}  // namespace cuda_why
