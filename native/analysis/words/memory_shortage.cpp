#include "analysis/words/memory_shortage.hpp"

namespace cuda_why {
namespace {

constexpr size_t kNeighboursListed = 3;

std::string request_sentence(const MemoryAmounts& amounts) {
  if (!amounts.requested) return "";
  std::string sentence = "It asked for " + memory_size(*amounts.requested);
  if (amounts.free && amounts.capacity)
    sentence +=
        fmt::format(", with {} of the GPU's {} free", memory_size(*amounts.free), memory_size(*amounts.capacity));
  return sentence + ".";
}

std::string neighbours_sentence(const MemoryShortage& shortage) {
  std::vector<std::string> each;
  each.reserve(shortage.neighbours.size());
  for (const ProcessMemory& process : shortage.neighbours)
    each.push_back(fmt::format("process {} ({})", process.pid, memory_size(process.bytes)));
  return fmt::format("This process held {}, and others {}{}.", memory_size(*shortage.amounts.in_process),
                     memory_size(shortage.held_elsewhere), each.empty() ? "" : ": " + some_of(each, kNeighboursListed));
}

std::string holder_sentence(const MemoryShortage& shortage) {
  const MemoryAmounts& amounts = shortage.amounts;
  const std::string in_arrays = memory_size(amounts.in_arrays.value_or(0));
  switch (shortage.kind) {
    case ShortageKind::capped:
      return fmt::format("Its arrays held {}, and its allocator is limited to {}.", in_arrays,
                         memory_size(*amounts.limit));
    case ShortageKind::other_processes: return neighbours_sentence(shortage);
    case ShortageKind::outside_framework:
      return fmt::format("Its arrays held {}, and {} was in use outside PyTorch.", in_arrays,
                         memory_size(shortage.held_elsewhere));
    case ShortageKind::fragmented:
      return fmt::format("Its arrays held {}, and PyTorch kept another {} that it could not use for this request.",
                         in_arrays, memory_size(amounts.cached.value_or(0)));
    default: return amounts.in_arrays ? fmt::format("Its arrays held {}.", in_arrays) : "";
  }
}

struct EngineRemedies {
  ServingEngine engine;
  Wording for_weights;
  Wording for_requests;
};

constexpr auto kEngineRemedies = std::to_array<EngineRemedies>({
    {ServingEngine::vllm, remedy::kSplitVllmWeights, remedy::kLeaveVllmRoom},
    {ServingEngine::sglang, remedy::kSplitSglangWeights, remedy::kLeaveSglangRoom},
    {ServingEngine::tensorrt_llm, remedy::kSplitTensorRtLlmWeights, remedy::kLeaveTensorRtLlmRoom},
    {ServingEngine::tgi, remedy::kSplitTgiWeights, remedy::kLeaveTgiRoom},
    {ServingEngine::llama_cpp, remedy::kOffloadFewerLayers, remedy::kLeaveLlamaRoom},
});

void add_engine_fixes(const MemoryShortage& shortage, Remedies& fixes) {
  const EngineRemedies& engine = *std::ranges::find(kEngineRemedies, shortage.engine, &EngineRemedies::engine);
  if (shortage.stage == WorkStage::loading_weights) return fixes.add(engine.for_weights);
  fixes.add(engine.for_requests);
  if (shortage.engine == ServingEngine::vllm && shortage.stage == WorkStage::capturing_graphs)
    fixes.add_alternative(remedy::kSkipVllmGraphs);
}

// The job itself needs more than the GPU has, so the cure is in what it was doing.
void add_fixes_for_stage(const MemoryShortage& shortage, Remedies& fixes) {
  switch (shortage.stage) {
    case WorkStage::starting_cuda: return fixes.add(remedy::kFindWhoFilledGpu);
    case WorkStage::loading_weights:
      return fixes.change_code(
          "It ran out while the weights were loaded, so the batch size does not matter. Load them in half precision "
          "or quantized, or split the model across GPUs.");
    case WorkStage::optimizer_step:
      return fixes.change_code(
          "It ran out in the optimizer, whose state grows with the model and not with the batch. Shard that across "
          "GPUs (FSDP, ZeRO), use an 8-bit optimizer, or train fewer parameters.");
    case WorkStage::running_model:
      fixes.change_code(
          "It ran out while the model ran: use a smaller batch or shorter inputs. In training, gradient accumulation "
          "or activation checkpointing keeps the result the same.");
      if (shortage.is_leak_ruled_out) return;
      return fixes.change_code(
          "If earlier steps fitted, look for tensors that are kept from step to step, such as a loss that is summed "
          "without .item(), and for evaluation without torch.no_grad().");
    case WorkStage::capturing_graphs:
    case WorkStage::unknown: break;
  }
}

void add_fixes_for_own_use(const MemoryShortage& shortage, Remedies& fixes) {
  const MemoryAmounts& amounts = shortage.amounts;
  if (shortage.engine != ServingEngine::none) return add_engine_fixes(shortage, fixes);
  if (shortage.kind == ShortageKind::fragmented) return fixes.add(remedy::kUseExpandableSegments);
  if (shortage.kind == ShortageKind::large_request) {
    fixes.change_code("Make that one array of {} smaller, or compute it in pieces.", memory_size(*amounts.requested));
  } else if (!amounts.shape.empty()) {
    fixes.change_code("Make the tensor of shape [{}] smaller. If its first dimension, {}, is the batch, lower that.",
                      amounts.shape, before(amounts.shape, ","));
  } else {
    add_fixes_for_stage(shortage, fixes);
  }
  if (shortage.library == ArrayLibrary::jax) {
    fixes.add(remedy::kRaiseJaxFraction);
    fixes.change_code(
        "If the first steps ran well, look for arrays that are kept from each: jax.live_arrays() lists them.");
  }
  if (fixes.empty() && amounts.in_arrays > amounts.requested)
    fixes.change_code(
        "Keep less than these {} of arrays on the GPU at once: delete those that are done with, or work "
        "in pieces.",
        memory_size(*amounts.in_arrays));
}

}  // namespace

std::string memory_size(uint64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return count_of(bytes, "byte");
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024; ++unit) size /= 1024;
  return fmt::format("{:.2f} {}", size, kUnits.at(unit));
}

