// Functions and source lines of device code, from a cubin in a GPU core dump.
#pragma once

#include "elf/symbols.hpp"

namespace cuda_why::gpu {

// A module's code as the driver loaded it. Only the functions that were loaded have addresses.
class Cubin {
 public:
  explicit Cubin(std::string image);

  std::optional<Symbol> function_at(Address address) const;
  // The address's place in each inlined function, innermost first. Without -lineinfo there is only the function.
  std::vector<SourceLine> source_lines(Address address) const;

 private:
  std::unique_ptr<ElfFile> file_;
};

// The symbol itself, unless it is of a device function that was compiled into a kernel.
std::string_view kernel_behind(std::string_view symbol);

}  // namespace cuda_why::gpu
