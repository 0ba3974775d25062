#pragma once

#include <cstdio>
#include <string_view>

namespace cuda_why {

bool wants_colour(std::FILE* stream);
void print(std::FILE* stream, std::string_view text);  // Throws an Error if it cannot be written.
void complain(std::string_view sentence);

}  // namespace cuda_why
