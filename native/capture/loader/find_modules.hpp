#pragma once

#include "capture/process.hpp"

namespace cuda_why {

// Walks the loader's link_map list. If that is damaged or absent, the mapped ELF files stand in, in no known order.
ModuleList find_modules(const Memory& memory, const FileSystem& files);

}  // namespace cuda_why
