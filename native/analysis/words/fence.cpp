#include "analysis/words/fence.hpp"

#include "analysis/words/kernels.hpp"
#include "analysis/words/tensors.hpp"

namespace cuda_why {
namespace {

std::string_view why_unfenced(Unfenced reason) {
  switch (reason) {
    case Unfenced::library: return "that NVIDIA's libraries allocated for themselves";
    case Unfenced::workspace: return "that PyTorch's operators or extensions allocated directly";
    case Unfenced::pool: return "in graphs or memory pools";
    case Unfenced::other_kind: return "of managed or pitched memory, or mapped with cuMemMap";
    case Unfenced::over_budget: return "for which the GPU, or --fence-memory, left no room";
    case Unfenced::old_driver: return "because the fence needs a driver from 555 on, and a GPU that can map memory";
    case Unfenced::no_peer: return "because these GPUs lack peer access; show it one, with CUDA_VISIBLE_DEVICES";
    case Unfenced::too_small: return "below 128 KiB, which this GPU may read past";
    case Unfenced::not_selected: break;
  }
  return "that this trial left out";
}

}  // namespace

Sentences coverage_sentences(const FenceCoverage& coverage) {
  uint64_t all_buffers = coverage.buffers;
  uint64_t all_bytes = coverage.bytes;
  for (const UnfencedBuffers& each : coverage.unfenced) {
    all_buffers += each.buffers;
    all_bytes += each.bytes;
  }
  Sentences sentences;
  sentences.add("The fence guarded the {} of {} of {} ({} of {}), and took up to {} more of GPU memory.",
                coverage.is_at_start ? "starts" : "ends", coverage.buffers, count_of(all_buffers, "buffer"),
                byte_size(coverage.bytes), byte_size(all_bytes), byte_size(coverage.peak_overhead));
  if (coverage.widest_gap != 0)
    sentences.add("To keep its alignment, up to {} {} a buffer went unguarded.", count_of(coverage.widest_gap, "byte"),
                  coverage.is_at_start ? "before" : "after");
  if (coverage.frees != 0)
    sentences.add("It unmapped {} of the {} that were freed.", coverage.unmapped_frees, coverage.frees);
  for (const UnfencedBuffers& each : coverage.unfenced)
    sentences.add("Not fenced: {} ({}) {}.", count_of(each.buffers, "buffer"), byte_size(each.bytes),
                  why_unfenced(each.reason));
  if (coverage.has_unknown_pytorch)
    sentences.add("PyTorch's tensors were not fenced one by one: its allocator is not as expected, or has no symbols.");
  return sentences;
}

std::string_view overrun_phrase(const FenceCoverage& coverage) {
  return coverage.is_at_start ? "before the start of" : "past the end of";
}

std::string fenced_buffer_phrase(const Snapshot& snapshot, const KernelArgument& argument) {
  const Life& life = argument.tensor ? *argument.tensor : *argument.life;
  return fmt::format("{}, {} of {} that was {}", argument_name(*snapshot.kernel, argument),
                     with_article(life.pool ? noun_for(life.pool) : "buffer"), count_of(life.size.value_or(0), "byte"),
                     step_phrase(history_of(snapshot, life).front()));
}

}  // namespace cuda_why
