# Makes a file available as `#include "NAME.inc"`, a string literal.
function(embed_text path)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

function(sources_in result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

embed_text(${PROJECT_SOURCE_DIR}/docs/causes.md)
embed_text(${CMAKE_CURRENT_SOURCE_DIR}/batch/page.html)

# From a stopped process to a report. The plugin's library and the command share it.
sources_in(engine_sources support snapshot knowledge capture analysis report)
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC . include ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(engine PUBLIC deps::elfutils deps::zydis deps::fmt deps::json ${CMAKE_DL_LIBS} pthread)
target_precompile_headers(engine PRIVATE <algorithm> <array> <map> <memory> <optional> <span> <string> <unordered_map>
                          <vector> <fmt/core.h>)

sources_in(api_sources api)
add_library(cuda_why SHARED ${api_sources})
target_link_libraries(cuda_why PRIVATE engine)
target_link_options(cuda_why PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
if(NOT CUDA_WHY_SANITIZE)
  # gdb exports an operator new that ends gdb when it fails, so the library binds to a C++ runtime of its own.
  target_link_options(cuda_why PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:-z,defs)
endif()
set_target_properties(cuda_why PROPERTIES SOVERSION 0)

# What only the command needs.
sources_in(tool_sources input trace batch run)
add_library(tool STATIC ${tool_sources})
target_link_libraries(tool PUBLIC engine deps::re2 deps::compression)
target_precompile_headers(tool REUSE_FROM engine)

sources_in(cli_sources cli)
add_executable(cuda-why ${cli_sources})
target_link_libraries(cuda-why PRIVATE tool deps::cli11)

# The build folder is laid out as an installation is, so the command finds its parts in the same way.
configure_file(${PROJECT_SOURCE_DIR}/gdb_plugin/cuda_crash.py ${PROJECT_BINARY_DIR}/share/cuda-why/cuda_crash.py COPYONLY)
