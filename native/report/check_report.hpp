#pragma once

#include "analysis/hazards.hpp"
#include "report/render.hpp"

namespace cuda_why {

std::string check_report(const Snapshot& snapshot, const Hazards& hazards, Format format);

}  // namespace cuda_why
