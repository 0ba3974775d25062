#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "knowledge/error_kind.hpp"

namespace cuda_why {

struct KnownError {
  ErrorKind kind;
  std::string quote;         // The part of the message that shows it.
  std::string subject;       // For the loader's errors: the symbol, version or library that it missed,
  std::string library;       // and the library that wanted it.
  bool is_recorded = false;  // The recorder saw it returned; the process did not say it.
};

// Whether the message says that the program went on.
bool is_warning(std::string_view message);

std::optional<KnownError> recognise_error(std::string_view message);

// Lower-case fragments, one of which is in every message that can be recognised.
std::vector<std::string> error_fragments();

}  // namespace cuda_why
