// The CPU's extensions: which instructions need each, and where Linux announces it.
#pragma once

#include <array>
#include <string_view>

namespace cuda_why::aarch64 {

enum class Operands { any, scalable, half_floats };

struct Feature {
  std::string_view name;
  unsigned bit;  // Of AT_HWCAP, or from 64 up of AT_HWCAP2.
  Operands operands;
  std::string_view mnemonics;  // A pattern.
};

// The first row that fits an instruction names its feature.
// clang-format off
constexpr auto kFeatures = std::to_array<Feature>({
    {"SME", 64 + 23, Operands::any, "smstart|smstop|*mop[as]|rdsvl|addsvl|addspl|mova"},
    {"SVE BF16", 64 + 12, Operands::scalable, "bfdot|bfmmla|bfmlal?|bfcvt*"},
    {"SVE I8MM", 64 + 9, Operands::scalable, "[su]mmla|usmmla|usdot|sudot"},
    {"SVE2", 64 + 1, Operands::scalable,
     "[su]*[lw][bt]|*hn[bt]|*rn[bt]|*xt*n[bt]|fml[as]l[bt]|pmull[bt]|"
     "eor3|bcax|bsl*|nbsl|xar|match|nmatch|hist*|whileg?|whileh?|while[rw][rw]|cadd|cmla|cdot|addp|faddp|"
     "[suf]m[ai][xn]p|[su]sra|[su]rsra|s[lr]i|[su]aba|[su]adalp|[su]h[as][du][db]|[su]rhadd|sqr*|sqdmul*|tbx"},
    {"SVE", 22, Operands::scalable, "*"},
    {"SVE", 22, Operands::any, "cnt[bhwd]|*inc[bhwd]|*dec[bhwd]|addvl|addpl|rdvl|setffr"},
    {"LSE", 8, Operands::any, "cas*|swp*|[ls][dt]add*|[ls][dt]clr*|[ls][dt]eor*|[ls][dt]set*|[ls][dt][su]m[ai][xn]*"},
    {"RCpc2", 26, Operands::any, "ldapur*|stlur*"},
    {"RCpc", 15, Operands::any, "ldapr*"},
    {"DotProd", 20, Operands::any, "[su]dot"},
    {"I8MM", 64 + 13, Operands::any, "[su]mmla|usmmla|usdot|sudot"},
    {"BF16", 64 + 14, Operands::any, "bfdot|bfmmla|bfmlal?|bfcvt*"},
    {"FHM", 23, Operands::any, "fml[as]l*"},
    {"FCMA", 14, Operands::any, "fcmla|fcadd"},
    {"FP16", 10, Operands::half_floats, "fadd*|fsub|fmul*|fdiv|fm[al][ads]*|fmsub|fm[ai][xn]*|fcm*|fabs|fneg|fsqrt|fmov"},
    {"RDM", 12, Operands::any, "sqrdml[as]h"},
    {"CRC32", 7, Operands::any, "crc32[bhwx]|crc32c[bhwx]"},
    {"AES", 3, Operands::any, "aes[de]|aesmc"},
    {"SHA512", 21, Operands::any, "sha512*"},
    {"SHA3", 17, Operands::any, "eor3|bcax|xar|rax1"},
    {"PAuth", 30, Operands::any, "reta[ab]|bra[ab]*|blra[ab]*|ldra[ab]|pac[id][ab]|pac[id]z[ab]|xpac[id]"},
    {"MOPS", 64 + 43, Operands::any, "cpy[fpme]*|setgp|setgm"},
});
// clang-format on

// From a mnemonic and its operands. Empty for what every aarch64 has, and for rare extensions.
std::string_view feature_in_text(std::string_view instruction);

}  // namespace cuda_why::aarch64
