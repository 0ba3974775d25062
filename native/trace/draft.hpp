#pragma once

#include "trace/fact_line.hpp"
#include "trace/frame_line.hpp"

namespace cuda_why {

struct DraftStack {
  ThreadHeading heading;
  std::vector<FrameLine> frames;
  size_t omitted = 0;
  bool follows_signal = false;
  bool is_stop_line = false;  // Just the frame that gdb prints when it stops.

  bool is_python() const {
    return !frames.empty() && (frames[0].layout == Layout::python || frames[0].layout == Layout::traceback);
  }
};

// What has been read of one crash.
struct Draft {
  uint64_t first_offset = 0;
  uint64_t last_offset = 0;
  std::string source;
  std::string host;
  std::string rank;
  Authority authority = Authority::none;
  bool has_ended = false;
  std::optional<Signal> signal;
  std::optional<RegionKind> region;
  std::optional<Instruction> instruction;
  std::vector<Message> messages;
  std::vector<DraftStack> stacks;
  std::optional<FrameLine> stop;
  std::vector<std::string> libraries;
  std::string crashing_thread;
  std::string crashing_thread_name;

  bool has_native_frames() const;
  bool is_crash() const { return signal || !messages.empty() || has_native_frames(); }
};

Snapshot to_snapshot(const Draft& draft);

}  // namespace cuda_why
