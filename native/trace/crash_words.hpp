#pragma once

#include <string_view>

namespace cuda_why {

// Where the first fragment of a signal's, a frame's or an error's line is, in any case; npos if there is none.
size_t find_crash_word(std::string_view text);

}  // namespace cuda_why
