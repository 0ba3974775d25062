// A thread's own Python frames stand still while it is in a native call, so they can be read without the GIL.
// This runs for each new place and each launch of the user's. It looks at a file's name only once, and finds a line
// only for a report.
#include "recorder/record/python_stack.hpp"

#include <bit>
#include <span>

#include "knowledge/generated_code.hpp"
#include "knowledge/python_layout.hpp"
#include "recorder/base.hpp"

// Null where the program has no CPython.
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] uint64_t PyGILState_GetThisThreadState();
[[gnu::weak]] extern const uint32_t Py_Version;
[[gnu::weak]] extern const char _PyRuntime[], PyCode_Type[], Py_NewRef[], PyCMethod_New[];
}
#pragma GCC visibility pop

namespace cuda_why::recorder {
namespace {

constexpr int kMostFrames = 512;
constexpr int kInnermostKept = 2;    // Even if they are a framework's.
constexpr uint64_t kObjectType = 8;  // The offset of ob_type.

// A build with another layout must not crash: until some walks have gone well, each read is tried first.
constexpr int kTrialWalks = 16;
constinit std::atomic<int> good_walks = 0;
constinit std::atomic<bool> has_failed = false;

enum class Source : uint8_t {
  own,
  package,
  framework,    // Or Python's own library, or generated code.
  module_call,  // The file through which every torch.nn.Module is called.
};

// Each entry is the address of a file's name, with its Source in the low bits.
constexpr uint64_t kSourceMask = 3;
constinit std::array<std::atomic<uint64_t>, 4096> known_sources{};

constinit PythonLayout known_layout;

const PythonLayout* find_layout() {
  static constinit std::atomic<bool> is_known = false;
  if (is_known.load(std::memory_order_acquire)) return &known_layout;
  const int minor =
      python_minor(&Py_Version != nullptr ? Py_Version : 0, Py_NewRef != nullptr, PyCMethod_New != nullptr);
  const auto found = _PyRuntime != nullptr ? python_layout(minor, {_PyRuntime, kPythonOffsetsSize}) : std::nullopt;
  has_failed = !found;
  if (!found) return nullptr;
  known_layout = *found;
  is_known.store(true, std::memory_order_release);
  return &known_layout;
}

uint64_t read_trusting(uint64_t address) {
  uint64_t word = 0;
  std::memcpy(&word, &at<char>(address), sizeof word);
  return word;
}

uint64_t read_carefully(uint64_t address) {
  if (!is_readable(address)) has_failed = true;
  return has_failed ? 0 : read_trusting(address);
}

Source source_of_path(const char* path) {
  const auto has = [&](const char* part) { return std::strstr(path, part) != nullptr; };
  if (has("/torch/nn/modules/module.py")) return Source::module_call;
  constexpr std::array kFrameworks{"-packages/torch/", "-packages/triton/", "-packages/cupy", "-packages/jax",
                                   "-packages/numba",  "/torchinductor_",   "<frozen ",       "<eval_with_key>"};
  if (std::ranges::any_of(kFrameworks, has)) return Source::framework;
  if (has("-packages/") || std::ranges::any_of(kPackagesStrayFiles, has)) return Source::package;
  return has("/lib/python3") ? Source::framework : Source::own;
}

// Empty for a str that is not ASCII.
template <uint64_t (*read)(uint64_t)>
const char* ascii_of(const PythonLayout& layout, uint64_t text) {
  constexpr uint32_t kCompactAscii = 8 | 16;
  const uint64_t state = read(text + layout.text_state) >> layout.text_kind_shift;
  return (state & kCompactAscii) == kCompactAscii ? &at<char>(text + layout.ascii_data) : "";
}

[[gnu::noinline]] Source source_of_name(const PythonLayout& layout, uint64_t name) {
  return source_of_path(ascii_of<read_carefully>(layout, name));
}

[[gnu::always_inline]] inline Source source_of(const PythonLayout& layout, uint64_t name) {
  std::atomic<uint64_t>& known = known_sources[(name >> 4 ^ name >> 14) % known_sources.size()];
  const uint64_t entry = known.load(std::memory_order_relaxed);
  if ((entry & ~kSourceMask) == name) return static_cast<Source>(entry & kSourceMask);
  const Source source = source_of_name(layout, name);
  known.store(name | static_cast<uint64_t>(source), std::memory_order_relaxed);
  return source;
}

template <uint64_t (*read)(uint64_t)>
uint64_t innermost_frame(const PythonLayout& layout, uint64_t thread) {
  const uint64_t frame = read(thread + layout.current_frame);
  return frame != 0 && layout.has_c_frames() ? read(frame + layout.frame_in_c_frame()) : frame;
}

template <uint64_t (*read)(uint64_t)>
class Walk {
 public:
  Walk(const PythonLayout& layout, PythonStack& stack) : layout_(layout), stack_(stack) {}

  void start_at(uint64_t thread) {
    uint64_t frame = innermost_frame<read>(layout_, thread);
    // Copies, which can stay in registers.
    const uint64_t previous_frame = layout_.previous_frame;
    const uint64_t code_of_frame = layout_.code;
    const uint64_t file_name = layout_.file_name;
    for (int seen = 0; frame != 0 && seen < kMostFrames; ++seen, frame = read(frame + previous_frame)) {
      if (layout_.is_marker(static_cast<uint8_t>(read(frame + layout_.entry_mark)))) continue;
      const uint64_t code = untagged(read(frame + code_of_frame));
      if (code == 0 || read(code + kObjectType) != reinterpret_cast<uint64_t>(PyCode_Type)) return;
      const Source source = source_of(layout_, read(code + file_name));
      if (source != Source::framework || stack_.depth < kInnermostKept) visit(frame, code, source);
    }
  }

