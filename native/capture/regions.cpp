#include "capture/regions.hpp"

#include <csignal>

#include "capture/loader/unloaded.hpp"
#include "knowledge/memory_guesses.hpp"
#include "knowledge/signals.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr uint64_t kOverrunReach = 512;  // Vectorised copies touch this far ahead.
constexpr uint64_t kStridedOverrunReach = 1 << 20;
constexpr uint64_t kBelowStackPointer = 4096;

bool is_device_reservation(const Process& process, const Heap& heap, Address address) {
  return has_gpu_mappings(process) && is_device_reservation(mappings_near(process, heap, address), address);
}

Region unmapped_region(const Process& process, const Heap& heap, Address address) {
  const uint64_t reach = uint64_t{1} << (process.space().bits - 11);  // 64 GiB of a 47-bit space.
  if (address < kNullPageEnd) return {RegionKind::null_page};
  if (!process.processor().is_possible(address)) return {RegionKind::impossible};
  if (auto library = address >= reach ? find_unloaded_library(process, heap, address) : std::nullopt) return *library;
  // The kernel fills the space below the libraries from the top, so a pointer there was probably once valid.
  const auto next = std::ranges::upper_bound(process.segments(), address, {}, &Segment::start);
  if (next == process.segments().begin() || next == process.segments().end() || next->start - address >= reach ||
      address < reach) {
    return {RegionKind::unmapped};
  }
  if (process.space().starts_large_block(address)) return {RegionKind::released_block};
  const auto is_edge = [&](const Segment& neighbour, Address edge, Address inside) {
    return edge % kDeviceGranule == 0 && !neighbour.writable && process.file_at(inside) == nullptr &&
           is_device_reservation(process, heap, inside);
  };
  const Segment& below = *std::prev(next);
  const bool in_gap = is_edge(*next, next->start, next->start) ||
                      (is_edge(below, below.end, below.end - 1) && next->start % kDeviceGranule == 0);
  return {in_gap ? RegionKind::device_gap : RegionKind::unmapped};
}

Region mapped_region(const Process& process, const Heap& heap, Address address, bool known_unreadable) {
  if (const Module* module = process.module_at(address))
    return {RegionKind::library, module->start, module->end, module->path};
  if (const FileMapping* file = process.file_at(address)) {
    const bool is_shared = matches(file->path, "/dev/shm/*|/run/shm/*|/SYSV*");
    return {is_shared ? RegionKind::shared_memory : RegionKind::mapped_file, file->start, file->end, file->path};
  }
  const Segment* segment = process.segment_at(address);
  if (segment == nullptr) return {RegionKind::anonymous};
  const auto whole = [&](RegionKind kind) { return Region{kind, segment->start, segment->end}; };
  if (!segment->readable || known_unreadable) {
    return whole(is_device_reservation(process, heap, address) ? RegionKind::device_reservation
                                                               : RegionKind::inaccessible);
  }
  if (heap.contains(address))
    return whole(is_freed(heap.chunk_at(address).value_or(Chunk{})) ? RegionKind::freed_chunk : RegionKind::heap);
  const bool is_stack = std::ranges::any_of(process.facts().threads, [&](const ThreadState& thread) {
    return process.segment_at(thread.registers.sp()) == segment &&
           address + kBelowStackPointer >= thread.registers.sp();
  });
  return whole(is_stack ? RegionKind::stack : RegionKind::anonymous);
}

// The innermost frame touched its own stack space, and there was none.
bool overflows_stack(const Process& process, const Stack& stack, Address address) {
  const StackFrame& top = stack.frames.front();
  const Address sp = top.registers.sp();
  const Segment* segment = process.segment_at(address);
  return address + kBelowStackPointer >= sp && address < std::max(top.end, sp + 8) && address != top.pc() &&
         sp >= kNullPageEnd && process.processor().is_possible(sp) && (segment == nullptr || !segment->writable);
}

const Segment* overrun_buffer(const Process& process, Address address, std::optional<Address> base) {
  const Segment* through_base =
      base && address - *base < kStridedOverrunReach * 1024 ? process.segment_at(*base) : nullptr;
  if (through_base != nullptr && through_base->writable && address - through_base->end < kStridedOverrunReach)
    return through_base;
  const Segment* before = process.segment_at(round_down(address, process.page_size()) - 1);
  const bool adjoins = before != nullptr && before->writable && address - before->end < kOverrunReach;
  // The start of a large freed block looks much the same.
  return adjoins && !process.space().starts_large_block(address) ? before : nullptr;
}

}  // namespace

bool has_gpu_mappings(const Memory& memory) {
  return std::ranges::any_of(memory.files(), is_gpu_file, &FileMapping::path);
}

std::vector<Mapping> mappings_near(const Process& process, const Heap& heap, Address address) {
  std::vector<Mapping> near;
  const auto add = [&](Address inside) {
    const FileMapping* file = process.file_at(inside);
    if (const Segment* segment = process.segment_at(inside)) {
      near.push_back({segment->start, segment->end, segment->readable, segment->writable, heap.is_arena_reserve(inside),
                      file != nullptr ? file->path : ""});
    } else if (file != nullptr) {  // gcore writes no segment for a device's file.
      near.push_back({.start = file->start, .end = file->end, .path = file->path});
    }
  };
  if (const Segment* own = process.segment_at(address)) {
    for (const Address inside : {own->start - 1, address, own->end}) add(inside);
  }
  return near;
}

Region region_at(const Process& process, const Heap& heap, Address address) {
  return process.is_mapped(address) ? mapped_region(process, heap, address, false)
                                    : unmapped_region(process, heap, address);
}

Region fault_region(const Process& process, const Heap& heap, const Stack& stack, const Signal& signal,
                    const std::optional<Instruction>& instruction, Address address) {
  if (overflows_stack(process, stack, address)) return {RegionKind::stack_guard, address, stack.frames.back().end};
  // gcore marks every segment readable, but a read that was refused shows otherwise.
  const bool is_execute = instruction && instruction->access == Access::execute;
  const Segment* segment = process.segment_at(address);
  const bool refused =
      signal.number == SIGSEGV && signal.code == SEGV_ACCERR && !is_execute && segment != nullptr && !segment->writable;
  Region region = process.is_mapped(address) ? mapped_region(process, heap, address, refused)
                                             : unmapped_region(process, heap, address);
  if (is_execute || signal.number != SIGSEGV || region.kind == RegionKind::unloaded_library) return region;

  const auto base = instruction ? instruction->base_value : std::nullopt;
  const Segment* buffer = overrun_buffer(process, address, base);
  const bool starts_allocation = region.kind == RegionKind::device_reservation && buffer != nullptr &&
                                 buffer->end % kDeviceGranule == 0 && !(base >= buffer->start && base < buffer->end);
  if (buffer != nullptr && buffer != segment && process.file_at(buffer->start) == nullptr && !starts_allocation) {
    return {RegionKind::past_buffer, buffer->start, buffer->end};
  }
  if (region.kind == RegionKind::unmapped && base &&
      region_at(process, heap, *base).kind == RegionKind::released_block) {
    region.kind = RegionKind::released_block;
  }
  return region;
}

}  // namespace cuda_why
