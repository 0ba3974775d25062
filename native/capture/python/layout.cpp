#include "capture/python/layout.hpp"

#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// From each release's headers. In 3.11 and 3.12 `current_frame` leads to a _PyCFrame, which points to the frame.
constexpr auto kFixedLayouts = std::to_array<PythonLayout>({
    {.minor = 9,
     .finalizing = 16,
     .first_interpreter = 32,
     .first_thread = 8,
     .next_thread = 8,
     .thread_id = 176,
     .current_frame = 24,
     .previous_frame = 24,
     .code = 32,
     .position = 104,
     .file_name = 104,
     .name = 112,
     .line_table = 120,
     .first_line = 40,
     .ascii_data = 48,
     .wide_data = 72},
    {.minor = 10,
     .finalizing = 16,
     .first_interpreter = 32,
     .first_thread = 8,
     .next_thread = 8,
     .thread_id = 176,
     .current_frame = 24,
     .previous_frame = 24,
     .code = 32,
     .position = 96,
     .file_name = 104,
     .name = 112,
     .line_table = 120,
     .first_line = 40,
     .ascii_data = 48,
     .wide_data = 72},
    {.minor = 11,
     .finalizing = 24,
     .first_interpreter = 40,
     .first_thread = 16,
     .next_thread = 8,
     .thread_id = 152,
     .current_frame = 56,
     .previous_frame = 48,
     .code = 32,
     .position = 56,
     .entry_mark = 68,
     .file_name = 112,
     .name = 120,
     .line_table = 136,
     .first_line = 72,
     .bytecode = 184,
     .ascii_data = 48,
     .wide_data = 72},
    {.minor = 12,
     .finalizing = 24,
     .first_interpreter = 40,
     .first_thread = 72,
     .next_thread = 8,
     .thread_id = 136,
     .current_frame = 56,
     .previous_frame = 8,
     .code = 0,
     .position = 56,
     .entry_mark = 70,
     .file_name = 112,
     .name = 120,
     .line_table = 136,
     .first_line = 68,
     .bytecode = 192,
     .ascii_data = 40,
     .wide_data = 56},
});

// From 3.13 the runtime starts with a _Py_DebugOffsets. Each release orders it anew; these are where its groups begin.
struct PublishedGroups {
  int minor;
  uint64_t next_thread, thread_id, frame, code, bytecode, bytes, text;
};

constexpr auto kPublishedGroups = std::to_array<PublishedGroups>({
    {13, 168, 192, 232, 280, 344, 520, 544},
    {14, 192, 216, 256, 320, 384, 600, 624},
    {15, 192, 240, 320, 384, 448, 696, 720},
});

std::optional<PythonLayout> published_layout(const Process& process, Address runtime, int minor) {
  const auto* at = find_where(kPublishedGroups, [&](const PublishedGroups& groups) { return groups.minor == minor; });
  const std::string table = process.bytes(runtime, 1024);
  if (at == nullptr || !table.starts_with("xdebugpy")) return std::nullopt;
  const auto field = [&](uint64_t offset) { return load<uint64_t>(table, offset).value_or(0); };
  const bool is_free_threaded = field(16) != 0;
  return PythonLayout{.minor = minor,
                      .finalizing = field(32),
                      .first_interpreter = field(40),
                      .next_interpreter = field(64),
                      .first_thread = field(72),
                      .next_thread = field(at->next_thread),
                      .thread_id = field(at->thread_id),
                      .current_frame = field(at->next_thread + 16),
                      .previous_frame = field(at->frame),
                      .code = field(at->frame + 8),
                      .position = field(at->frame + 16),
                      .entry_mark = field(at->frame + 32),
                      .file_name = field(at->code),
                      .name = field(at->code + 8),
                      .line_table = field(at->code + 24),
                      .first_line = field(at->code + 32),
                      .bytecode = field(at->bytecode),
                      .bytes_size = field(at->bytes),
                      .bytes_data = field(at->bytes + 8),
                      .text_length = field(at->text + 8),
                      .text_state = field(at->text),
                      .ascii_data = field(at->text + 16),
                      .wide_data = field(at->text + 16) + 16,
                      .text_kind_shift = is_free_threaded && minor >= 14 ? 8U : 2U};
}

// Py_Version came with 3.11. The two releases before it are told by a function that each added.
int minor_version(const Process& process, const Module& python) {
  if (const auto version = python.exported("Py_Version")) {
    const uint32_t number = process.get<uint32_t>(*version).value_or(0);
    return number >> 24 == 3 ? static_cast<int>(number >> 16 & 0xff) : 0;
  }
  return python.exported("Py_NewRef") ? 10 : python.exported("PyCMethod_New") ? 9 : 0;
}

}  // namespace

std::optional<PythonLayout> find_python_layout(const Process& process) {
  for (const Module& module : process.modules()) {
    const auto runtime =
        module.is_program || is_python_interpreter(module.path) ? module.exported("_PyRuntime") : std::nullopt;
    if (!runtime) continue;
    const int minor = minor_version(process, module);
    const auto* fixed = find_where(kFixedLayouts, [&](const PythonLayout& layout) { return layout.minor == minor; });
    auto layout = fixed != nullptr ? *fixed : published_layout(process, *runtime, minor);
    if (layout) layout->runtime = *runtime;
    return layout;
  }
  return std::nullopt;
}

}  // namespace cuda_why
