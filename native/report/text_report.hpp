#pragma once

#include "analysis/diagnosis.hpp"
#include "report/page.hpp"

namespace cuda_why {

void write_diagnosis(Page& page, const Crash& crash, const Diagnosis& diagnosis);
void write_threads(Page& page, const Crash& crash, const ViewFrame* blame);
void write_handles(Page& page, const Crash& crash);

}  // namespace cuda_why
