#include "decode/aarch64/features.hpp"

#include "support/text.hpp"

namespace cuda_why::aarch64 {

std::string_view feature_in_text(std::string_view instruction) {
  const auto has_operand = [&](std::string_view pattern) {
    return std::ranges::any_of(split(after(instruction, " "), " ,{}[]"),
                               [&](std::string_view word) { return matches(word, pattern); });
  };
  const Feature* feature = find_where(kFeatures, [&](const Feature& row) {
    return matches(before(instruction, " "), row.mnemonics) &&
           (row.operands != Operands::scalable || has_operand("[zp][0-9]*")) &&
           (row.operands != Operands::half_floats || has_operand("h[0-9]*|v*.[48]h"));
  });
  return feature != nullptr ? feature->name : "";
}

}  // namespace cuda_why::aarch64
