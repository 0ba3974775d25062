#pragma once

#include "analysis/stack_view.hpp"

namespace cuda_why {

// Says what each frame is there for. A private function gets a role, never an invented name.
void add_labels(StackView& view);

}  // namespace cuda_why
