// The parts of a GPU core dump that are read, as NVIDIA's public cudacoredump.h describes them. Each structure is the
// start of an entry: entries grow with the driver, and what an older one lacks reads as zero.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>

namespace cuda_why::gpu {

constexpr unsigned kMachine = 0xbe;  // EM_CUDA

// A table's section links to its parent's table, and its `info` is the parent's index there.
enum class Table : uint32_t {
  cubin = SHT_LOUSER + 7,
  backtrace = SHT_LOUSER + 8,
  devices = SHT_LOUSER + 9,
  contexts = SHT_LOUSER + 10,
  processors = SHT_LOUSER + 11,
  grids = SHT_LOUSER + 12,
  blocks = SHT_LOUSER + 13,
  warps = SHT_LOUSER + 14,
  lanes = SHT_LOUSER + 15,
  modules = SHT_LOUSER + 16,
  parameters = SHT_LOUSER + 18,
  metadata = SHT_LOUSER + 22,
};

using Triple = std::array<uint32_t, 3>;

struct Device {
  uint64_t name;  // In the string table.
};

struct Module {
  uint64_t handle;
};

struct Grid {
  uint64_t id;
  uint64_t context;
  uint64_t function;
  uint64_t entry;
  uint64_t module;
  std::array<uint32_t, 8> unread;
  Triple grid_size;
  Triple block_size;
  uint32_t was_blocking;
  uint32_t host_thread;
};

// It has the exception when the warps that faulted have already ended.
struct Multiprocessor {
  uint64_t id;
  uint32_t exception;
  uint32_t has_error_pc;
  uint64_t error_pc;
};

struct Block {
  uint64_t grid;
  Triple index;
};

struct Warp {
  uint64_t error_pc;
  uint32_t id;
  uint32_t valid_lanes;
  uint32_t active_lanes;
  uint32_t is_at_breakpoint;
  uint32_t has_error_pc;
};

struct Lane {
  uint64_t pc;
  uint64_t offset;
  uint32_t id;
  Triple index;
  uint32_t exception;
};

struct Call {
  uint64_t offset;
  uint64_t return_address;
};

struct Metadata {
  uint64_t generator;
  std::array<uint32_t, 5> unread;
  uint32_t time;
};

}  // namespace cuda_why::gpu