 private:
  void visit(uint64_t frame, uint64_t code, Source source) {
    if (stack_.depth == 0) stack_.is_own_statement = source == Source::own;
    if (source == Source::module_call && runs_model(code)) leave_model();
    const bool is_frameworks = source == Source::framework || source == Source::module_call;
    if (is_frameworks) {
      if (stack_.depth < kInnermostKept) keep(stack_.depth, frame, code);
      return;
    }

    stack_.loop_position = spread(stack_.loop_position ^ read(frame + layout_.position));
    const size_t last_place = stack_.calls.size() - 1;  // It is saved for the loop's call.
    const bool is_loop_call = source == Source::own && stack_.loop_call == kNoCall;
    const bool is_wanted = source == Source::own || stack_.depth < kInnermostKept || !has_left_frameworks_;
    has_left_frameworks_ = true;
    if (is_loop_call) {
      stack_.loop_call = static_cast<uint8_t>(std::min<size_t>(stack_.depth, last_place));
      keep(stack_.loop_call, frame, code);
    } else if (is_wanted && stack_.depth <= last_place) {
      keep(stack_.depth, frame, code);
    }
  }

  // __call__, _call_impl and the like. That file's other methods move, load or initialise the weights.
  bool runs_model(uint64_t code) const {
    return std::strstr(ascii_of<read>(layout_, read(code + layout_.name)), "_call_") != nullptr;
  }

  // All the frames so far were inside a model.
  void leave_model() {
    stack_.is_in_model = true;
    stack_.is_own_statement = false;
    stack_.loop_call = kNoCall;
    stack_.loop_position = 0;
  }

  void keep(size_t place, uint64_t frame, uint64_t code) {
    stack_.calls[place] = {.code = code,
                           .name = static_cast<uint32_t>(read(code + layout_.name)),
                           .offset = layout_.bytecode_offset(frame, code, read)};
    stack_.depth = static_cast<uint8_t>(place + 1);
  }

  const PythonLayout& layout_;
  PythonStack& stack_;
  bool has_left_frameworks_ = false;
};

bool is_python_running() {
  const bool has_python = Py_IsInitialized != nullptr && PyGILState_GetThisThreadState != nullptr;
  return has_python && Py_IsInitialized() != 0;
}

}  // namespace

// Much of its time would go to waiting for each frame, to learn where the next is. But they mostly lie where they did
// the last time, so those places are fetched all at once.
uint64_t fingerprint_of_python_stack() {
  static constinit thread_local std::array<uint64_t, 48> last_frames{};
  static constinit thread_local size_t last_depth = 0;
  if (has_failed || good_walks.load(std::memory_order_relaxed) < kTrialWalks) return kNoFingerprint;
  const uint64_t previous_frame = known_layout.previous_frame;
  const uint64_t position = known_layout.position;
  for (const uint64_t frame : std::span(last_frames).first(last_depth)) {
    __builtin_prefetch(&at<char>(frame + previous_frame));
    __builtin_prefetch(&at<char>(frame + position));
  }
  if (Py_IsInitialized() == 0) return kNoFingerprint;

  const uint64_t thread = PyGILState_GetThisThreadState();
  uint64_t frame = thread != 0 ? innermost_frame<read_trusting>(known_layout, thread) : 0;
  uint64_t fingerprint = 0;
  size_t depth = 0;
  for (; frame != 0 && depth < kMostFrames; ++depth, frame = read_trusting(frame + previous_frame)) {
    if (depth < last_frames.size()) last_frames[depth] = frame;
    if (known_layout.is_marker(static_cast<uint8_t>(read_trusting(frame + known_layout.entry_mark)))) continue;
    const uint64_t code = untagged(read_trusting(frame + known_layout.code));
    if (code == 0 || read_trusting(code + kObjectType) != reinterpret_cast<uint64_t>(PyCode_Type)) break;
    // The name tells new code from code that was freed at the same address.
    const uint64_t name = read_trusting(code + known_layout.name);
    const uint64_t call = std::rotl(code, 24) ^ std::rotl(name, 40) ^ read_trusting(frame + position);
    fingerprint = std::rotl(fingerprint, 7) + spread(call);
  }
  last_depth = std::min(depth, last_frames.size());
  return fingerprint | 1;
}

PythonStack read_python_stack() {
  PythonStack stack;
  if (has_failed || !is_python_running()) return stack;
  const PythonLayout* layout = find_layout();
  const uint64_t thread = PyGILState_GetThisThreadState();
  if (layout == nullptr || thread == 0) return stack;
  if (good_walks.load(std::memory_order_relaxed) >= kTrialWalks) {
    Walk<read_trusting>(*layout, stack).start_at(thread);
    return stack;
  }
  Walk<read_carefully>(*layout, stack).start_at(thread);
  if (stack.depth > 0) ++good_walks;
  return stack;
}

}  // namespace cuda_why::recorder
