#include "capture/stack/name_frames.hpp"

#include "capture/record/record_reader.hpp"
#include "decode/calls.hpp"
#include "knowledge/libraries.hpp"
#include "support/names.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

std::string display_name(std::string_view symbol) { return abbreviate(demangle(before(symbol, "@")), 2000); }

std::optional<LibraryIndex> library_at(const Process& process, Address address) {
  const Module* module = process.module_at(address);
  return module != nullptr ? std::optional(module->index) : std::nullopt;
}

void apply_call_site(const Process& process, const CalledFunction& called, const StackFrame& inner, Frame& named_inner,
                     Frame& caller) {
  const std::string name = display_name(called.symbol);
  const Module* module = process.module_at(inner.code_address());
  if (module != nullptr && module->function_start(inner.code_address()) == called.entry) {
    // libc's memcpy and its like resolve to variants that have no exported name.
    if (named_inner.function.empty()) named_inner.function = name;
  } else if (bare_name(name) != bare_name(named_inner.function)) {
    caller.callee = Callee{name, library_at(process, called.entry)};
  }
}

}  // namespace

std::optional<CalledFunction> called_function(const Process& process, const StackFrame& caller) {
  const Module* module = process.module_at(caller.code_address());
  if (caller.was_interrupted || module == nullptr || module->file() == nullptr) return std::nullopt;
  const auto target = call_target(process, caller.pc());
  if (!target) return std::nullopt;
  if (target->is_slot) {
    const std::string_view import =
        module->contains(target->address) ? import_at_slot(*module->file(), target->address - module->bias) : "";
    if (import.empty()) return std::nullopt;
    return CalledFunction{std::string(import), behind_thunk(process, process.word(target->address).value_or(0))};
  }
  const auto symbol = module->contains(target->address) ? module->function_at(target->address) : std::nullopt;
  if (!symbol || symbol->address != target->address) return std::nullopt;
  return CalledFunction{std::string(symbol->name), target->address};
}

const FrameNamer::Known& FrameNamer::look_up(const StackFrame& frame, bool is_bystander) {
  const Address address = frame.code_address();
  const auto [cached, is_new] = known_.try_emplace(address);
  Known& known = cached->second;
  const Module* module = is_new ? process_.module_at(address) : nullptr;
  if (module == nullptr) return known;

  known.frame.library = module->index;
  known.called = called_function(process_, frame);
  if (const auto symbol = module->function_at(address)) known.frame.function = display_name(symbol->name);
  const DebugInfo* debug = is_bystander && is_installed_code(module->path) ? nullptr : module->debug_info();
  std::vector<SourceLine> lines =
      debug != nullptr ? debug->source_lines(address - module->bias) : std::vector<SourceLine>{};
  if (lines.empty()) return known;
  if (known.frame.function.empty()) known.frame.function = lines.back().function;
  known.frame.file = lines.back().file;
  known.frame.line = lines.back().line;
  lines.pop_back();
  known.frame.inlined = std::move(lines);
  return known;
}

Thread FrameNamer::name(const Stack& stack, bool is_bystander) {
  Thread thread{.id = stack.thread->id,
                .name = stack.thread->name,
                .omitted_frames = stack.omitted_frames,
                .omitted_at = stack.omitted_at,
                .complete = stack.complete};
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const StackFrame& source = stack.frames[i];
    const Known& known = look_up(source, is_bystander);
    Frame frame = known.frame;
    frame.pc = source.pc();
    if (frame.library) frame.offset = source.pc() - process_.modules()[*frame.library].bias;
    frame.trust = source.trust;
    frame.is_signal_return = source.is_signal_return;
    if (known.called && i > 0 && !stack.follows_gap(i) && !source.was_interrupted && source.trust != Trust::scan) {
      apply_call_site(process_, *known.called, stack.frames[i - 1], thread.frames.back(), frame);
    }
    thread.frames.push_back(std::move(frame));
  }
  return thread;
}

}  // namespace cuda_why
