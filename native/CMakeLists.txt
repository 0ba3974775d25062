include(${PROJECT_SOURCE_DIR}/cmake/layers.cmake)

# From the bottom up. Each layer can include only those that it names, and those below them.
layer(support USES deps::fmt deps::re2)
layer(system USES support)
include(${PROJECT_SOURCE_DIR}/cmake/cuda_libraries.cmake)
layer(snapshot USES support cuda_libraries deps::json)
layer(knowledge USES snapshot EMBEDS knowledge/data/*.rows)

# From bytes to a snapshot.
add_library(recorder_interface INTERFACE)
expose_folder(recorder_interface INTERFACE recorder)
layer(target USES knowledge)
layer(decode USES target deps::zydis deps::capstone)
layer(elf USES knowledge system target deps::elfutils ${CMAKE_DL_LIBS})
layer(gpu USES elf deps::compression)
layer(capture USES decode gpu recorder_interface pthread)
layer(stream USES system deps::compression)
layer(trace USES decode gpu stream)

# From a snapshot to a diagnosis. None of these can reach a file or a process.
layer(analysis/facts USES knowledge)
layer(analysis/job USES analysis_facts)
layer(analysis/words USES analysis_job)
layer(analysis/signs USES analysis_words)
layer(analysis/rules USES analysis_signs)
layer(analysis/verdict USES analysis_rules)

layer(input USES capture trace analysis_job)
layer(redact USES analysis_verdict system EMBEDS redact/gitleaks/gitleaks.rows)
layer(report USES analysis_verdict system EMBEDS ../docs/causes.md)
layer(batch USES input redact report EMBEDS batch/page.html)
layer(run USES capture redact report)
layer(trials USES run input)

file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(cuda_why SHARED ${api_sources})
expose_folder(cuda_why PRIVATE api)
target_include_directories(cuda_why PRIVATE include)
target_link_libraries(cuda_why PRIVATE capture redact report)
target_link_options(cuda_why PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
if(NOT CUDA_WHY_SANITIZE)
  # gdb exports an operator new that ends gdb when it fails, so the library binds to a C++ runtime of its own.
  target_link_options(cuda_why PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:-z,defs)
endif()
set_target_properties(cuda_why PROPERTIES SOVERSION 0)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(cuda-why ${cli_sources})
expose_folder(cuda-why PRIVATE cli)
target_link_libraries(cuda-why PRIVATE batch run trials deps::cli11)

# The time goes to reading text and ELF files, in the layers that are not named here, and to libdw and RE2. More optimisation of these only
# lengthens the build.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  foreach(target IN ITEMS system snapshot knowledge decode gpu capture input analysis_facts analysis_job analysis_words
                          analysis_signs analysis_rules analysis_verdict redact report batch run trials cuda_why cuda-why)
    target_compile_options(${target} PRIVATE -O1)
  endforeach()
  # Precompiled headers fit one level of optimisation, so they go to the larger group.
  if(TARGET common_headers)
    target_compile_options(common_headers PRIVATE -O1)
    set_target_properties(support target elf stream trace PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endif()
endif()

# The build folder is laid out as an installation is, so the command finds its parts in the same way.
file(GLOB_RECURSE plugin_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/gdb_plugin ${PROJECT_SOURCE_DIR}/gdb_plugin/*.py)
foreach(name IN LISTS plugin_files)
  configure_file(${PROJECT_SOURCE_DIR}/gdb_plugin/${name} ${PROJECT_BINARY_DIR}/share/cuda-why/${name} COPYONLY)
endforeach()
