// Built with the other _GLIBCXX_USE_CXX11_ABI than the program, it finds the second string in the wrong place.
#include "options.hpp"

int configure(const Options& options) { return static_cast<int>(std::string(options.kernel).append("_fast").size()); }
