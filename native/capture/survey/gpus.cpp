#include "capture/survey/gpus.hpp"

#include "capture/targets/proc_files.hpp"
#include "knowledge/gpu_targets.hpp"
#include "support/text.hpp"
#include "system/process.hpp"

namespace cuda_why {

// The driver's files in /proc give no architecture, and loading the driver here would start it.
std::vector<Gpu> gpus_present(const Environment& environment, std::vector<std::string>& gaps) {
  constexpr int kPatience = 10;  // Seconds.
  const auto visible = environment.find("CUDA_VISIBLE_DEVICES");
  if (visible != environment.end() && is_one_of(visible->second, {"", "-1", "NoDevFiles"})) return {};
  const std::string listing =
      output_of({"nvidia-smi", "--query-gpu=compute_cap,name", "--format=csv,noheader"}, kPatience);
  std::vector<Gpu> gpus;
  for (const std::string_view line : split(listing, "\n")) {
    Gpu gpu{std::string(trim(after(line, ","))), architecture_named(before(line, ","))};
    if (!gpu.architecture.empty() && !gpu.name.empty() && std::ranges::count(gpus, gpu.name, &Gpu::name) == 0)
      gpus.push_back(std::move(gpu));
  }
  if (gpus.empty() && !gpu_model().empty())
    gaps.emplace_back("nvidia-smi did not give the GPU's architecture. Name it with --gpu.");
  return gpus;
}

}  // namespace cuda_why