std::string_view shortage_sentence(const MemoryShortage& shortage) {
  switch (shortage.kind) {
    case ShortageKind::impossible_request: return "That one request is larger than the whole GPU.";
    case ShortageKind::capped: return "A limit that was set for this process refused it.";
    case ShortageKind::other_processes: return "Other processes hold the memory that it needs.";
    case ShortageKind::outside_framework: return "Much of the memory is held outside PyTorch.";
    case ShortageKind::fragmented: return "There was enough in all, but it is fragmented.";
    case ShortageKind::large_request: return "That one request is for over a quarter of the GPU.";
    case ShortageKind::full: return "Its own arrays fill the GPU.";
    case ShortageKind::unknown: break;
  }
  return "";
}

Sentences shortage_evidence(const MemoryShortage& shortage) {
  Sentences evidence;
  evidence.add("{}", request_sentence(shortage.amounts));
  evidence.add("{}", holder_sentence(shortage));
  return evidence;
}

Remedies shortage_fixes(const MemoryShortage& shortage) {
  const MemoryAmounts& amounts = shortage.amounts;
  Remedies fixes;
  switch (shortage.kind) {
    case ShortageKind::impossible_request:
      fixes.change_code(
          "Freeing memory cannot make room for {}. Check the sizes in that call: a broadcast, a very long input or a "
          "negative count can make one huge. Or work in pieces.",
          memory_size(*amounts.requested));
      break;
    case ShortageKind::capped:
      fixes.add(shortage.library == ArrayLibrary::cupy ? remedy::kRaiseCupyLimit : remedy::kRaiseTorchFraction,
                memory_size(*amounts.limit));
      break;
    case ShortageKind::other_processes:
      fixes.add(remedy::kEndOtherGpuUsers, memory_size(shortage.held_elsewhere));
      if (shortage.engine == ServingEngine::none) {
        fixes.change_code(
            "If they are ranks of this job, give each its own GPU: call torch.cuda.set_device(LOCAL_RANK) first, and "
            "load checkpoints with map_location=\"cpu\".");
      }
      break;
    case ShortageKind::outside_framework:
      if (!amounts.in_process) fixes.add(remedy::kFindOtherHolder, memory_size(shortage.held_elsewhere));
      fixes.add(remedy::kStopPreallocation);
      break;
    default: add_fixes_for_own_use(shortage, fixes);
  }
  return fixes;
}

}  // namespace cuda_why
