#pragma once

#include "capture/loader/search_path.hpp"

namespace cuda_why {

// Which rule picked this copy, and which copies it hid. `modules` must be in load order.
LoadReason explain_load(const std::vector<Module>& modules, const Module& module, const SearchPath& search,
                        const FileSystem& files);

}  // namespace cuda_why
