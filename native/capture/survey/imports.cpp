#include "capture/survey/imports.hpp"

#include <fmt/core.h>

#include <set>

#include "knowledge/libraries.hpp"
#include "knowledge/packages.hpp"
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
    for (const std::string& name : list_directory(site + "/nvidia"))
      folders.push_back(fmt::format("{}/nvidia/{}/lib", site, name));
    for (const char* name : {"tensorrt_libs", "cutensor/lib", "cusparselt/lib"})
      folders.push_back(fmt::format("{}/{}", site, name));
  }
  std::erase_if(folders, [](const std::string& folder) { return !is_folder(folder); });
  return folders;
}

// XLA opens these by name, after JAX has loaded the wheels' copies in this order.
std::vector<std::string> libraries_of_jax(int cuda) {
  return {fmt::format("libcudart.so.{}", cuda),
          fmt::format("libcublas.so.{}", cuda),
          "libnccl.so.2",
          fmt::format("libcupti.so.{}", cuda),
          "libcusparse.so.12",
          fmt::format("libcusolver.so.{}", cuda - 1),
          fmt::format("libcufft.so.{}", cuda - 1),
          "libcudnn.so.9"};
}

class Wheels {
 public:
  Wheels(const PythonInstall& python, const FileSystem& files) : folders(wheel_folders(python)), files_(files) {}

  const std::vector<std::string> folders;

  void open(const std::string& name, LoadPlan& plan) const {
    if (const std::string path = path_of(name); !path.empty())
      plan.files.push_back({.path = path, .is_skipped_if_loaded = true});
  }

  // PyTorch and CuPy load what others depend on first, so that no search can put another copy in its place.
  void open_needs_of(const std::string& path, LoadPlan& plan) {
    const auto file = files_.open(path);
    for (const std::string& name : file ? read_linkage(*file).needed : std::vector<std::string>{}) {
      if (family_of_library(name) == nullptr || !sought_.insert(name).second) continue;
      const std::string copy = path_of(name);
      if (copy.empty()) continue;
      open_needs_of(copy, plan);
      plan.files.push_back({.path = copy, .is_skipped_if_loaded = true});
    }
  }

 private:
  std::string path_of(const std::string& name) const {
    const auto* folder = find_where(folders, [&](const std::string& each) { return files_.open(each + "/" + name); });
    return folder != nullptr ? *folder + "/" + name : "";
  }

  const FileSystem& files_;
  std::set<std::string> sought_;
};

enum class Turn { pytorchs_first, pytorch, jax, other };

Turn turn_of(const std::string& path) {
  if (library_stem(path) == "libtorch_global_deps") return Turn::pytorchs_first;
  if (directory_of(path).ends_with("/torch/lib")) return Turn::pytorch;
  return library_stem(path) == "xla_cuda_plugin" ? Turn::jax : Turn::other;
}

}  // namespace

LoadPlan plan_imports(const PythonInstall& python, std::vector<std::string> extensions, const FileSystem& files) {
  Wheels wheels(python, files);
  LoadPlan plan{.files = {{python.path}}, .last_resorts = wheels.folders};
  for (const char* home : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!environment_variable(home).empty()) plan.last_resorts.push_back(environment_variable(home) + "/lib64");
  }

  std::ranges::stable_sort(extensions, {}, turn_of);
  for (const std::string& path : extensions) {
    Opening opening{path};
    if (turn_of(path) == Turn::jax) {
      const int cuda = parse_int(after(base_name(directory_of(path)), "xla_cuda")).value_or(12);
      opening.opens = libraries_of_jax(cuda);
      for (const std::string& name : opening.opens) wheels.open(name, plan);
      wheels.open(fmt::format("libnvrtc.so.{}", cuda), plan);
      wheels.open("libnvshmem_host.so.3", plan);
    } else if (turn_of(path) == Turn::pytorch || is_of_cupy(path)) {
      wheels.open_needs_of(path, plan);
    }
    plan.files.push_back(std::move(opening));
  }
  return plan;
}

}  // namespace cuda_why
