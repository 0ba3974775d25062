#include "capture/x86_64/cpu.hpp"

#include <fmt/core.h>

#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why::arch {
namespace {

// In the order of glibc's <bits/platform/x86.h>.
enum Leaf : unsigned { kLeaf1, kLeaf7, kLeaf80000001 };
enum CpuidRegister : unsigned { kEax, kEbx, kEcx, kEdx };

struct Feature {
  std::string_view name;
  std::string_view isa_sets;  // A pattern.
  Leaf leaf;
  CpuidRegister reg;
  unsigned bit;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"SSE3", "SSE3|SSE3X87", kLeaf1, kEcx, 0},
    {"PCLMULQDQ", "PCLMULQDQ", kLeaf1, kEcx, 1},
    {"SSSE3", "SSSE3*", kLeaf1, kEcx, 9},
    {"FMA", "FMA", kLeaf1, kEcx, 12},
    {"SSE4.1", "SSE4", kLeaf1, kEcx, 19},
    {"SSE4.2", "SSE42", kLeaf1, kEcx, 20},
    {"MOVBE", "MOVBE", kLeaf1, kEcx, 22},
    {"POPCNT", "POPCNT", kLeaf1, kEcx, 23},
    {"AES", "AES|AVXAES", kLeaf1, kEcx, 25},
    {"XSAVE", "XSAVE", kLeaf1, kEcx, 26},
    {"AVX", "AVX", kLeaf1, kEcx, 28},
    {"F16C", "F16C", kLeaf1, kEcx, 29},
    {"RDRAND", "RDRAND", kLeaf1, kEcx, 30},
    {"BMI1", "BMI1", kLeaf7, kEbx, 3},
    {"AVX2", "AVX2*", kLeaf7, kEbx, 5},
    {"BMI2", "BMI2", kLeaf7, kEbx, 8},
    {"RTM", "RTM", kLeaf7, kEbx, 11},
    {"AVX512F", "AVX512F_*", kLeaf7, kEbx, 16},
    {"AVX512DQ", "AVX512DQ_*", kLeaf7, kEbx, 17},
    {"RDSEED", "RDSEED", kLeaf7, kEbx, 18},
    {"ADX", "ADOX_ADCX", kLeaf7, kEbx, 19},
    {"AVX512_IFMA", "AVX512_IFMA_*", kLeaf7, kEbx, 21},
    {"AVX512ER", "AVX512ER_*", kLeaf7, kEbx, 27},
    {"AVX512CD", "AVX512CD_*", kLeaf7, kEbx, 28},
    {"SHA", "SHA", kLeaf7, kEbx, 29},
    {"AVX512BW", "AVX512BW_*", kLeaf7, kEbx, 30},
    {"AVX512_VBMI", "AVX512_VBMI_*", kLeaf7, kEcx, 1},
    {"AVX512_VBMI2", "AVX512_VBMI2_*", kLeaf7, kEcx, 6},
    {"GFNI", "*GFNI*", kLeaf7, kEcx, 8},
    {"VAES", "*VAES*", kLeaf7, kEcx, 9},
    {"VPCLMULQDQ", "*VPCLMULQDQ*", kLeaf7, kEcx, 10},
    {"AVX512_VNNI", "AVX512_VNNI_*", kLeaf7, kEcx, 11},
    {"AVX512_BITALG", "AVX512_BITALG_*", kLeaf7, kEcx, 12},
    {"AVX512_VPOPCNTDQ", "AVX512_VPOPCNTDQ_*", kLeaf7, kEcx, 14},
    {"AMX_BF16", "AMX_BF16", kLeaf7, kEdx, 22},
    {"AVX512_FP16", "AVX512_FP16_*", kLeaf7, kEdx, 23},
    {"AMX_TILE", "AMX_TILE", kLeaf7, kEdx, 24},
    {"AMX_INT8", "AMX_INT8", kLeaf7, kEdx, 25},
    {"SSE4A", "SSE4A", kLeaf80000001, kEcx, 6},
    {"XOP", "XOP", kLeaf80000001, kEcx, 11},
    {"FMA4", "FMA4", kLeaf80000001, kEcx, 16},
    {"TBM", "TBM", kLeaf80000001, kEcx, 21},
});

// struct cpu_features_basic. The leaves follow it: four registers each, and since glibc 2.33 four more words.
struct Basic {
  uint32_t vendor, highest_leaf, family, model, stepping;
};

std::optional<Cpu> cpu_at(std::string_view data, size_t leaf_size) {
  const auto value = [&](Leaf leaf, CpuidRegister reg) {
    return load<uint32_t>(data, sizeof(Basic) + leaf * leaf_size + size_t{reg} * 4).value_or(0);
  };
  const Basic basic = *load<Basic>(data);
  const uint32_t signature = value(kLeaf1, kEax);
  const uint32_t base_family = signature >> 8 & 0xf;
  const uint32_t family = base_family == 0xf ? base_family + (signature >> 20 & 0xff) : base_family;
  const bool has_sse2 = (value(kLeaf1, kEdx) >> 26 & 1) != 0;
  const bool has_long_mode = (value(kLeaf80000001, kEdx) >> 29 & 1) != 0;
  if (basic.vendor - 1 > 4 || family == 0 || basic.family != family || basic.stepping != (signature & 0xf) ||
      !has_sse2 || !has_long_mode) {
    return std::nullopt;
  }
  const std::string_view vendor = basic.vendor == 1 ? "Intel" : basic.vendor == 2 ? "AMD" : "x86-64";
  Cpu cpu{.description = fmt::format("{} family {} model {}", vendor, basic.family, basic.model)};
  for (const Feature& feature : kFeatures) {
    ((value(feature.leaf, feature.reg) >> feature.bit & 1) != 0 ? cpu.present : cpu.absent).emplace_back(feature.name);
  }
  return cpu;
}

}  // namespace

std::string_view required_feature(std::string_view isa_set) {
  const Feature* feature = find_where(kFeatures, [&](const Feature& row) { return matches(isa_set, row.isa_sets); });
  if (feature != nullptr) return feature->name;
  // These are in CPUID leaves that older loaders do not keep.
  if (isa_set.starts_with("AVX512_BF16")) return "AVX512_BF16";
  return isa_set == "AVX_VNNI" ? "AVX_VNNI" : isa_set.starts_with("AVX512") ? "AVX512" : "";
}

// The structure's place varies by release, but it checks itself: it has the CPU's signature both raw and decoded.
std::optional<Cpu> read_cpu(const Process& process) {
  constexpr size_t kLargestData = 64 << 10;
  const Module* loader = find_where(process.modules(), [](const Module& module) { return is_loader(module.path); });
  if (loader == nullptr) return std::nullopt;
  for (const Elf64_Phdr& segment : loader->segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const std::string data =
        process.bytes(round_up(loader->bias + segment.p_vaddr, 4), std::min(segment.p_memsz, kLargestData));
    for (size_t at = 0; at + sizeof(Basic) <= data.size(); at += 4) {
      for (const size_t leaf_size : {32, 16}) {
        if (auto cpu = cpu_at(slice(data, at), leaf_size)) return cpu;
      }
    }
  }
  return std::nullopt;
}

// Each level is told by the last of its features to have appeared.
std::vector<std::string_view> supported_levels() {
  std::vector<std::string_view> levels;
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) levels.emplace_back("x86-64-v4");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) levels.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("sse4.2")) levels.emplace_back("x86-64-v2");
  return levels;
}

}  // namespace cuda_why::arch
