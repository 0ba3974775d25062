#include "capture/stack/dwarf_expression.hpp"

#include <dwarf.h>

namespace cuda_why {
namespace {

using Value = std::optional<uint64_t>;

Value plus(Value base, uint64_t offset) { return base ? Value(*base + offset) : std::nullopt; }

Value combine(unsigned operation, Value left, Value right) {
  if (!left || !right) return std::nullopt;
  switch (operation) {
    case DW_OP_plus: return *left + *right;
    case DW_OP_minus: return *left - *right;
    case DW_OP_mul: return *left * *right;
    case DW_OP_and: return *left & *right;
    case DW_OP_shl: return *right < 64 ? *left << *right : 0;
    case DW_OP_ge: return static_cast<int64_t>(*left) >= static_cast<int64_t>(*right) ? 1 : 0;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Evaluated> evaluate(std::span<const Dwarf_Op> expression, const Memory& memory,
                                  const Registers& registers, std::optional<Address> frame_end, Address bias) {
  std::array<uint64_t, 16> stack{};
  size_t depth = 0;
  const auto pop = [&] { return depth > 0 ? Value(stack[--depth]) : std::nullopt; };
  bool is_value = false;
  for (const Dwarf_Op& operation : expression) {
    const unsigned atom = operation.atom;
    Value result;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
      result = atom - DW_OP_lit0;
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
      result = operation.number;
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
      result = plus(registers.get(atom - DW_OP_breg0), operation.number);
    } else if (atom == DW_OP_bregx) {
      result = plus(registers.get(operation.number), operation.number2);
    } else if (atom == DW_OP_regx || atom == DW_OP_stack_value) {
      result = atom == DW_OP_regx ? registers.get(operation.number) : pop();
      is_value = true;
    } else if (atom == DW_OP_addr) {
      result = operation.number + bias;
    } else if (atom == DW_OP_call_frame_cfa) {
      result = frame_end;
    } else if (atom == DW_OP_plus_uconst) {
      result = plus(pop(), operation.number);
    } else if (atom == DW_OP_deref) {
      result = memory.word(pop().value_or(0));
    } else {
      const Value right = pop();
      result = combine(atom, pop(), right);
    }
    if (!result || depth == stack.size()) return std::nullopt;
    stack[depth++] = *result;
  }
  const Value top = pop();
  return top ? std::optional(Evaluated{*top, is_value}) : std::nullopt;
}

}  // namespace cuda_why
