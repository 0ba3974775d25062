// Paths as text. They may come from another machine, so nothing here looks at the file system.
#pragma once

#include <string>
#include <string_view>

namespace cuda_why {

std::string base_name(std::string_view path);
std::string directory_of(std::string_view path);    // Empty for a bare name.
std::string normalise_path(std::string_view path);  // Resolves "." and "..".

}  // namespace cuda_why
