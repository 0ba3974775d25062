// Code reaches a table or an imported function through addresses that it builds in registers, a step at a time.
#pragma once

#include "decode/decode.hpp"

namespace cuda_why {

struct CallTarget {
  Address address;
  bool is_slot;  // `address` is the GOT slot that the call goes through, directly or by way of the PLT.

  bool operator==(const CallTarget&) const = default;
  std::optional<Address> resolved(const Memory& memory) const { return is_slot ? memory.word(address) : address; }
};

// The registers that hold a known address, or the word at one.
class Constants {
 public:
  void execute(const Decoded& instruction, const Processor& processor);
  bool keep_common(const Constants& other);  // Returns whether any was dropped.

  std::optional<CallTarget> value_of(const Term& term) const;
  std::optional<CallTarget> destination_of(const Decoded& instruction) const;

 private:
  std::map<unsigned, CallTarget> known_;
};

}  // namespace cuda_why
