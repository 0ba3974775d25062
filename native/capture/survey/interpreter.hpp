// Where a Python would import from, worked out as its `site` module does, without starting it.
#pragma once

#include <string>
#include <vector>

namespace cuda_why {

struct PythonInstall {
  std::string path;
  std::string version;
  std::string tag;                    // In the names of its extensions: "312", "314t".
  std::vector<std::string> folders;   // sys.path, less the standard library.
  std::vector<std::string> editable;  // Packages that setuptools imports from their source folders.
};

PythonInstall find_interpreter(const std::string& path);  // Throws an Error if it is none.

}  // namespace cuda_why
