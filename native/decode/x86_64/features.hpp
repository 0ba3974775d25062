// The CPU's extensions: which instructions need each, and where CPUID announces it.
#pragma once

#include <array>
#include <string_view>

namespace cuda_why::x86_64 {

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

// The feature that one of Zydis's ISA sets needs; empty for what every x86-64 has, and for rare extensions.
std::string_view required_feature(std::string_view isa_set);
std::string_view feature_in_text(std::string_view instruction);  // Roughly, from a mnemonic and its operands.

}  // namespace cuda_why::x86_64
