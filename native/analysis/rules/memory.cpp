// Bad pointers and buffers, a damaged heap, and memory or stack that ran out.
#include "analysis/signs/memory.hpp"
#include "analysis/rules/follow_message.hpp"
#include "analysis/rules/rule.hpp"
#include "analysis/signs/job.hpp"
#include "analysis/signs/recorded.hpp"
#include "snapshot/enum_names.hpp"

namespace cuda_why {
namespace {

using enum Cause;
using E = ErrorKind;

using R = RegionKind;

constexpr uint64_t kLargeHolding = 256 << 20;
constexpr uint64_t kBeyondAnyHost = uint64_t{1} << 44;
constexpr Wording kLongerBuffer = change_code(
    "Make the host buffer at least as long as the count, which is in bytes, and keep it until the copy is done.");

void blame_mpis_caller(const Scene& scene, Advice& advice) {
  const ViewFrame* caller = find_where(scene.frames(), [](const ViewFrame& frame) {
    return frame.is_program_code() && !is_mpi(frame) && frame.library != nullptr;
  });
  if (caller != nullptr) advice.blame = caller;
}

std::string_view how_to_set_device_pointer_mode(std::string_view call) {
  if (call.starts_with("cusparse")) return "call cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE)";
  if (call.starts_with("cublasLt"))
    return "set the descriptor's CUBLASLT_MATMUL_DESC_POINTER_MODE to CUBLASLT_POINTER_MODE_DEVICE";
  return "call cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE)";
}

void set_pointer_mode(const Scene& scene, Advice& advice) {
  advice.fixes.change_code("Pass the address of a host variable, or first {}.",
                           how_to_set_device_pointer_mode(scene.call));
}

std::string_view flaw_of(const Buffer& buffer) {
  if (buffer.region == R::null_page) return "null";
  if (buffer.region == R::released_block || buffer.region == R::freed_chunk) return "freed";
  if (buffer.region == R::unmapped || buffer.region == R::impossible) return "not mapped";
  return buffer.role == BufferRole::source ? "shorter than the copy" : "shorter than the copy, or not writable";
}

void describe_buffer(const Scene& scene, Advice& advice) {
  if (const Buffer* buffer = faulted_buffer(scene)) {
    advice.summary = fmt::format("{} gave {} a {} buffer that is {}.", capitalised(culprit(scene)), scene.call,
                                 name_of(buffer->role), flaw_of(*buffer));
  }
  if (scene.died_of(SIGBUS))
    advice.fixes.investigate(
        "SIGBUS suggests that the buffer is a mapped file: check that the file is whole, and its storage readable.");
}

void find_first_bad_write(const Scene& /*scene*/, Advice& advice) {
  advice.fixes.add(remedy::kSanitizeBadWrite);
  advice.fixes.add(remedy::kUseValgrind);
}

void use_less_stack(const Scene& scene, Advice& advice) {
  const ViewFrame* repeat = recursing_frame(scene);
  advice.summary =
      repeat != nullptr
          ? fmt::format("{} recursed until the thread's stack ran out.", capitalised(who(repeat)))
          : fmt::format("The thread's stack ran out{}.", scene.caller != nullptr ? " under " + culprit(scene) : "");
  if (repeat != nullptr) advice.blame = repeat;
  advice.fixes.change_code(
      "{}", repeat != nullptr ? "Bound the recursion, or make it a loop." : "Move large local arrays to the heap.");
  advice.fixes.add(remedy::kRaiseStack);
}

void enlarge_shared_memory(const Scene& /*scene*/, Advice& advice) {
  advice.summary =
      "/dev/shm is full or too small: the kernel had no page to give when shared memory was first touched.";
  advice.fixes.add(remedy::kEnlargeSharedMemory);
  advice.fixes.add(remedy::kUseLessSharedMemory);
}

std::string who_asked_for(std::string_view memory, const Scene& scene) {
  return fmt::format("{} asked for more {} than was left.", capitalised(culprit(scene)), memory);
}

void explain_host_shortage(const Scene& scene, Advice& advice) {
  advice.summary = scene.caller != nullptr ? who_asked_for("host memory", scene) : "Host memory ran out.";
  const uint64_t wanted = memory_amounts_of(scene).requested.value_or(0);
  if (wanted > kBeyondAnyHost) {
    return advice.fixes.change_code(
        "No machine has the {} that it asked for: look for a negative or uninitialised count, or a broadcast.",
        memory_size(wanted));
  }
  advice.fixes.add(remedy::kRaiseMemory);
  if (is_in_data_loader(scene))
    advice.fixes.change_code("Or lower the DataLoader's num_workers or prefetch_factor: each worker holds batches.");
  const bool was_refused = scene.caller != nullptr && !was_killed(scene).is_yes();
  if (was_refused && wanted == 0)
    advice.fixes.change_code("If memory was plentiful, look for a negative or uninitialised count in that call.");
}

void explain_either_shortage(const Scene& scene, Advice& advice) {
  const SeenError* documented = error_with_advice(scene, {E::some_memory});
  advice.fixes = documented != nullptr ? documented_fixes(*documented) : shortage_fixes(memory_shortage_of(scene));
}

void explain_by_record(const Scene& scene, Advice& advice) {
  const std::vector<Holder> holders = memory_holders(scene);
  const uint64_t held = scene.snapshot.recording->held_bytes;
  const uint64_t wanted = scene.failure->error->size.value_or(0);
  if (wanted > std::max(held, kLargeHolding)) {
    advice.summary += fmt::format(" It asked for {} at once, more than all that it held.", byte_size(wanted));
    advice.fixes.change_code(
        "Check the sizes on that line: a broadcast, or a negative count, can make one huge. Or work in pieces.");
  } else if (held >= kLargeHolding && !holders.empty()) {
    advice.summary += fmt::format(" The largest share, {}, was allocated {}.", byte_size(holders.front().bytes),
                                  holders.front().place);
    advice.fixes.change_code("Let go of what is allocated {} sooner, or make it smaller.", holders.front().place);
  } else {
    advice.fixes.add(remedy::kFindOtherGpuUsers);
  }
}

// The record shows which lines allocated the memory, but not who else is on the GPU, nor what a framework does with it.
bool record_says_more(const Scene& scene, const MemoryShortage& shortage) {
  using enum ShortageKind;
  const bool is_own_use = has(std::array{unknown, impossible_request, large_request, full}, shortage.kind);
  const bool has_known_cure = shortage.engine != ServingEngine::none || shortage.stage != WorkStage::unknown;
  return scene.failure && is_own_use && !has_known_cure;
}

void explain_gpu_shortage(const Scene& scene, Advice& advice) {
  advice.summary = scene.caller != nullptr ? who_asked_for("GPU memory", scene) : "GPU memory ran out.";
  const MemoryShortage shortage = memory_shortage_of(scene);
  if (record_says_more(scene, shortage)) return explain_by_record(scene, advice);

  // With no frame, the summary is what the group id is made from.
  const bool may_reword = scene.site != nullptr;
  if (const SeenError* documented = error_with_advice(scene, {E::device_memory, E::some_memory})) {
    if (may_reword && !documented->meaning.empty()) advice.summary = documented->meaning;
    const bool is_mere_size = shortage.kind == ShortageKind::impossible_request;
    advice.fixes = is_mere_size ? shortage_fixes(shortage) : documented_fixes(*documented);
    return;
  }
  if (may_reword && shortage.kind != ShortageKind::unknown)
    advice.summary += fmt::format(" {}", shortage_sentence(shortage));
  advice.fixes = shortage_fixes(shortage);
  if (advice.fixes.empty()) advice.next_step = remedy::kRecordMemoryHolders;
}

// clang-format off
constexpr auto kMemoryRules = std::to_array<Rule>({
    {.id = {device_pointer_on_host, "mpi"}, .needs = SIGNS(in_mpi_copy, address_may_be_device_memory),
     .proves = SIGNS(address_is_device_memory), .suggests = SIGNS(text_shows_denied_access),
     .responsible = Responsible::environment,
     .summary = "MPI was given a device pointer, and copied from it as if it were host memory: this MPI is not "
                "CUDA-aware, or has that switched off.",
     .fixes = {remedy::kUseCudaAwareMpi, change_code("Or copy the data to a host buffer, and give MPI that.")},
     .advise = blame_mpis_caller},
    {.id = {device_pointer_on_host, "scalar"}, .needs = SIGNS(call_takes_host_scalars, address_may_be_device_memory),
     .unless = SIGNS(pointer_may_come_from_handle), .proves = SIGNS(address_is_device_memory),
     .suggests = SIGNS(text_shows_denied_access),
     .summary = "{Culprit} gave {call} a device pointer for a scalar (alpha, beta or the result), which it reads on "
                "the host by default.", .advise = set_pointer_mode},
    {.id = {device_pointer_on_host, "host-generator"},
     .needs = SIGNS(call_is_curand_generate, address_is_device_memory),
     .unless = SIGNS(pointer_may_come_from_handle), .proves = SIGNS(address_is_device_memory),
     .summary = "{Culprit} gave {call} device memory to fill, but the generator is one that runs on the host.",
     .fixes = {change_code("Make it with curandCreateGenerator, not curandCreateGeneratorHost, or give it a host "
                           "buffer.")}},
    {.id = {device_pointer_on_host, "argument"}, .needs = SIGNS(in_named_cuda_call, address_is_device_memory),
     .unless = SIGNS(pointer_may_come_from_handle), .proves = SIGNS(address_is_device_memory),
     .summary = "{Culprit} gave {call} a device pointer where it takes a host pointer.",
     .fixes = {change_code("Check the order of the arguments, and any cudaMemcpyKind. A handle or an output "
                           "parameter must be in host memory.")}},
    {.id = {device_pointer_on_host, "dereferenced"}, .needs = SIGNS(address_is_device_memory),
     .unless = SIGNS(pointer_may_come_from_handle), .proves = SIGNS(address_is_device_memory),
     .summary = "{Culprit} used a device pointer on the host.",
     .fixes = {change_code("Copy the data to the host first (cudaMemcpy, tensor.cpu(), array.get()), or allocate "
                           "it with cudaMallocManaged or cudaMallocHost.")},
     .advise = follow_message<E::device_memory_on_host>},

    {.id = {bad_host_buffer, "in-copy"}, .needs = SIGNS(in_cuda, fault_in_given_buffer),
     .unless = SIGNS(jumped_to_bad_address, address_in<R::device_reservation>, recorder_saw_memory_freed),
     .proves = SIGNS(fault_in_given_buffer), .notes = SIGNS(fault_address_is_known),
     .fixes = {kLongerBuffer}, .advise = describe_buffer},
    {.id = {bad_host_buffer, "output-pointer"}, .needs = SIGNS(faulted, call_writes_output_pointer),
     .unless = SIGNS(jumped_to_bad_address, address_in<R::device_reservation>),
     .suggests = SIGNS(call_writes_output_pointer),
     .against = SIGNS(also_given_bad_handle), .notes = SIGNS(fault_address_is_known),
     .summary = "{Culprit} gave {call} a bad pointer to store its answer through.",
     .fixes = {change_code("Pass the address of a variable.")}},
    {.id = {bad_host_buffer, "by-call"}, .needs = SIGNS(faulted, call_copies_host_memory),
     .unless = SIGNS(jumped_to_bad_address, address_in<R::device_reservation>, recorder_saw_memory_freed),
     .suggests = SIGNS(call_copies_host_memory),
     .against = SIGNS(fault_outside_given_buffers, also_given_bad_handle), .notes = SIGNS(fault_address_is_known),
     .summary = "{Culprit} seems to have given {call} a host buffer that is null, too short or freed.",
     .fixes = {kLongerBuffer}, .advise = describe_buffer},

    {.id = {async_lifetime, "host-callback"}, .needs = SIGNS(in_host_callback, either<faulted, said<E::double_free>>),
     .proves = SIGNS(callback_data_is_freed, address_may_have_been_freed), .suggests = SIGNS(said<E::double_free>),
     .notes = SIGNS(fault_address_is_known),
     .summary = "The host callback {culprit} seems to have used memory that was freed after the callback was queued.",
     .fixes = {change_code("Let the callback own what it uses: pass it a heap-allocated copy, or reference (a "
                           "shared_ptr, a Tensor), that it releases itself."),
               change_code("Or, from the calling side, keep the data until the stream has been synchronised "
                           "(cudaStreamSynchronize, torch.cuda.synchronize).")}},
    {.id = {async_lifetime, "driver-thread"}, .needs = SIGNS(on_driver_thread, faulted),
     .notes = SIGNS(fault_address_is_known),
     .summary = "The driver faulted on its own thread, where it finishes queued work. A host buffer may have been "
                "freed before an asynchronous copy was done.",
     .fixes = {change_code("Keep every host buffer that was given to an ...Async call until its stream has been "
                           "synchronised.")}},

    {.id = {heap_corruption, "damaged"}, .needs = SIGNS(either<said<E::heap_damage>, faulted_in_malloc>),
     .suggests = SIGNS(said<E::heap_damage>, faulted_in_malloc),
     .summary = "Something overwrote malloc's bookkeeping earlier; {finder} only came upon the damage.",
     .advise = find_first_bad_write},
    {.id = {heap_corruption, "bad-free"}, .needs = SIGNS(free_failed), .suggests = SIGNS(free_failed),
     .summary = "{Finder} freed a block that was already free, damaged, or not from malloc.",
     .advise = find_first_bad_write},

    {.id = {stack_overflow, "guard-page"}, .needs = SIGNS(overran_stack), .proves = SIGNS(overran_stack),
     .advise = use_less_stack},
    {.id = {stack_overflow, "reported"}, .suggests = SIGNS(said<E::stack_exhausted>), .advise = use_less_stack},
    {.id = {stack_overflow, "deep"}, .needs = SIGNS(input_is_text, faulted, stack_is_deep),
     .suggests = SIGNS(stack_is_deep),
     .advise = use_less_stack},

    {.id = {shared_memory_exhausted, "reported"}, .suggests = SIGNS(said<E::shared_memory>),
     .advise = enlarge_shared_memory},
    {.id = {shared_memory_exhausted, "bus-error"},
     .needs = SIGNS(died_of<SIGBUS>, either<address_in<R::shared_memory>, under_shared_memory_code,
               bus_error_in_unknown_file>), .unless = SIGNS(signal_was_sent),
     .suggests = SIGNS(address_in<R::shared_memory>, under_shared_memory_code), .advise = enlarge_shared_memory},

    {.id = {out_of_memory, "device"}, .suggests = SIGNS(said<E::device_memory>),
     .against = SIGNS(ended_with_later_error),
     .notes = SIGNS(message_gave_amounts, address_in<R::null_page>, memory_was_held), .advise = explain_gpu_shortage},
    {.id = {out_of_memory, "host"}, .suggests = SIGNS(said<E::host_memory>),
     .against = SIGNS(allocation_was_for_string, ended_with_later_error), .notes = SIGNS(address_in<R::null_page>),
     .advise = explain_host_shortage},
    {.id = {out_of_memory, "host-or-device"}, .suggests = SIGNS(said<E::some_memory>),
     .against = SIGNS(ended_with_later_error),
     .notes = SIGNS(message_gave_amounts),
     .summary = "Memory ran out. The message is the same for the host's and the GPU's.",
     .next_step = remedy::kRecordMemoryHolders, .advise = explain_either_shortage},
    {.id = {out_of_memory, "some-resource"}, .needs = SIGNS(said<E::some_resource>),
     .unless = SIGNS(said_specific_error),
     .summary = "TensorFlow ran out of something. That is most often memory, but may be disk space or open files.",
     .fixes = {investigate("Read the end of the exception's text, which says what it was.")}},
    {.id = {out_of_memory, "sigkill"}, .needs = SIGNS(either<died_of<SIGKILL>, said<E::worker_killed>>),
     .summary = "The process was killed from outside, which is what the kernel and job schedulers do when memory "
                "runs out.",
     .fixes = {remedy::kRaiseMemoryIfShort},
     .next_step = remedy::kFindOomKill},
});
// clang-format on

}  // namespace

std::span<const Rule> memory_rules() { return kMemoryRules; }

}  // namespace cuda_why
