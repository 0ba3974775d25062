# Lets `target` write `#include "FOLDER/..."`. Its include path holds a link to that folder and nothing else, so an
# include of a layer that was not linked fails to compile.
function(expose_folder target scope folder)
  set(link ${CMAKE_CURRENT_BINARY_DIR}/layers/${target}/${folder})
  cmake_path(GET link PARENT_PATH parent)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${link} SYMBOLIC)
  target_include_directories(${target} ${scope} ${CMAKE_CURRENT_BINARY_DIR}/layers/${target})
endfunction()

# Makes a file available as `#include "NAME.inc"`, a string literal.
function(embed_text target path)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  file(CONFIGURE OUTPUT layers/${target}/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

# Parsing these headers takes over a second in every layer, so it is done once. ccache cannot cache what uses them, and
# scripts/lint builds without them, which shows a missing #include.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
  add_library(common_headers STATIC ${CMAKE_CURRENT_BINARY_DIR}/common_headers.cpp)
  target_link_libraries(common_headers PRIVATE deps::fmt)
  target_precompile_headers(common_headers PRIVATE <algorithm> <array> <chrono> <filesystem> <functional> <map> <memory>
                            <optional> <set> <span> <string> <string_view> <unordered_map> <vector> <fmt/core.h>)
endif()

# layer(FOLDER USES target... [EMBEDS glob...]) makes a static library of a folder.
function(layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;EMBEDS")
  string(REPLACE / _ target ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${target} STATIC ${sources})
  expose_folder(${target} PUBLIC ${folder})
  target_link_libraries(${target} PUBLIC ${layer_USES})
  if(TARGET common_headers)
    target_precompile_headers(${target} REUSE_FROM common_headers)
  endif()
  foreach(glob IN LISTS layer_EMBEDS)
    file(GLOB paths CONFIGURE_DEPENDS ${glob})
    foreach(path IN LISTS paths)
      embed_text(${target} ${path})
    endforeach()
  endforeach()
endfunction()
