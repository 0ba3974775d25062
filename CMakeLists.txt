cmake_minimum_required(VERSION 3.22)
project(cuda-why VERSION 0.1.0 LANGUAGES CXX)

# Most of a file's compile time goes to the headers that its neighbours include too.
option(CMAKE_UNITY_BUILD "Compile the files of each layer together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
option(CUDA_WHY_TESTS "Build the unit tests" OFF)
option(CUDA_WHY_RULE_TESTS "With the unit tests, compile each file of rules alone, and offer the target rule-tests" OFF)
option(CUDA_WHY_WERROR "Treat warnings as errors" OFF)
option(CUDA_WHY_CHECK_ODR "With g++, refuse to link if two files define one name differently" OFF)
option(CUDA_WHY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)  # Or make compiles a layer only once those below it are done.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Designated initialisers leave members out on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)  # These misfire inside std::string and std::optional.
  add_compile_options(--param=ggc-min-heapsize=1048576)  # Below 1 GiB, collecting its garbage only costs g++ time.
endif()

if(CUDA_WHY_WERROR)
  add_compile_options(-Werror)
endif()

add_subdirectory(native/recorder)

add_compile_definitions(_GLIBCXX_ASSERTIONS CUDA_WHY_VERSION="${PROJECT_VERSION}")
if(CUDA_WHY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
  add_compile_definitions(CUDA_WHY_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()

# Two types of one name compile and link, and the linker then keeps one's inline functions for both. Only a link that
# sees every file's types can tell.
if(CUDA_WHY_CHECK_ODR)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  add_link_options(-Werror=odr -Werror=lto-type-mismatch)
endif()

include(cmake/dependencies.cmake)
add_subdirectory(native)
include(cmake/install.cmake)

if(CUDA_WHY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  if(CUDA_WHY_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    add_subdirectory(tests/fuzz)
  endif()
endif()
