// Recognises an error that no row knows by how it is marked and worded. data/error_shapes.rows has the patterns.
#pragma once

#include "snapshot/job_log.hpp"
#include "support/rows.hpp"

namespace cuda_why {

struct LineShape {
  std::optional<ErrorShape> error;
  bool is_harmless = false;      // It is noise of healthy jobs, whatever its level.
  bool is_host_only = false;     // Its cause is plainly not the GPU: a missing file, a wrong argument.
  bool is_only_closing = false;  // It is fatal, but does not say what failed.
};

LineShape shape_of(std::string_view text);

const std::vector<DataRow>& error_shape_rows();
std::vector<Pattern> error_shape_cues();  // Those that are looked for in all of a long log.

}  // namespace cuda_why
