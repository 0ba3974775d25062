#pragma once

#include "capture/loader/predict_modules.hpp"
#include "capture/survey/interpreter.hpp"

namespace cuda_why {

// What importing all these extensions would open, with the libraries that each framework first takes from NVIDIA's
// wheels. PyTorch comes first, then JAX, then the rest.
LoadPlan plan_imports(const PythonInstall& python, std::vector<std::string> extensions, const FileSystem& files);

}  // namespace cuda_why
