// How to mend a set of libraries. The crash rules and `check` give the same advice.
#pragma once

#include "analysis/library_sets.hpp"

namespace cuda_why {

std::string how_to_unload(const Library& library);  // How to stop the loader picking this copy; empty if unknown.
std::string how_to_rebuild(const Library& library);

Sentences fixes_for(const Snapshot& snapshot, const Clash& clash);
Sentences fixes_for_runtime(const Snapshot& snapshot, const Library& user);  // It was built for another.
Sentences fixes_for_unlinked(const Library& user, std::string_view stem, const Library* provider);

// `outer` calls `inner`, and the two have different C++ ABIs.
Finding abi_clash(Confidence confidence, const Library& inner, const Library& outer);

}  // namespace cuda_why
