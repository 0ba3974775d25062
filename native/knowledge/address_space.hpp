// Where Linux and glibc put things, as fractions of an address space of any width.
#pragma once

#include "knowledge/processors/processor.hpp"

namespace cuda_why {

constexpr Address kNullPageEnd = 0x10000;     // Linux maps nothing below this by default (vm.mmap_min_addr).
constexpr uint64_t kDeviceGranule = 2 << 20;  // The driver maps memory in multiples of this.

struct AddressSpace {
  unsigned bits;
  uint64_t page_size = kSmallestPage;

  bool is_near_program(Address address) const;     // Where a position-independent program and its heap go.
  bool is_among_libraries(Address address) const;  // Where mmap puts things.
  bool is_old_device_address(Address address) const;
  bool is_masked_link(Address address) const;     // What free() writes over the start of a block.
  bool is_filler_pattern(Address address) const;  // Such as 0x41414141 or 0xdeadbeef, give or take a field's offset.

  // A large block has a mapping of its own, and starts after malloc's header, or at the next cache line if aligned.
  bool starts_large_block(Address address) const { return address % page_size == 16 || address % page_size == 64; }
};

// The narrowest of the processor's spaces that holds an address that is known to be in use.
unsigned address_bits_for(const Processor& processor, Address highest);
AddressSpace address_space_of(const Snapshot& snapshot);

}  // namespace cuda_why
