// The variables that keep GPU memory out of a GPU core dump. Old drivers read only the first, and new ones only the
// second, so `run --kernel-faults` sets both. docs/kernel-faults.md has the table.
#pragma once

#include <cstdint>

namespace cuda_why::dump_settings {

constexpr const char* kLightweight = "CUDA_ENABLE_LIGHTWEIGHT_COREDUMP";
constexpr const char* kFlags = "CUDA_COREDUMP_GENERATION_FLAGS";
constexpr const char* kSkipAllMemory =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory";
constexpr int kKnowsEveryFlag = 12080;  // Driver 570, as cuDriverGetVersion gives it.

// In nanoseconds, from the end of a kernel whose last store was bad to the start of its dump. 40 to 70 ms was measured.
constexpr uint64_t kLongestDelay = 500'000'000;

}  // namespace cuda_why::dump_settings
