#pragma once

#include "capture/loader/search_path.hpp"

namespace cuda_why {

// What the loader would load, in its order, for a program and for the libraries that it then opens. Nothing is run.
// If the first file is not a program, a nameless one with no dependencies stands before it.
std::vector<Module> predict_modules(const std::vector<std::string>& paths, const FileSystem& files,
                                    const Environment& environment);

}  // namespace cuda_why
