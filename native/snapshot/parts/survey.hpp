// What only `check` looks at: the machine, and the packages of a Python environment.
#pragma once

#include "snapshot/parts/basics.hpp"

namespace cuda_why {

struct Gpu {
  std::string name;          // Empty if the user asked about it, and it need not be here.
  std::string architecture;  // "sm_90"
};

struct Requirement {
  std::string name;
  std::string versions;  // As written: ">=9.1,<10".
};

// An installed distribution. Names are in lower case, with hyphens.
struct Package {
  std::string name;
  std::string version;
  std::string folder;
  std::vector<Requirement> requirements;  // Those on GPU packages that apply here.
  std::string hidden_copy;                // The metadata folder of another version, later on sys.path.
  std::string overwritten_file;           // A library of its own that now holds another package's,
  std::string overwritten_by;             // and that package.
};

struct Survey {
  std::string glibc;
  std::vector<Gpu> gpus;
  std::string interpreter;        // If the libraries are those of all its GPU packages together.
  std::vector<Package> packages;  // Those that have to do with GPUs.
};

}  // namespace cuda_why
