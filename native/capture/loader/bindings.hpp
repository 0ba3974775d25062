#pragma once

#include "capture/module.hpp"

namespace cuda_why {

// Binds every import as the loader would, and gives each library its `bindings`. The two lists run in step.
void add_bindings(const std::vector<Module>& modules, std::vector<Library>& libraries);

}  // namespace cuda_why
