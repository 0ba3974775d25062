#pragma once

#include "input/stream.hpp"

namespace cuda_why {

// Converts UTF-16 of either byte order, with or without a mark, as PowerShell's `>` writes. Passes the rest through.
std::unique_ptr<Stream> as_utf8(std::unique_ptr<Stream> text);

}  // namespace cuda_why
