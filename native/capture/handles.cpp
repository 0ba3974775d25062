#include "capture/handles.hpp"

#include "capture/regions.hpp"
#include "knowledge/apis.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr Address kLastBuiltInStream = 2;  // cudaStreamLegacy is 1, and cudaStreamPerThread 2.

std::pair<HandleState, std::string> judge(const Heap& heap, const HandleKind& kind, Address value, RegionKind region) {
  if (kind.id == "stream" && value == 0) return {HandleState::null, "it is the default stream, which is valid"};
  if (kind.id == "stream" && value <= kLastBuiltInStream) return {HandleState::live, "it is one of the built-in default streams"};
  if (value == 0) return {HandleState::null, "its value is 0"};
  switch (region) {
    case RegionKind::released_block: return {HandleState::unknown, "nothing is mapped there, and it is shaped like a large block that malloc has given back"};
    case RegionKind::unloaded_library: return {HandleState::unknown, "it points into a library that has been unloaded"};
    case RegionKind::device_reservation: return {HandleState::not_a_pointer, "it is a device address"};
    case RegionKind::null_page:
    case RegionKind::impossible: return {HandleState::not_a_pointer, "no process can have memory at that address"};
    case RegionKind::unmapped:
    case RegionKind::inaccessible:
      if (!heap.replaced_by().empty()) break;
      if (heap.was_given_back(value)) return {HandleState::unknown, "it points just past the heap, into memory that malloc may have given back"};
      return {HandleState::not_a_pointer, "no readable memory is mapped at that address"};
    case RegionKind::stack: return {HandleState::unknown, "it points into a thread's stack, not to the heap"};
    default: break;
  }
  BlockState block = heap.state_of(value);
  const HandleState state = block.kind == BlockState::allocated ? HandleState::live : block.kind == BlockState::freed ? HandleState::freed : HandleState::unknown;
  return {state, std::move(block.basis)};
}

}  // namespace

std::vector<Handle> read_handles(const Process& process, const Heap& heap, const Stack& stack, const std::vector<ApiCall>& calls) {
  std::vector<Handle> handles;
  for (const ApiCall& call : calls) {
    const size_t outer_count = handles.size();
    for (const HandleParameter& parameter : handle_parameters(call.name)) {
      Handle handle{.kind = std::string(parameter.kind->id), .api = api_name(call.name), .basis = "its value is no longer in any register or stack slot that can be traced"};
      if (const auto argument = recover_argument(process, stack, call, parameter.slot)) {
        handle.address = argument->value;
        handle.source = argument->source;
        handle.region = region_at(process, heap, argument->value).kind;
        std::tie(handle.state, handle.basis) = judge(heap, *parameter.kind, argument->value, *handle.region);
        if (handle.state == HandleState::unknown && heap.was_given_back(argument->value)) handle.region = RegionKind::released_block;
      }
      // The runtime passes its handles on to the driver: list each once, under the call that the program made.
      Handle* outer = find_where(std::span(handles).first(outer_count), [&](const Handle& known) {
        return known.kind == handle.kind && (known.address == handle.address || !known.address || !handle.address);
      });
      if (outer == nullptr) {
        handles.push_back(std::move(handle));
      } else if (!outer->address) {
        handle.api = outer->api;
        *outer = std::move(handle);
      }
    }
  }
  return handles;
}

std::vector<Buffer> read_buffers(const Process& process, const Heap& heap, const Stack& stack, const std::vector<ApiCall>& calls) {
  std::vector<Buffer> buffers;
  for (const ApiCall& call : calls) {
    const auto copy = copy_parameters(call.name);
    if (!copy || !buffers.empty()) continue;
    const auto size = recover_argument(process, stack, call, copy->size);
    for (const auto& [role, slot] : {std::pair{"destination", copy->destination}, std::pair{"source", copy->source}}) {
      const auto pointer = recover_argument(process, stack, call, slot);
      if (!pointer) continue;
      buffers.push_back({role, pointer->value, size ? std::optional(size->value) : std::nullopt, region_at(process, heap, pointer->value).kind});
    }
  }
  const auto callback = find_callback(process, stack);
  if (const auto data = callback ? recover_argument(process, stack, *callback, 0) : std::nullopt) {
    buffers.push_back({.role = "callback data", .address = data->value, .region = region_at(process, heap, data->value).kind});
  }
  return buffers;
}

}  // namespace cuda_why
