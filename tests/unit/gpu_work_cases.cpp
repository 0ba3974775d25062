// The cases of the rules that rest on recorded tensors and launches.
#include "case.hpp"

namespace cuda_why {
namespace {

constexpr uint64_t kGibibyte = 1 << 30;

Event at_line(int line) { return {.time = 1, .thread = {.python = {{"step", "/app/train.py", line}}}}; }

Case ended_with(const std::string& text) {
  return Case("").with([&](Snapshot& s) {
    s.signal.reset();
    s.ending = Ending::exception;
    s.messages.push_back({MessageOrigin::exception, "RuntimeError", text});
    s.threads = {at_line(9).thread};
    s.recording = Recording{.crash_time = 1};
  });
}

// On a GPU of 16 GiB, PyTorch asks for one more when 15 are in tensors.
Case short_of_memory(void (*change)(MemoryRefusal&) = [](MemoryRefusal&) {}) {
  MemoryRefusal refusal{
      .call = at_line(9),
      .pool = Pool::pytorch,
      .size = kGibibyte,
      .reserved = 15 * kGibibyte,
      .free = 0,
      .capacity = 16 * kGibibyte,
      .in_tensors = 15 * kGibibyte,
      .in_blocks = 15 * kGibibyte,
      .places = {{.made = at_line(7), .pool = Pool::pytorch, .count = 15, .bytes = 15 * kGibibyte, .passes = 1}}};
  change(refusal);
  return ended_with("CUDA out of memory.").with([&](Snapshot& s) { s.memory_refusal = refusal; });
}

void piled_up(MemoryRefusal& refusal) { refusal.places[0].passes = 15, refusal.places[0].is_still_growing = true; }
void piled_up_long_ago(MemoryRefusal& refusal) { refusal.places[0].passes = 15; }
void pinned(MemoryRefusal& refusal) {
  refusal.places[0].bytes = kGibibyte, refusal.places[0].pinned_bytes = 14 * kGibibyte;
}
void little_pinned(MemoryRefusal& refusal) { refusal.places[0].pinned_bytes = kGibibyte / 2; }
void small_before(MemoryRefusal& refusal) { refusal.earlier = {40, 1 << 20, 1 << 20, 1}; }
void small_once_before(MemoryRefusal& refusal) { refusal.earlier = {1, 1 << 20, 1 << 20, 1}; }
void ever_larger(MemoryRefusal& refusal) { refusal.earlier = {40, 1 << 20, kGibibyte - 512, 40}; }
void same_before(MemoryRefusal& refusal) { refusal.earlier = {40, kGibibyte, kGibibyte, 1}; }
void held_by_cupy(MemoryRefusal& refusal) { refusal.places[0].pool = Pool::cupy; }
void held_elsewhere(MemoryRefusal& refusal) { refusal.places.clear(), refusal.reserved = refusal.in_blocks = 0; }

Case read_after(const EarlierUse& use) {
  const Suspect suspect{.kernel = {.name = "gather", .arguments = {{.pointer = 1 << 20, .number = 1, .last_use = use}}},
                        .launch = {.call = at_line(8)}};
  return ended_with("CUDA error: an illegal memory access was encountered").with([&](Snapshot& s) {
    s.recording->errors.push_back({.call = at_line(9), .count = 1, .status = 700});
    s.gpu_work = GpuWork{.suspects = {suspect}, .suspect_count = 1};
  });
}

Case beside_busy_neighbour(std::optional<Overwrite> overwrite) {
  return read_after({.call = at_line(6)}).with([&](Snapshot& s) {
    KernelArgument& input = s.gpu_work->suspects[0].kernel.arguments[0];
    input.tensor = Life{.address = 1 << 20, .size = 512, .created = at_line(6)};
    input.neighbours_use = EarlierUse{.call = at_line(7), .kernel = "fill"};
    input.overwrite = overwrite;
  });
}

// Two kernels had not finished. The first is from line 8.
Case second_launch_at(int line, uint64_t launches_in_all = 2) {
  return read_after({.call = at_line(6)}).with([&](Snapshot& s) {
    s.gpu_work->suspects.push_back({.kernel = {.name = "scatter"}, .launch = {.call = at_line(line)}});
    s.gpu_work->suspect_count = launches_in_all;
  });
}

Case loading_weights(bool spans_model_calls) {
  return short_of_memory(piled_up).with([&](Snapshot& s) {
    s.memory_refusal->places[0].spans_model_calls = spans_model_calls;
    auto& calls = s.threads[0].python;
    calls.insert(calls.begin(), {"_apply", "/site-packages/torch/nn/modules/module.py", 965});
  });
}

Case under_fence(int status) {
  const KernelArgument argument{.pointer = 1 << 20,
                                .number = 1,
                                .tensor = Life{.address = 1 << 20, .size = 4000, .created = at_line(7)},
                                .fence = FencedBuffer{.number = 1, .alignment = 16}};
  const Suspect suspect{.kernel = {.name = "double", .arguments = {argument}},
                        .launch = {.call = at_line(8), .is_of_users_kernel = true}};
  return ended_with("CUDA error").with([&](Snapshot& s) {
    s.recording->errors.push_back({.call = at_line(9), .count = 1, .status = status});
    s.recording->fence = FenceCoverage{.buffers = 1};
    s.gpu_work = GpuWork{.suspects = {suspect}, .suspect_count = 1};
  });
}

Case after_refusal(std::optional<Event> read) {
  const Kernel kernel{.name = "tile", .grid_size = {1, 1, 1}, .block_size = {2048, 1, 1}};
  return ended_with("wrong result").with([&](Snapshot& s) {
    s.gpu_work = GpuWork{.refused = {{kernel, at_line(7), 1, read}}};
  });
}

Case product_with(int transa) {
  const BadCall error{.call = {.time = 1, .thread = {.frames = {{.function = "cublasSgemm_v2"}}}},
                      .count = 1,
                      .status = 7,
                      .is_current = true,
                      .arguments = {{"transa", transa}, {"m", 64}, {"k", 16}, {"lda", 16}}};
  return ended_with("CUDA error: CUBLAS_STATUS_INVALID_VALUE").with([&](Snapshot& s) {
    s.recording->errors = {error};
  });
}

}  // namespace

std::vector<RuleCase> gpu_work_cases() {
  using enum Confidence;
  constexpr int kIllegalAddress = 700;
  constexpr int kMisalignedAddress = 716;
  return {
      {"out-of-memory/leak", likely, short_of_memory(piled_up), short_of_memory(piled_up_long_ago)},
      {"out-of-memory/leak", likely, loading_weights(true), loading_weights(false)},
      {"out-of-memory/fragmented", likely, short_of_memory(pinned), short_of_memory(little_pinned)},
      {"out-of-memory/unusual-request", likely, short_of_memory(small_before), short_of_memory(small_once_before)},
      {"out-of-memory/growing-request", likely, short_of_memory(ever_larger), short_of_memory(same_before)},
      {"out-of-memory/other-pool", likely, short_of_memory(held_by_cupy), short_of_memory()},
      {"out-of-memory/other-process", likely, short_of_memory(held_elsewhere), short_of_memory()},
      {"out-of-memory/does-not-fit", likely, short_of_memory(), short_of_memory(piled_up)},
      {"gpu-fault/race", likely, read_after({.call = at_line(7), .is_write = true, .is_unordered = true}),
       read_after({.call = at_line(7), .is_unordered = true})},
      {"gpu-fault/overwritten-input", likely, beside_busy_neighbour(Overwrite{{.created = at_line(5)}, 512}),
       beside_busy_neighbour(std::nullopt)},
      {"gpu-fault/launching-line", likely, second_launch_at(8), second_launch_at(7)},
      {"gpu-fault/launching-line", likely, second_launch_at(8), second_launch_at(8, 20)},
      {"gpu-fault/overrun", likely, under_fence(kIllegalAddress), under_fence(kMisalignedAddress)},
      {"other/refused-launch", likely, after_refusal(at_line(8)), after_refusal(std::nullopt)},
      {"other/blas-argument", certain, product_with(0), product_with(1)},
  };
}

}  // namespace cuda_why
