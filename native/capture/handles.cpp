#include "capture/handles.hpp"

#include "capture/regions.hpp"
#include "knowledge/apis.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr Address kLastBuiltInStream = 2;  // cudaStreamLegacy is 1, and cudaStreamPerThread 2.

void set_state(Handle& handle, HandleState state, std::string basis) {
  handle.state = state;
  handle.basis = std::move(basis);
}

void judge_block(const Heap& heap, const HandleKind& kind, Handle& handle) {
  BlockState block = heap.state_of(*handle.address);
  if (block.kind == BlockState::allocated && block.size < kind.smallest_block) {
    block = {BlockState::interior,
             "it points to a block that is too small for one: its memory may have been freed and reused"};
  }
  if (block.kind == BlockState::allocated && kind.outlives_destroy) {
    block = {BlockState::undecided,
             "it is an allocated malloc block, but this kind stays allocated after it is destroyed"};
  }
  handle.is_reused = block.kind == BlockState::interior && !kind.caller_may_allocate;
  set_state(handle,
            block.kind == BlockState::allocated ? HandleState::live
            : block.kind == BlockState::freed   ? HandleState::freed
                                                : HandleState::unknown,
            block.basis);
}

void judge(const Heap& heap, const HandleKind& kind, Handle& handle) {
  using enum HandleState;
  const Address value = *handle.address;
  if (value == 0)
    return set_state(handle, null, kind.id == "stream" ? "it is the default stream, which is valid" : "its value is 0");
  if (kind.id == "stream" && value <= kLastBuiltInStream)
    return set_state(handle, live, "it is one of the built-in default streams");
  if (heap.was_given_back(value)) handle.region = RegionKind::released_block;
  switch (*handle.region) {
    case RegionKind::released_block:
      return set_state(handle, unknown, "nothing is mapped there now, and it lies where malloc has given memory back");
    case RegionKind::unloaded_library:
      return set_state(handle, unknown, "it points into a library that has been unloaded");
    case RegionKind::stack: return set_state(handle, unknown, "it points into a thread's stack, not to the heap");
    case RegionKind::device_reservation: return set_state(handle, not_a_pointer, "it is a device address");
    case RegionKind::null_page:
    case RegionKind::impossible: return set_state(handle, not_a_pointer, "no process can have memory at that address");
    case RegionKind::unmapped:
    case RegionKind::inaccessible:
      // Another allocator may have unmapped a freed block.
      if (heap.replaced_by().empty())
        return set_state(handle, not_a_pointer, "no readable memory is mapped at that address");
      [[fallthrough]];
    default: return judge_block(heap, kind, handle);
  }
}

}  // namespace

std::vector<Handle> read_handles(const Process& process, const Heap& heap, const Stack& stack,
                                 const std::vector<ApiCall>& calls) {
  std::vector<Handle> handles;
  for (const ApiCall& call : calls) {
    const size_t outer_count = handles.size();
    for (const HandleParameter& parameter : handle_parameters(call.name)) {
      Handle handle{.kind = std::string(parameter.kind->id),
                    .api = api_name(call.name),
                    .basis = "its value is no longer in any register or stack slot that can be traced"};
      if (const auto argument = recover_argument(process, stack, call, parameter.slot)) {
        handle.address = argument->value;
        handle.source = argument->source;
        handle.region = region_at(process, heap, argument->value).kind;
        judge(heap, *parameter.kind, handle);
      }
      // The runtime passes its handles on to the driver: list each once, under the call that the program made.
      Handle* outer = find_where(std::span(handles).first(outer_count), [&](const Handle& known) {
        return known.kind == handle.kind && (known.address == handle.address || !known.address || !handle.address);
      });
      const bool is_repeat = handle.address && !handles.empty() && handles.back().address == handle.address &&
                             handles.back().kind == handle.kind;
      if (outer == nullptr && !is_repeat) {
        handles.push_back(std::move(handle));
      } else if (outer != nullptr && !outer->address) {
        handle.api = outer->api;
        *outer = std::move(handle);
      }
    }
  }
  return handles;
}

std::vector<Buffer> read_buffers(const Process& process, const Heap& heap, const Stack& stack,
                                 const std::vector<ApiCall>& calls) {
  std::vector<Buffer> buffers;
  for (const ApiCall& call : calls) {
    const auto copy = copy_parameters(call.name);
    if (!copy || !buffers.empty()) continue;
    const auto size = recover_argument(process, stack, call, copy->size);
    for (const auto& [role, slot] : {std::pair{"destination", copy->destination}, std::pair{"source", copy->source}}) {
      const auto pointer = recover_argument(process, stack, call, slot);
      if (!pointer) continue;
      buffers.push_back({role, pointer->value, size ? std::optional(size->value) : std::nullopt,
                         region_at(process, heap, pointer->value).kind});
    }
  }
  const auto callback = find_callback(process, stack);
  if (const auto data = callback ? recover_argument(process, stack, *callback, 0) : std::nullopt) {
    buffers.push_back(
        {.role = "callback data", .address = data->value, .region = region_at(process, heap, data->value).kind});
  }
  return buffers;
}

}  // namespace cuda_why
