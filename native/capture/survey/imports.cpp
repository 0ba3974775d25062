#include "capture/survey/imports.hpp"

#include <fmt/core.h>

#include "knowledge/libraries.hpp"
#include "support/path.hpp"
#include "support/text.hpp"
#include "system/file.hpp"
#include "system/process.hpp"

namespace cuda_why {
namespace {

// CUDA 13's wheels share one folder, and older ones have one each.
std::vector<std::string> wheel_folders(const PythonInstall& python) {
  std::vector<std::string> folders;
  for (const std::string& site : python.folders) {
    for (const std::string& name : list_directory(site + "/nvidia")) folders.push_back(fmt::format("{}/nvidia/{}/lib", site, name));
    for (const char* name : {"tensorrt_libs", "cutensor/lib", "cusparselt/lib"}) folders.push_back(fmt::format("{}/{}", site, name));
  }
  std::erase_if(folders, [](const std::string& folder) { return !is_folder(folder); });
  return folders;
}

// XLA opens these by name, after JAX has loaded the wheels' copies in this order.
std::vector<std::string> libraries_of_jax(int cuda) {
  return {fmt::format("libcudart.so.{}", cuda),       fmt::format("libcublas.so.{}", cuda),
          "libnccl.so.2",                             fmt::format("libcupti.so.{}", cuda),
          "libcusparse.so.12",                        fmt::format("libcusolver.so.{}", cuda - 1),
          fmt::format("libcufft.so.{}", cuda - 1),    "libcudnn.so.9"};
}

// PyTorch and CuPy load what others depend on first, so that no search can put another copy in its place.
std::vector<std::string> with_foundations(const std::vector<std::string>& names) {
  std::vector<std::string> ordered;
  for (const std::string& name : names) {
    if (library_stem(name) == "libcublas") add_once(ordered, replace_all(name, "libcublas", "libcublasLt"));
    if (family_of_library(name) != nullptr) add_once(ordered, name);
  }
  return ordered;
}

enum class Turn { pytorchs_first, pytorch, jax, other };

Turn turn_of(const std::string& path) {
  if (library_stem(path) == "libtorch_global_deps") return Turn::pytorchs_first;
  if (contains(path, "/torch/lib/")) return Turn::pytorch;
  return library_stem(path) == "xla_cuda_plugin" ? Turn::jax : Turn::other;
}

}  // namespace

LoadPlan plan_imports(const PythonInstall& python, std::vector<std::string> extensions, const FileSystem& files) {
  const std::vector<std::string> wheels = wheel_folders(python);
  LoadPlan plan{.files = {{python.path}}, .last_resorts = wheels};
  for (const char* home : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!environment_variable(home).empty()) plan.last_resorts.push_back(environment_variable(home) + "/lib64");
  }
  const auto take_from_wheels = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const auto* folder = find_where(wheels, [&](const std::string& each) { return files.open(each + "/" + name); });
      if (folder != nullptr) plan.files.push_back({.path = *folder + "/" + name, .is_skipped_if_loaded = true});
    }
  };

  std::ranges::stable_sort(extensions, {}, turn_of);
  for (const std::string& path : extensions) {
    Opening opening{path};
    if (turn_of(path) == Turn::jax) {
      opening.opens = libraries_of_jax(parse_int(after(base_name(directory_of(path)), "xla_cuda")).value_or(12));
      take_from_wheels(opening.opens);
    } else if (turn_of(path) == Turn::pytorch || matches(path, "*/cupy/*|*/cupy_backends/*")) {
      if (const auto file = files.open(path)) take_from_wheels(with_foundations(read_linkage(*file).needed));
    }
    plan.files.push_back(std::move(opening));
  }
  return plan;
}

}  // namespace cuda_why
