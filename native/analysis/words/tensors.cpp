#include "analysis/words/tensors.hpp"

#include "analysis/words/memory_shortage.hpp"

namespace cuda_why {

std::string LineOfTensors::phrase() const {
  return fmt::format("{} in {} made {}", memory_size(bytes), count_of(count, noun), place);
}

std::vector<LineOfTensors> lines_of_tensors(const Snapshot& snapshot, std::span<const TensorPlace* const> places) {
  std::vector<LineOfTensors> lines;
  for (const TensorPlace* each : places) {
    const HistoryStep made(snapshot, each->made, StepKind::allocated);
    const bool is_librarys_own =
        each->pool == Pool::driver && !made.api.empty() && !matches(made.api, "cudaMalloc*|cuMem*");
    const std::string place = (is_librarys_own ? fmt::format("by {} ", made.api) : "") + line_phrase(made);
    const std::string_view noun = noun_for(each->pool);
    auto* line = find_where(lines, [&](const LineOfTensors& it) { return it.place == place && it.noun == noun; });
    if (line == nullptr) line = &lines.emplace_back(LineOfTensors{.place = place, .noun = noun, .largest = each});
    line->count += each->count;
    line->bytes += each->bytes;
    line->pinned_bytes += each->pinned_bytes;
  }
  return lines;
}

std::vector<LineOfTensors> largest_holders(const Snapshot& snapshot) {
  std::vector<const TensorPlace*> places;
  for (const TensorPlace& place : snapshot.memory_refusal->places) places.push_back(&place);
  std::vector<LineOfTensors> lines = lines_of_tensors(snapshot, places);
  std::ranges::stable_sort(lines, std::greater{}, &LineOfTensors::bytes);
  return lines;
}

std::string_view noun_for(std::optional<Pool> pool) {
  if (pool == Pool::pytorch) return "tensor";
  return pool == Pool::cupy ? "array" : "allocation";
}

std::string limit_phrase(const MemoryVerdict& verdict) {
  const std::string size = memory_size(verdict.limit);
  return verdict.is_capped ? fmt::format("the {} that it is limited to", size) : "the GPU's " + size;
}

}  // namespace cuda_why
