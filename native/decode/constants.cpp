#include "decode/constants.hpp"

#include "support/text.hpp"

namespace cuda_why {

void Constants::execute(const Decoded& instruction, const Processor& processor) {
  std::map<unsigned, CallTarget> next;
  for (const Move& move : instruction.moves) {
    const auto value = move.to.is_register() ? value_of(move.from) : std::nullopt;
    if (value) next.emplace(*move.to.base, *value);
  }
  std::erase_if(known_, [&](const auto& each) {
    return instruction.is_call() ? !has(processor.callee_saved, each.first) : instruction.writes(each.first);
  });
  known_.merge(next);
}

bool Constants::keep_common(const Constants& other) {
  return std::erase_if(known_, [&](const auto& each) { return other.value_of({each.first}) != each.second; }) > 0;
}

std::optional<CallTarget> Constants::value_of(const Term& term) const {
  const auto base = term.base ? known_.find(*term.base) : known_.end();
  if (term.base && base == known_.end()) return std::nullopt;
  if (term.base && base->second.is_slot) return term.is_register() ? std::optional(base->second) : std::nullopt;
  return CallTarget{(term.base ? base->second.address & term.kept_bits : 0) + term.offset, term.is_memory};
}

std::optional<CallTarget> Constants::destination_of(const Decoded& instruction) const {
  return instruction.destination ? value_of(*instruction.destination) : std::nullopt;
}

}  // namespace cuda_why
