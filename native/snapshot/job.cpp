#include "snapshot/job.hpp"

#include "support/text.hpp"

namespace cuda_why {
namespace {

std::string first_variable(const Snapshot& snapshot, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto found = snapshot.environment.find(name);
    // torchrun's default run id is "none".
    if (found != snapshot.environment.end() && !is_one_of(found->second, {"", "none"})) return found->second;
  }
  return "";
}

}  // namespace

std::optional<int> rank_of(const Snapshot& snapshot) {
  return parse_int(first_variable(snapshot, {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}));
}

std::string job_of(const Snapshot& snapshot) {
  const std::string step = first_variable(snapshot, {"SLURM_STEP_ID"});
  return first_variable(snapshot, {"SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE"}) +
         (step.empty() ? "" : "." + step);
}

}  // namespace cuda_why
