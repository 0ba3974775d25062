// The GPU's memory ran out, and the recorder saw the tensors. facts/memory_verdict.cpp decides which of these it is.
#include "analysis/facts/blame.hpp"
#include "analysis/rules/rule.hpp"
#include "analysis/signs/memory.hpp"
#include "analysis/signs/tensors.hpp"
#include "analysis/words/log_lines.hpp"

namespace cuda_why {
namespace {

using enum Cause;

// Activations come from many places in a model. A result that is kept comes from one or two.
bool keeps_whole_passes(const MemoryVerdict& verdict) {
  constexpr int kPlacesOfAPass = 3;
  return std::ranges::count(verdict.places, true, &TensorPlace::is_in_model) >= kPlacesOfAPass;
}

// The loop that calls the model is what keeps its tensors.
void blame_the_loop(const Scene& scene, const TensorPlace& pile, Advice& advice) {
  const ViewFrame* loop = find_where(scene.frames(), [&](const ViewFrame& frame) {
    return pile.loop && frame.file == pile.loop->file && frame.line == pile.loop->line;
  });
  if (loop != nullptr) advice.blame = loop;
}

std::string leak_rate(const MemoryVerdict& verdict) {
  const TensorPlace& pile = *verdict.places.front();
  std::string rate = fmt::format("{} at each of {} steps", memory_size(verdict.bytes / pile.passes), pile.passes);
  return pile.seconds < 1 ? rate : fmt::format("{}, over {}", rate, duration_phrase(pile.seconds));
}

bool is_of_recurrent_layer(const TensorPlace& pile) {
  const std::vector<SourceLine>& calls = pile.made.thread.python;
  return !calls.empty() && calls.front().file.ends_with("/torch/nn/modules/rnn.py");
}

void explain_leak(const Scene& scene, Advice& advice) {
  const MemoryVerdict& verdict = *scene.memory;
  const TensorPlace& pile = *verdict.places.front();
  blame_the_loop(scene, pile, advice);
  const std::string place =
      advice.blame != nullptr ? where(advice.blame) : line_phrase({scene.snapshot, pile.made, StepKind::allocated});
  const bool are_activations = keeps_whole_passes(verdict);
  const std::string what = are_activations ? "activations of the model that is called"
                                           : fmt::format("{}s that are made", noun_for(pile.pool));
  advice.summary = fmt::format("The {} {} pile up: {}. They hold {} of {}.", what, place, leak_rate(verdict),
                               memory_size(verdict.bytes), limit_phrase(verdict));
  if (is_of_recurrent_layer(pile))
    advice.fixes.change_code(
        "If its hidden state is carried from step to step, .detach() that: it keeps the graph of every step before.");
  if (pile.are_weights) {
    advice.fixes.change_code(
        "Each turn puts another model on the GPU, and the earlier ones are still held. Move each back with .cpu(), or "
        "drop every reference to it, also its optimizer's.");
  } else if (are_activations) {
    advice.fixes.change_code(
        "Something keeps each step's autograd graph. Where a loss or an output of that call is stored or summed, take "
        ".item() or .detach() first. If this is evaluation, run it under torch.no_grad().");
  } else if (pile.pool == Pool::driver) {
    advice.fixes.change_code("Free what is allocated {} at the end of each step, or allocate it once.", place);
  } else {
    advice.fixes.change_code("Do not keep on the GPU what is made {}: move it to the host with {}, or let go of it.",
                             place, pile.pool == Pool::pytorch ? ".cpu() or .item()" : ".get()");
  }
}

void explain_growing_request(const Scene& scene, Advice& advice) {
  const EarlierRequests& earlier = scene.snapshot.memory_refusal->earlier;
  advice.summary = fmt::format("{} asks for more each time. Its request grew {} times in {}, and has reached {}.",
                               capitalised(culprit(scene)), earlier.times_grown, count_of(earlier.count, "call"),
                               memory_size(scene.memory->request));
  advice.fixes.change_code(
      "Bound what grows there. If results are being concatenated, collect them on the host and join them once at the "
      "end.");
}

void explain_unusual_request(const Scene& scene, Advice& advice) {
  const EarlierRequests& earlier = scene.snapshot.memory_refusal->earlier;
  const uint64_t request = scene.memory->request;
  const auto times = [&](uint64_t size) {
    return static_cast<double>(request) / static_cast<double>(std::max<uint64_t>(size, 1));
  };
  // A line that calls a whole model asks for all sorts of sizes, and none of them is its usual one.
  constexpr uint64_t kMostSpread = 16;
  const bool has_usual_size = earlier.usual_size >= earlier.largest_size / kMostSpread;
  const std::string requests = count_of(earlier.count, "request");
  const std::string comparison =
      has_usual_size ? fmt::format("{:.0f} times its usual {}. None of its {} before was above {}, and nothing",
                                   times(earlier.usual_size), memory_size(earlier.usual_size), requests,
                                   memory_size(earlier.largest_size))
                     : fmt::format("{:.0f} times the largest of its {} before, {}. Nothing",
                                   times(earlier.largest_size), requests, memory_size(earlier.largest_size));
  advice.summary = fmt::format("{} asked for {}, which is {} had piled up.", capitalised(culprit(scene)),
                               memory_size(request), comparison);
  advice.fixes.change_code(
      "Look at the shapes of this step's input: it is much larger than the others. Truncate, split or skip such "
      "inputs.");
}

void explain_fragmentation(const Scene& scene, Advice& advice) {
  const MemoryVerdict& verdict = *scene.memory;
  std::vector<LineOfTensors> lines = lines_of_tensors(scene.snapshot, verdict.places);
  std::ranges::stable_sort(lines, std::greater{}, &LineOfTensors::pinned_bytes);
  const LineOfTensors& pins = lines.front();
  advice.summary = fmt::format(
      "Enough is free, but in pieces: {} is unused, and the request was for {}. {} of that is "
      "in blocks that are pinned by {}.",
      memory_size(verdict.bytes), memory_size(verdict.request), memory_size(pins.pinned_bytes), pins.phrase());
  if (scene.snapshot.memory_refusal->pool == Pool::pytorch) advice.fixes.add(remedy::kUseExpandableSegments);
  advice.fixes.change_code("Allocate the lasting {}s {} before the large, short-lived ones.", pins.noun, pins.place);
}

void explain_other_pool(const Scene& scene, Advice& advice) {
  const MemoryVerdict& verdict = *scene.memory;
  const TensorPlace& largest = *verdict.places.front();
  const std::string owner = owner_of(scene.snapshot, largest.pool, largest.made);
  advice.summary = fmt::format("{} has taken {} of {} in this same process, {}.", owner, memory_size(verdict.bytes),
                               limit_phrase(verdict), line_phrase({scene.snapshot, largest.made, StepKind::allocated}));
  if (owner == "JAX") advice.fixes.add(remedy::kStopJaxPreallocation);
  if (owner == "TensorFlow") advice.fixes.add(remedy::kStopTensorFlowPreallocation);
  if (owner == "PyTorch")
    advice.fixes.change_code("Delete the tensors that are done with, and then call torch.cuda.empty_cache().");
  if (owner == "CuPy")
    advice.fixes.change_code(
        "Delete the arrays that are done with, and then call cupy.get_default_memory_pool().free_all_blocks().");
  if (advice.fixes.empty()) advice.fixes.change_code("Make {} take less, or give it back before this point.", owner);
}

void explain_other_process(const Scene& scene, Advice& advice) {
  MemoryShortage shortage = memory_shortage_of(scene);
  shortage.kind = ShortageKind::other_processes;
  shortage.held_elsewhere = scene.memory->bytes;
  advice.summary = fmt::format("Other processes hold about {} of {}.", memory_size(scene.memory->bytes),
                               limit_phrase(*scene.memory));
  advice.fixes = shortage_fixes(shortage);
  advice.blame = nullptr;
}

ShortageKind kind_by_size(const MemoryVerdict& verdict) {
  if (verdict.request > verdict.limit && !verdict.is_capped) return ShortageKind::impossible_request;
  return verdict.request >= verdict.limit / 4 ? ShortageKind::large_request : ShortageKind::full;
}

// A request in the backward pass has no line. But a gradient is as large as the tensor that it is of.
void name_owner_of_gradient(const Scene& scene, Advice& advice) {
  const MemoryRefusal& refusal = *scene.snapshot.memory_refusal;
  const TensorPlace* owner = find_where(refusal.places, [&](const TensorPlace& it) {
    return it.count == 1 && it.bytes == refusal.size && !it.made.is_in_backward_pass;
  });
  if (!refusal.call.is_in_backward_pass || owner == nullptr) return;
  advice.summary += fmt::format(" That is the size of the tensor made {}, so it may be its gradient.",
                                line_phrase({scene.snapshot, owner->made, StepKind::allocated}));
}

void explain_what_holds_it(const Scene& scene, Advice& advice) {
  const MemoryVerdict& verdict = *scene.memory;
  MemoryShortage shortage = memory_shortage_of(scene);
  shortage.kind = kind_by_size(verdict);
  shortage.amounts.requested = verdict.request;
  shortage.is_leak_ruled_out = true;
  const std::vector<LineOfTensors> holders = largest_holders(scene.snapshot);
  advice.summary = fmt::format("The job does not fit in {}.", limit_phrase(verdict));
  if (shortage.kind != ShortageKind::full) {
    advice.summary +=
        fmt::format(" {} asked for {} at once.", capitalised(culprit(scene)), memory_size(verdict.request));
  } else if (!holders.empty()) {
    advice.summary += fmt::format(" The largest share is {}.", holders.front().phrase());
  }
  advice.fixes = shortage_fixes(shortage);
  if (shortage.kind == ShortageKind::large_request) name_owner_of_gradient(scene, advice);
  if (advice.fixes.empty() && !holders.empty())
    advice.fixes.change_code("Let go of what is made {} sooner, or make it smaller.", holders.front().place);
  if (!verdict.is_capped) return;
  const bool is_cupys = scene.snapshot.memory_refusal->pool == Pool::cupy;
  advice.fixes.add(is_cupys ? remedy::kRaiseCupyLimit : remedy::kRaiseTorchFraction, memory_size(verdict.limit));
}

template <MemoryCause cause>
constexpr Rule rule_for(std::string_view name, void (*advise)(const Scene&, Advice&)) {
  return {.id = {out_of_memory, name},
          .needs = SIGNS(tensors_show<cause>),
          .suggests = SIGNS(tensors_are_known),
          .against = SIGNS(ended_with_later_error),
          .advise = advise};
}

constexpr auto kGpuMemoryRules = std::to_array<Rule>({
    rule_for<MemoryCause::leak>("leak", explain_leak),
    rule_for<MemoryCause::growing_request>("growing-request", explain_growing_request),
    rule_for<MemoryCause::unusual_request>("unusual-request", explain_unusual_request),
    rule_for<MemoryCause::fragmentation>("fragmented", explain_fragmentation),
    rule_for<MemoryCause::other_pool>("other-pool", explain_other_pool),
    rule_for<MemoryCause::other_process>("other-process", explain_other_process),
    rule_for<MemoryCause::does_not_fit>("does-not-fit", explain_what_holds_it),
});

}  // namespace

std::span<const Rule> gpu_memory_rules() { return kGpuMemoryRules; }

}  // namespace cuda_why
