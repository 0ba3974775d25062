// Whether the suspect's kernels run on the GPUs that `check` was given or found.
#pragma once

#include "analysis/signs/sign.hpp"
#include "knowledge/gpu_targets.hpp"
#include "knowledge/packages.hpp"

namespace cuda_why {

// A package may keep kernels for one kind of GPU in a file of their own, which it uses only there.
inline bool has_sibling_for(const Scene& scene, const Gpu& gpu) {
  const std::string folder = package_folder_of(scene.suspect->path);
  return !folder.empty() && library_stem(scene.suspect->path) != "libtorch_cuda" &&
         std::ranges::any_of(scene.snapshot.libraries, [&](const Library& other) {
           return other.device_code && package_folder_of(other.path) == folder &&
                  any_runs_on(other.device_code->targets, gpu.architecture);
         });
}

inline std::vector<const Gpu*> unserved_gpus(const Scene& scene) {
  if (scene.suspect == nullptr || !scene.suspect->device_code || !scene.snapshot.survey) return {};
  std::vector<const Gpu*> gpus;
  for (const Gpu& gpu : scene.snapshot.survey->gpus) {
    if (!any_runs_on(scene.suspect->device_code->targets, gpu.architecture) && !has_sibling_for(scene, gpu))
      gpus.push_back(&gpu);
  }
  return gpus;
}

inline Answer lacks_code_for_a_gpu(const Scene& scene) {
  const auto gpus = unserved_gpus(scene);
  if (gpus.empty() || !scene.suspect->device_code->is_whole) return false;
  const DeviceCode& code = *scene.suspect->device_code;
  const bool has_some = any_runs_on(code.rare_targets, gpus.front()->architecture);
  return yes(has_some ? inferred : observed, "{} has {}. {} of it runs on {}.", file_name(scene.suspect),
             targets_phrase(code.targets), has_some ? "Only a small part" : "None", gpu_phrase(*gpus.front()));
}

// A workstation may have a second GPU, for its display.
inline Answer serves_another_gpu_here(const Scene& scene) {
  const std::vector<Gpu>& gpus = scene.snapshot.survey->gpus;
  return !gpus.front().name.empty() && unserved_gpus(scene).size() < gpus.size();
}

}  // namespace cuda_why
