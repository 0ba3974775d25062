#pragma once

#include "capture/loader/search_path.hpp"

namespace cuda_why {

// One Library for each module, in the same order.
std::vector<Library> describe_libraries(const std::vector<Module>& modules, bool in_load_order, const FileSystem& files,
                                        const Environment& environment);

// Adds the C++ ABI and the compiler, which cost more to read and matter only for some.
void describe_toolchain(Library& library, const Module& module);

}  // namespace cuda_why
