// backtrace() takes about 0.2 µs a frame, and loads a library. Here libgcc reads the unwind rule of each return address
// once, and the rule is then kept in one word.
#include <bit>

#include "recorder/no_fork.hpp"
#include "recorder/record/event.hpp"

namespace {

// libgcc's struct frame_state, which it has kept unchanged for programs built by GCC 2.
struct FrameState {
  void* cfa;
  void* eh_pointer;
  long cfa_offset;
  long arguments_size;
  std::array<long, 18> offsets;
  unsigned short cfa_register;
  unsigned short return_column;
  std::array<char, 18> how;
};

}  // namespace

extern "C" FrameState* __frame_state_for(uint64_t pc, FrameState* state);
extern "C" const void* _Unwind_Find_FDE(uint64_t pc, std::array<void*, 3>* bases);

namespace cuda_why::recorder {
namespace {

constexpr unsigned kFramePointer = 6;
constexpr unsigned kStackPointer = 7;
constexpr unsigned kReturnAddress = 16;
constexpr char kUnchanged = 0;
constexpr char kSavedAtOffset = 1;
constexpr unsigned kIndexBits = 14;
constexpr uint64_t kLargestFrame = 8 << 20;
constexpr int kMostSteps = 64;

struct Rule {
  uint64_t tag : 47 - kIndexBits;
  uint64_t frame_words : 20;  // From the base to the frame's end; 0 if the stack cannot be followed from here.
  uint64_t is_base_frame_pointer : 1;
  uint64_t saved_frame_pointer : 10;  // In words below the frame's end; 0 if the frame leaves it alone.
};

constinit std::array<std::atomic<uint64_t>, 1 << kIndexBits> rules{};

Rule read_rule(uint64_t pc) {
  Rule rule{.tag = pc >> kIndexBits};
  std::array<void*, 3> bases{};
  FrameState state{};
  const NoFork no_fork;
  // Where there is no table, libgcc would go on to read the code.
  if (_Unwind_Find_FDE(pc - 1, &bases) == nullptr || __frame_state_for(pc - 1, &state) == nullptr) return rule;
  const bool is_saved = state.how[kFramePointer] == kSavedAtOffset;
  const long saved_at = is_saved ? -state.offsets[kFramePointer] / 8 : 0;
  const bool is_plain = (state.cfa_register == kStackPointer || state.cfa_register == kFramePointer) &&
                        state.how[kReturnAddress] == kSavedAtOffset && state.offsets[kReturnAddress] == -8 &&
                        (is_saved || state.how[kFramePointer] == kUnchanged);
  if (!is_plain || static_cast<uint64_t>(state.cfa_offset) >= kLargestFrame || saved_at < 0 || saved_at >= 1024)
    return rule;
  rule.frame_words = state.cfa_offset / 8;
  rule.is_base_frame_pointer = state.cfa_register == kFramePointer;
  rule.saved_frame_pointer = saved_at;
  return rule;
}

Rule rule_at(uint64_t pc) {
  std::atomic<uint64_t>& cached = rules[(pc ^ pc >> kIndexBits) % rules.size()];
  auto rule = std::bit_cast<Rule>(cached.load(std::memory_order_relaxed));
  if (rule.tag == pc >> kIndexBits) return rule;
  rule = read_rule(pc);
  cached.store(std::bit_cast<uint64_t>(rule), std::memory_order_relaxed);
  return rule;
}

}  // namespace

[[gnu::noinline]] void add_native_stack(Event& event) {
  const auto here = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  uint64_t frame_pointer = at<uint64_t>(here);
  uint64_t stack_pointer = here + 16;
  for (int step = 0; step < kMostSteps && event.depth < event.frames.size(); ++step) {
    const uint64_t pc = at<uint64_t>(stack_pointer - 8);
    if (pc == 0) return;
    if (!is_ours(pc)) event.frames[event.depth++] = pc;
    const Rule rule = rule_at(pc);
    const uint64_t end = (rule.is_base_frame_pointer ? frame_pointer : stack_pointer) + rule.frame_words * 8ULL;
    if (rule.frame_words == 0 || end <= stack_pointer || end - stack_pointer > kLargestFrame) return;
    if (rule.saved_frame_pointer != 0) frame_pointer = at<uint64_t>(end - rule.saved_frame_pointer * 8ULL);
    stack_pointer = end;
  }
}

void forget_unwind_rules() {
  for (std::atomic<uint64_t>& rule : rules) {
    if (rule.load(std::memory_order_relaxed) != 0) rule.store(0, std::memory_order_relaxed);
  }
}

}  // namespace cuda_why::recorder
