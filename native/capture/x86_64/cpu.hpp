#pragma once

#include "capture/process.hpp"

namespace cuda_why::arch {

// The CPU feature that one of Zydis's ISA sets needs; empty for what every x86-64 has, and for rare extensions.
std::string_view required_feature(std::string_view isa_set);

// A core does not name its CPU, but the loader keeps the CPUID leaves that it read at start-up.
std::optional<Cpu> read_cpu(const Process& process);

// The glibc-hwcaps folders that the loader searches on this machine, best first.
std::vector<std::string_view> supported_levels();

}  // namespace cuda_why::arch
