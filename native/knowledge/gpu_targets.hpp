// Which GPUs compiled code runs on, by the rules of NVIDIA's programming guide.
#pragma once

#include "snapshot/snapshot.hpp"

namespace cuda_why {

// "sm_90" for that, and for "sm_90a", "90" and "9.0". Empty for anything else.
std::string architecture_named(std::string_view text);
std::string capability_of(std::string_view architecture);  // "9.0"

bool any_runs_on(const std::vector<std::string>& targets, std::string_view architecture);
std::vector<std::string> in_order_of_age(std::vector<std::string> targets);  // Code first, then PTX.

}  // namespace cuda_why
