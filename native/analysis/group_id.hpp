#pragma once

#include "analysis/crash.hpp"
#include "analysis/finding.hpp"

namespace cuda_why {

// The same for every crash of one bug, whatever the addresses, the host and the install prefix.
std::string group_id(const Crash& crash, const Finding& verdict);

}  // namespace cuda_why
