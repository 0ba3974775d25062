#pragma once

#include <string>
#include <string_view>

namespace cuda_why {

// A cause's section of docs/causes.md, or the list of causes if none is given. Throws an Error for an unknown one.
std::string explain(std::string_view cause, bool colour);

}  // namespace cuda_why
