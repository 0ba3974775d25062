// C++ function names.
#pragma once

#include <string>
#include <string_view>

namespace cuda_why {

std::string demangle(std::string_view symbol);  // Returns anything that is not a mangled name as it is.

// The qualified name alone: no return type, template arguments, parameters, clone suffix or glibc alias prefix.
// "void ns::Pool<int>::drain(int) [clone .cold]" gives "ns::Pool::drain".
std::string bare_name(std::string_view function);

// A name for people: long template and parameter lists become "<...>" and "(...)".
std::string short_name(std::string_view function);

}  // namespace cuda_why
