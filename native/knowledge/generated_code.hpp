// Python files that lie outside every package, and yet are not the user's to edit.
#pragma once

#include <array>

namespace cuda_why {

// Parts of their paths.
inline constexpr std::array kPackagesStrayFiles{
    "/torch_geometric.",            // It writes each layer's `propagate` to the temporary folder,
    "/__autograph_generated_file",  // as TensorFlow does each function that it converts.
    "/transformers_modules/",       // The code that comes with a model of Hugging Face's.
};

}  // namespace cuda_why
