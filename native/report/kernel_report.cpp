#include "report/kernel_report.hpp"

#include <fmt/format.h>

#include "analysis/facts/suspects.hpp"
#include "analysis/words/kernels.hpp"
#include "report/json_parts.hpp"
#include "snapshot/enum_names.hpp"
#include "support/names.hpp"

namespace cuda_why {
namespace {

std::string triple(const std::vector<int>& numbers) { return fmt::format("({})", fmt::join(numbers, ",")); }

Json triple_json(const std::vector<int>& numbers) { return numbers.empty() ? Json() : Json(numbers); }

Json access_json(const std::optional<KernelAccess>& access) {
  if (!access) return nullptr;
  return {{"description", access->description},
          {"address", address(access->address)},
          {"problem", or_null(access->problem)},
          {"allocation", address(access->allocation)},
          {"allocation_size", or_null(access->allocation_size)}};
}

Json argument_json(const Kernel& kernel, const KernelArgument& argument, const Snapshot& snapshot) {
  Json json{{"offset", argument.offset},
            {"type", or_null(argument.type)},
            {"value", argument.value},
            {"points_to", or_null(pointer_phrase(snapshot, argument))},
            {"allocation", nullptr}};
  json["name"] = argument_name(kernel, argument);
  json["fenced"] = argument.fence.has_value();
  json["last_use"] = argument.last_use ? Json(use_phrase(snapshot, *argument.last_use)) : Json();
  if (const auto& life = argument.tensor ? argument.tensor : argument.life) {
    json["allocation"] = {
        {"kind", name_of(life->kind)},          {"pool", name_or_null(life->pool)},
        {"address", hex(life->address)},        {"size", or_null(life->size)},
        {"freed", life->destroyed.has_value()}, {"history", map_list(history_of(snapshot, *life), step_json)}};
  }
  return json;
}

Json arguments_json(const Kernel& kernel, const Snapshot& snapshot) {
  return map_list(kernel.arguments, [&](const KernelArgument& it) { return argument_json(kernel, it, snapshot); });
}

std::string argument_sentence(const Snapshot& snapshot, const Kernel& kernel, const KernelArgument& argument) {
  const std::string target = pointer_phrase(snapshot, argument);
  std::string sentence = argument_name(kernel, argument) + " is ";
  // A tensor's address means nothing to its user.
  sentence += argument.tensor ? target : argument.value + (target.empty() ? "" : ": " + target);
  return argument.last_use ? fmt::format("{}; last given to {}", sentence, use_phrase(snapshot, *argument.last_use))
                           : sentence;
}

// "scale in a.py:9, on the default stream, with buffers of 4 KiB and 512 bytes"
std::string suspect_sentence(const Snapshot& snapshot, const Suspect& suspect) {
  constexpr size_t kBuffersListed = 4;
  std::vector<std::string> sizes;
  for (const KernelArgument& argument : suspect.kernel.arguments) {
    if (const auto& life = argument.tensor ? argument.tensor : argument.life)
      sizes.push_back(byte_size(life->size.value_or(0)) + (life->destroyed ? " (freed)" : ""));
  }
  const EarlierUse launch{.call = suspect.launch.call,
                          .kernel = suspect.kernel.name.empty() ? "?" : suspect.kernel.name,
                          .stream = suspect.launch.stream.value_or(0)};
  return fmt::format("{}{}{}{}", use_phrase(snapshot, launch), suspect.launch.replay ? ", in a graph" : "",
                     sizes.empty() ? "" : ", with buffers of " + some_of(sizes, kBuffersListed),
                     suspect.has_finished_before ? "; it had run well before" : "");
}

}  // namespace

Sentences kernel_sentences(const Snapshot& snapshot) {
  Sentences lines;
  if (!snapshot.kernel) return lines;
  const Kernel& kernel = *snapshot.kernel;
  for (const SourceLine& frame : kernel.frames) {
    lines.add("{} {}{}", &frame == kernel.frames.data() ? "in" : "called from",
              frame.function.empty() ? "a function" : short_name(frame.function),
              frame.file.empty() ? "" : " at " + place_phrase(frame));
  }
  if (!kernel.block.empty())
    lines.add("in block {}, {} {}", triple(kernel.block), kernel.access ? "thread" : "in the warp of thread",
              triple(kernel.thread));
  if (kernel.access) {
    const std::string target = address_phrase(*kernel.access);
    lines.add("a {}{}", kernel.access->description, target.empty() ? "" : ": " + target);
  }
  const bool has_stream = snapshot.recording && snapshot.recording->launch && snapshot.recording->launch->stream;
  if (!kernel.grid_size.empty()) {
    lines.add("launched as {} blocks of {} threads{}", triple(kernel.grid_size), triple(kernel.block_size),
              has_stream ? ", on " + stream_phrase(*snapshot.recording->launch->stream) : "");
  }
  for (const KernelArgument& argument : kernel.arguments)
    lines.add("{}", argument_sentence(snapshot, kernel, argument));
  return lines;
}

Json kernel_json(const Snapshot& snapshot) {
  if (!snapshot.kernel) return nullptr;
  const Kernel& kernel = *snapshot.kernel;
  const Json first = source_line_json(kernel.frames.empty() ? SourceLine{} : kernel.frames.front());
  return {{"name", or_null(kernel.name)},
          {"file", first["file"]},
          {"line", first["line"]},
          {"exception", or_null(kernel.exception)},
          {"pc", address(kernel.pc)},
          {"block", triple_json(kernel.block)},
          {"thread", triple_json(kernel.thread)},
          {"grid_size", triple_json(kernel.grid_size)},
          {"block_size", triple_json(kernel.block_size)},
          {"access", access_json(kernel.access)},
          {"frames", map_list(kernel.frames, source_line_json)},
          {"arguments", arguments_json(kernel, snapshot)},
          {"inferred", kernel.is_inferred}};
}

Json fence_json(const std::optional<FenceCoverage>& coverage) {
  if (!coverage) return nullptr;
  const auto unfenced_json = [](const UnfencedBuffers& each) {
    return Json{{"reason", name_of(each.reason)}, {"buffers", each.buffers}, {"bytes", each.bytes}};
  };
  return {{"side", coverage->is_at_start ? "start" : "end"},
          {"buffers", coverage->buffers},
          {"bytes", coverage->bytes},
          {"unguarded_bytes", coverage->widest_gap},
          {"frees", coverage->frees},
          {"unmapped_frees", coverage->unmapped_frees},
          {"extra_memory", coverage->peak_overhead},
          {"unfenced", map_list(coverage->unfenced, unfenced_json)}};
}

Sentences suspect_sentences(const Snapshot& snapshot) {
  Sentences lines;
  if (snapshot.kernel && (!snapshot.recording || snapshot.recording->launch)) return lines;
  const RemainingSuspects remaining = narrow_suspects(snapshot);
  for (const Suspect* suspect : remaining.suspects) lines.add("{}", suspect_sentence(snapshot, *suspect));
  if (remaining.suspects.empty()) return lines;
  const uint64_t others = snapshot.gpu_work->suspect_count - remaining.suspects.size();
  if (others > 0) lines.add("{} more had not been seen to finish, and fit the fault less well.", others);
  return lines;
}

Json suspects_json(const Snapshot& snapshot) {
  return map_list(narrow_suspects(snapshot).suspects, [&](const Suspect* suspect) {
    return Json{{"name", or_null(suspect->kernel.name)},
                {"own", suspect->is_users},
                {"count", suspect->count},
                {"stream", address(suspect->launch.stream)},
                {"launch", step_json({snapshot, suspect->launch.call, StepKind::launched})},
                {"arguments", arguments_json(suspect->kernel, snapshot)}};
  });
}

}  // namespace cuda_why
