// The signal, the instruction that raised it, and what its address points into.
#pragma once

#include "snapshot/parts/basics.hpp"

namespace cuda_why {

struct Signal {
  int number = 0;
  std::optional<int> code;  // si_code
  std::optional<Address> address;
  std::optional<int> sender;  // The process that sent it, if it was not a fault.
  bool handled = false;       // A handler caught this signal first, and then ended the process.
};

enum class Access { read, write, execute };

struct Instruction {
  std::string text;
  std::string extension;  // The CPU feature that it needs, such as "AVX2"; empty for the baseline.
  bool is_trap = false;   // An instruction whose purpose is to stop the program.
  std::optional<Access> access;
  std::optional<Address> address;  // What it accessed.
  std::string base_register;
  std::optional<Address> base_value;
};

struct Cpu {
  std::string description;
  std::vector<std::string> present;
  std::vector<std::string> absent;
};

enum class RegionKind {
  null_page,
  impossible,  // No process can have this address.
  unmapped,
  released_block,  // Unmapped, and shaped like a large block that malloc has given back.
  unloaded_library,
  past_buffer,
  stack_guard,
  stack,
  device_reservation,
  device_gap,  // Unmapped, at the edge of a device reservation: where managed memory was.
  inaccessible,
  freed_chunk,
  heap,
  shared_memory,
  library,
  mapped_file,
  anonymous,
};

// What an address points into. For `past_buffer` the bounds are those of the memory that it overran.
struct Region {
  RegionKind kind = RegionKind::unmapped;
  std::optional<Address> start;
  std::optional<Address> end;
  std::string path;
};

struct Mapping {
  Address start = 0;
  Address end = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_arena = false;  // The unused tail of one of malloc's arenas.
  std::string path;
};

}  // namespace cuda_why
