// Compilers for aarch64 keep a chain of frame records by default. Code that was built without one may have anything in
// that register, so each page is tried before it is read.
#include "recorder/record/event.hpp"

namespace cuda_why::recorder {
namespace {

constexpr uint64_t kLargestFrame = 1 << 20;
constexpr uint64_t kPiece = 4096;
constexpr int kMostSteps = 64;

struct FrameRecord {
  uint64_t next;
  uint64_t return_address;
};

// The part of this thread's stack that has been found readable.
constinit thread_local uint64_t known_start = 0;
constinit thread_local uint64_t known_end = 0;

bool is_on_stack(uint64_t record) {
  while (known_end < record + sizeof(FrameRecord) && is_readable(known_end)) known_end += kPiece;
  return record + sizeof(FrameRecord) <= known_end;
}

// The hint is `xpaclri`, which takes pointer authentication's code out of the link register.
uint64_t unsigned_address(uint64_t address) {
  register uint64_t link asm("x30") = address;
  asm("hint 7" : "+r"(link));
  return link;
}

}  // namespace

[[gnu::noinline]] void add_native_stack(Event& event) {
  auto record = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  if (record < known_start || record >= known_end) known_start = known_end = record / kPiece * kPiece;
  for (int step = 0; step < kMostSteps && event.depth < event.frames.size() && is_on_stack(record); ++step) {
    const auto [next, return_address] = at<FrameRecord>(record);
    const uint64_t pc = unsigned_address(return_address);
    if (pc != 0 && !is_ours(pc)) event.frames[event.depth++] = pc;
    if (next <= record || next - record > kLargestFrame || next % 8 != 0) return;
    record = next;
  }
}

void forget_unwind_rules() {}

}  // namespace cuda_why::recorder
