// What is wrong with a set of libraries, whether or not anything has crashed. Rules and warnings share these.
#pragma once

#include "analysis/finding.hpp"

namespace cuda_why {

// Two parts of one product that must come from one release, and do not.
struct Clash {
  const Library* first;  // Loaded earlier: the one that the program asked for.
  const Library* second;
  bool versions_differ;  // Otherwise the versions are not fully known, and only their installations differ.
};

std::vector<Clash> find_clashes(const Snapshot& snapshot);
std::string describe(const Clash& clash);

const Library* first_copy(const Snapshot& snapshot, std::string_view stem);
std::vector<const Library*> copies_of(const Snapshot& snapshot, const Library& library);  // Itself included.

// The shared runtime that a library's calls go to.
const Library* runtime_of(const Snapshot& snapshot, const Library& user);
std::string runtime_disagreement(const Snapshot& snapshot, const Library& user);  // A sentence, or empty.

std::string describe_runtimes(const Snapshot& snapshot);  // A sentence if there are several, or empty.

struct DriverProblem {
  std::string description;
  std::string fix;
};

std::optional<DriverProblem> find_driver_problem(const Snapshot& snapshot);

}  // namespace cuda_why
