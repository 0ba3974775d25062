#include "recorder/fence/calls.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "recorder/fence/libraries.hpp"
#include "recorder/fence/sharing.hpp"
#include "recorder/frameworks/cupy.hpp"
#include "recorder/frameworks/pytorch_fence.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/event.hpp"
#include "recorder/record/work.hpp"

namespace cuda_why::recorder::fence {
namespace {

// CUDA promises only 256, but programs also make textures of its memory, which need cudaDeviceProp::textureAlignment.
constexpr uint32_t kDriversAlignment = 512;

constinit thread_local uint64_t ipc_substitute = 0;

// Memory that the fence only holds on to must not be why a call fails.
int forward_as_usual(const Call& call) {
  const int status = call.forward();
  const bool is_short_of_memory = status == kOutOfMemory && call.known().statuses.are_cuda_errors;
  return is_short_of_memory && wait_and_give_back_spare_memory() ? call.forward() : status;
}

// cuMemAlloc(&address, size), and the like.
int allocate_for(const Call& call, const Event& caller) {
  const uint64_t size = call.argument(1);
  const uint64_t context = current_context();
  if (call.argument(0) == 0 || size == 0 || context == 0) return call.forward();
  if (std::ranges::any_of(caller.frames, is_in_exempt_library)) {
    count_unfenced(Unfenced::library, size);
    return forward_as_usual(call);
  }
  const bool is_stream_ordered = call.known().name == std::string_view("cuMemAllocAsync");
  const uint64_t address = allocate(
      {.context = context, .size = size, .alignment = kDriversAlignment, .is_stream_ordered = is_stream_ordered});
  if (address == 0) return forward_as_usual(call);
  at<uint64_t>(call.argument(0)) = address;
  return 0;
}

template <Unfenced reason>
int serve_as_usual(const Call& call) {
  count_unfenced(reason, call.argument(1));
  return forward_as_usual(call);
}

int serve_pitched(const Call& call) {
  count_unfenced(Unfenced::other_kind, call.argument(2) * call.argument(3));
  return forward_as_usual(call);
}

int serve_allocation(const Call& call) {
  const Event caller = event_here();
  // Such a block is for the tensors that were not fenced, which have been counted.
  if (std::ranges::any_of(caller.frames, is_in_fenced_pytorch_allocator)) return forward_as_usual(call);
  return allocate_for(call, caller);
}

// cuMemMap(address, size, ...). JAX gets all its memory so.
int serve_mapping(const Call& call) {
  const Event caller = event_here();
  if (std::ranges::any_of(caller.frames, is_in_fenced_pytorch_allocator)) return forward_as_usual(call);
  const bool is_librarys = std::ranges::any_of(caller.frames, is_in_exempt_library);
  return is_librarys ? serve_as_usual<Unfenced::library>(call) : serve_as_usual<Unfenced::other_kind>(call);
}

// In a capture the call makes a node of the graph, which allocates when it is replayed.
int serve_ordered_allocation(const Call& call) {
  const uint64_t stream = call.argument(2);
  const bool is_for_graph = is_any_capture_open() && is_capturing(stream);
  const bool is_for_other_pool = is_for_graph || !allocates_from_current_default_pool(stream);
  return is_for_other_pool ? serve_as_usual<Unfenced::pool>(call) : allocate_for(call, event_here());
}

int free_for(const Call& call, const FenceSlot& slot) {
  if (slot.state == SlotState::orphaned && slot.address == call.argument(0)) {
    if (!is_any_capture_open()) wait_for_current_context();  // No checkpoint tells when its last use has ended.
    release_buffer(slot.address, SlotState::orphaned);
    return 0;
  }
  WorkTables* tables = work_tables();
  const SiteIndex site = tables != nullptr ? place_here(*tables, call.function(), NativeStack::wanted).site : 0;
  return free_buffer(call.argument(0), site) ? 0 : kInvalidValue;
}

int serve_free(const Call& call) {
  const auto slot = slot_around(call.argument(0));
  // CuPy's pool would have kept the array's memory, and the graph needs it.
  if (!slot && is_any_capture_open() && is_cupy_pool_off()) return 0;
  if (!slot) return call.forward();
  // The real cuMemFree waits for the GPU, except for memory from cuMemAllocAsync, and programs rely on both.
  if (slot->state == SlotState::live && slot->is_stream_ordered == 0 && !is_any_capture_open()) {
    const InContext in_context(context_at(slot->context).handle);
    if (const int status = wait_for_current_context(); status != 0) return status;
  }
  return free_for(call, *slot);
}

int serve_ordered_free(const Call& call) {
  const auto slot = slot_around(call.argument(0));
  return slot ? free_for(call, *slot) : call.forward();
}

// A server sizes its cache by the answer.
int get_free_memory(const Call& call) {
  if (!is_any_capture_open()) give_back_spare_memory();
  return call.forward();
}

// It is noted first, since a checkpoint that another thread set meanwhile would ruin the capture.
int begin_capture(const Call& call) {
  prepare_for_capture();
  const int status = call.forward();
  if (status != 0) note_capture_ended();
  return status;
}

// The call can fail and still end the capture.
int end_capture(const Call& call) {
  const bool was_open = is_capturing(call.argument(0));
  const int status = call.forward();
  if (was_open && !is_capturing(call.argument(0))) note_capture_ended();
  return status;
}

// Enabling peer access does nothing for mapped memory. So each GPU that the program uses gets access to all of it.
int retain_primary(const Call& call) {
  const int status = forward_as_usual(call);
  if (status == 0) note_device_in_use(static_cast<int>(call.argument(1)));
  return status;
}

int create_context(const Call& call) {
  const int status = forward_as_usual(call);
  if (status == 0) note_device_in_use(current_device());
  return status;
}

// cuIpcGetMemHandle(&handle, pointer)
int get_ipc_handle(const Call& call) {
  const uint64_t substitute = std::exchange(ipc_substitute, 0);
  const auto slot = slot_around(substitute != 0 ? substitute : call.argument(1));
  return slot ? make_ipc_handle(*slot, at<IpcHandle>(call.argument(0))) : call.forward();
}

// cuIpcOpenMemHandle(&address, handle, flags)
int open_shared_memory(const Call& call) {
  const auto& handle = at<IpcHandle>(kPassesLargeStructsOnStack ? call.stack_arguments() : call.argument(1));
  return is_fences_handle(handle) ? open_ipc_handle(handle, at<uint64_t>(call.argument(0))) : call.forward();
}

int close_shared_memory(const Call& call) {
  if (!slot_around(call.argument(0))) return call.forward();
  if (!is_any_capture_open()) wait_for_current_context();
  release_buffer(call.argument(0), SlotState::imported);
  return 0;
}

// The driver knows only the pages. A program that shares a buffer asks where it starts, to work out its offsets.
// NCCL asks so that it can register the pages themselves.
void correct_attribute(const Call& call, uint64_t pointer, int attribute, uint64_t answer) {
  const bool is_about_range = attribute == kRangeStart || attribute == kRangeSize;
  if (answer == 0 || !is_about_range || is_in_exempt_library(call.open.return_address)) return;
  if (const auto slot = slot_around(pointer))
    at<uint64_t>(answer) = attribute == kRangeStart ? slot->address : slot->size;
}

// cuMemGetAddressRange(&start, &size, pointer)
int get_address_range(const Call& call) {
  const int status = call.forward();
  if (status != 0) return status;
  correct_attribute(call, call.argument(2), kRangeStart, call.argument(0));
  correct_attribute(call, call.argument(2), kRangeSize, call.argument(1));
  return 0;
}

// cuPointerGetAttribute(&answer, attribute, pointer)
int get_pointer_attribute(const Call& call) {
  const int status = call.forward();
  if (status == 0) correct_attribute(call, call.argument(2), static_cast<int>(call.argument(1)), call.argument(0));
  return status;
}

// cuPointerGetAttributes(count, attributes, answers, pointer)
int get_pointer_attributes(const Call& call) {
  const int status = call.forward();
  for (uint32_t i = 0; status == 0 && i < static_cast<uint32_t>(call.argument(0)); ++i)
    correct_attribute(call, call.argument(3), (&at<int>(call.argument(1)))[i], (&at<uint64_t>(call.argument(2)))[i]);
  return status;
}

using Handler = int(const Call&);

struct HandledCall {
  std::string_view name;
  Handler* handler;
};

constexpr auto kHandledCalls = std::to_array<HandledCall>({
    {"cuMemAlloc", serve_allocation},
    {"cuMemAllocAsync", serve_ordered_allocation},
    {"cuMemAllocFromPoolAsync", serve_as_usual<Unfenced::pool>},
    {"cuMemAllocManaged", serve_as_usual<Unfenced::other_kind>},
    {"cuMemAllocPitch", serve_pitched},
    {"cuMemMap", serve_mapping},
    {"cuMemFree", serve_free},
    {"cuMemFreeAsync", serve_ordered_free},
    {"cuMemGetInfo", get_free_memory},
    {"cuStreamBeginCapture", begin_capture},
    {"cuStreamBeginCaptureToGraph", begin_capture},
    {"cuStreamEndCapture", end_capture},
    {"cuDevicePrimaryCtxRetain", retain_primary},
    {"cuCtxCreate", create_context},
    {"cuIpcGetMemHandle", get_ipc_handle},
    {"cuIpcOpenMemHandle", open_shared_memory},
    {"cuIpcCloseMemHandle", close_shared_memory},
    {"cuMemGetAddressRange", get_address_range},
    {"cuPointerGetAttribute", get_pointer_attribute},
    {"cuPointerGetAttributes", get_pointer_attributes},
});

constexpr KnownFunction unrecorded(const char* name) { return {{.name = name, .effect = Effect::concerns_fence}, {}}; }

constexpr std::array kUnrecordedCalls{unrecorded("cuMemGetInfo"), unrecorded("cuIpcGetMemHandle"),
                                      unrecorded("cuMemGetAddressRange"), unrecorded("cuPointerGetAttribute"),
                                      unrecorded("cuPointerGetAttributes")};

Handler* handler_of(const Call& call) {
  static constinit std::array<std::atomic<Handler*>, std::tuple_size_v<decltype(Record::functions)>> by_thunk{};
  std::atomic<Handler*>& known = by_thunk[call.function()];
  if (known == nullptr) {
    const auto row = std::ranges::find(kHandledCalls, call.known().name, &HandledCall::name);
    known = row != kHandledCalls.end() ? row->handler : forward_as_usual;
  }
  return known;
}

}  // namespace

const KnownFunction* find_function(const char* symbol) { return find_among(kUnrecordedCalls, symbol); }

int forward(const Call& call) {
  note_thread_uses_cuda();
  return handler_of(call)(call);
}

bool substitute_in_next_ipc_handle(uint64_t address) { return std::exchange(ipc_substitute, address) != 0; }

}  // namespace cuda_why::recorder::fence
