#pragma once

#include "analysis/hazards.hpp"

namespace cuda_why {

// Libraries, versions and symbols that the loader will not find.
void check_imports(const Snapshot& snapshot, Hazards& hazards);

}  // namespace cuda_why
