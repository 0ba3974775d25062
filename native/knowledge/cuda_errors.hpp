#pragma once

#include <span>
#include <string_view>

#include "knowledge/error_kind.hpp"

namespace cuda_why {

struct CudaError {
  int code;  // Since CUDA 10.1 the runtime and the driver share their numbers.
  std::string_view runtime_name;
  std::string_view driver_name;
  std::string_view text;
  ErrorKind kind;
};

// The errors that point to a cause.
std::span<const CudaError> cuda_errors();
const CudaError* error_returned(std::string_view api, int status);  // Null for a library's own statuses.

}  // namespace cuda_why
