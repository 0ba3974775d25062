#include "capture/cpu.hpp"

#include <fmt/core.h>

#include "decode/aarch64/features.hpp"
#include "decode/x86_64/features.hpp"
#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// glibc's struct cpu_features has been laid out in several ways. Each has the CPUID leaves in one order, and the
// decoded family and model close by. The vendor and the highest leaf come just before one or the other.
std::optional<Cpu> x86_cpu_at(std::string_view data, size_t start) {
  using namespace x86_64;
  constexpr uint32_t kAlwaysInLeaf1 = 0x0780'8171;  // From FPU to SSE2.
  constexpr uint32_t kLongMode = 1 << 29;
  constexpr size_t kNearby = 256;
  const auto word = [&](size_t at) { return load<uint32_t>(data, at).value_or(0); };
  if ((word(start + size_t{kEdx} * 4) & kAlwaysInLeaf1) != kAlwaysInLeaf1) return std::nullopt;
  // From glibc 2.33 each leaf is followed by its usable bits.
  const size_t leaf_size = (word(start + size_t{kLeaf80000001} * 32 + size_t{kEdx} * 4) & kLongMode) != 0 ? 32 : 16;
  const auto value = [&](Leaf leaf, CpuidRegister reg) { return word(start + leaf * leaf_size + size_t{reg} * 4); };
  const uint32_t signature = value(kLeaf1, kEax);
  const uint32_t base_family = signature >> 8 & 0xf;
  const uint32_t family = base_family == 0xf ? base_family + (signature >> 20 & 0xff) : base_family;

  for (size_t at = start - std::min(start, kNearby); family != 0 && at < start + kNearby; at += 4) {
    if (word(at) != family || word(at + 4) > UINT8_MAX || (word(at + 4) & 0xf) != (signature >> 4 & 0xf)) continue;
    const auto starts_header = [&](size_t header) { return word(header) - 1 < 5 && word(header + 4) - 1 < 0x40; };
    const uint32_t vendor = starts_header(at - 8) ? word(at - 8) : starts_header(start - 8) ? word(start - 8) : 0;
    if (vendor == 0) continue;
    Cpu cpu{fmt::format("{} family {} model {}",
                        vendor == 1   ? "Intel"
                        : vendor == 2 ? "AMD"
                                      : "x86-64",
                        family, word(at + 4))};
    for (const Feature& feature : kFeatures)
      ((value(feature.leaf, feature.reg) >> feature.bit & 1) != 0 ? cpu.present : cpu.absent)
          .emplace_back(feature.name);
    return cpu;
  }
  return std::nullopt;
}

// The loader keeps the leaves that it read at start-up. Before glibc 2.23, libc did.
std::optional<Cpu> read_x86_cpu(const Process& process) {
  constexpr size_t kLargestData = 64 << 10;
  const Module* loader = find_where(process.modules(), [](const Module& module) { return is_loader(module.path); });
  for (const Module* module : {loader, process.libc()}) {
    for (const Elf64_Phdr& segment : module != nullptr ? module->segments : std::span<const Elf64_Phdr>{}) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
      const std::string data =
          process.bytes(round_up(module->bias + segment.p_vaddr, 4), std::min(segment.p_memsz, kLargestData));
      for (size_t at = 0; at < data.size(); at += 4) {
        if (auto cpu = x86_cpu_at(data, at)) return cpu;
      }
    }
  }
  return std::nullopt;
}

std::optional<Cpu> read_aarch64_cpu(const Process& process) {
  const std::array words{process.auxv(AT_HWCAP).value_or(0), process.auxv(AT_HWCAP2).value_or(0)};
  if (words[0] == 0) return std::nullopt;
  Cpu cpu{"aarch64"};
  for (const aarch64::Feature& feature : aarch64::kFeatures) {
    const bool is_present = (words.at(feature.bit / 64) >> feature.bit % 64 & 1) != 0;
    add_once(is_present ? cpu.present : cpu.absent, std::string(feature.name));
  }
  // Some of SVE2's instructions share their names with SVE's, so having only the first proves nothing.
  if (!has(cpu.present, "SVE2")) std::erase(cpu.present, "SVE");
  return cpu;
}

}  // namespace

std::optional<Cpu> read_cpu(const Process& process) {
  switch (process.processor().architecture) {
    case Architecture::x86_64: return read_x86_cpu(process);
    case Architecture::aarch64: return read_aarch64_cpu(process);
  }
  return std::nullopt;
}

// Each level is told by the last of its features to have appeared. glibc has none for aarch64.
std::vector<std::string_view> supported_levels() {
  std::vector<std::string_view> levels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) levels.emplace_back("x86-64-v4");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) levels.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("sse4.2")) levels.emplace_back("x86-64-v2");
#endif
  return levels;
}

}  // namespace cuda_why
