#include "trials/plan.hpp"

#include "analysis/signs/kernels.hpp"
#include "capture/survey/survey.hpp"
#include "support/error.hpp"
#include "support/path.hpp"
#include "system/process.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostFoldersTried = 8;

bool is_of_gpu_kernel(const Finding& verdict) {
  return verdict.cause == Cause::gpu_fault && verdict.responsible != Responsible::hardware &&
         verdict.responsible != Responsible::environment;
}

bool is_about_libraries(const Diagnosis& diagnosis) {
  using enum Cause;
  const auto is_of_libraries = [](const Finding& finding) {
    return has(std::array{library_mismatch, duplicate_library, toolchain_mismatch, driver_mismatch}, finding.cause);
  };
  return is_of_libraries(*diagnosis.verdict) || std::ranges::any_of(diagnosis.alternatives, is_of_libraries) ||
         diagnosis.scene->error(
             {ErrorKind::missing_library, ErrorKind::undefined_symbol, ErrorKind::missing_version}) != nullptr;
}

// A race or an overrun may show as a fault, or as a wrong result that the program itself refuses.
bool may_have_bad_data(const Trial& failure) {
  if (!failure.used_gpu) return false;
  if (!failure.diagnosis) return true;
  using enum Cause;
  const Finding& verdict = *failure.diagnosis->verdict;
  const bool is_unexplained =
      has(std::array{unknown, not_cuda, other}, verdict.cause) && !failure.diagnosis->snapshot().signal;
  return is_of_gpu_kernel(verdict) || verdict.cause == async_lifetime || is_unexplained;
}

// The loader's message does not say which copies it chose among. `check` works that out without running anything.
Diagnosis check_program(const Invocation& invocation) {
  const std::string& name = invocation.words().front();
  const std::string program = contains(name, "/") ? name : find_on_path(name);
  const bool is_python = base_name(program).starts_with("python");
  try {
    return diagnose(is_python ? survey_environment(program, {}) : survey_file(program, {}, {}));
  } catch (const Error&) {
    return {};  // It is a script.
  }
}

std::vector<Experiment> experiments_from(const Diagnosis& diagnosis, const Invocation& invocation) {
  std::vector<Experiment> experiments;
  const auto add_those_of = [&](const Finding& finding) {
    std::ranges::move(experiments_for(finding), std::back_inserter(experiments));
  };
  add_those_of(*diagnosis.verdict);
  std::ranges::for_each(diagnosis.alternatives, add_those_of);
  if (diagnosis.verdict->confidence != Confidence::certain) std::ranges::for_each(diagnosis.hazards, add_those_of);
  if (!is_about_libraries(diagnosis)) return experiments;
  if (diagnosis.scene->is_text()) std::ranges::for_each(check_program(invocation).hazards, add_those_of);
  experiments.push_back(without_each_library_folder());
  return experiments;
}

std::vector<std::string> folders_with(std::string_view pattern, const std::string& search_path) {
  std::vector<std::string> folders;
  for (const std::string_view entry : split(search_path, ":;")) {
    const auto is_wanted = [&](const std::string& name) { return matches(name, pattern); };
    if (std::ranges::any_of(list_directory(std::string(entry)), is_wanted)) add_once(folders, std::string(entry));
  }
  return folders;
}

void add_candidate(const Experiment& experiment, const Invocation& invocation, Plan& plan) {
  const auto is_planned = [&](const Candidate& each) {
    return each.invocation.shell_line() == invocation.shell_line();
  };
  if (std::ranges::none_of(plan.candidates, is_planned)) plan.candidates.push_back({experiment, invocation});
}

// Two folders may each hold a wrong copy, so last they are all taken out together.
void add_folders(const Experiment& experiment, const Invocation& unchanged, Plan& plan) {
  const std::string& name = experiment.change.name;
  const std::vector<std::string> folders = folders_with(experiment.change.value, unchanged.variable(name));
  for (const std::string& folder : first_few(folders, kMostFoldersTried))
    add_candidate(experiment, unchanged.with({Edit::take_out, name, folder}), plan);
  if (folders.size() > kMostFoldersTried)
    plan.not_tried.add("Only the first {} folders of {} were taken out singly.", kMostFoldersTried, name);
  if (folders.size() > 1) add_candidate(experiment, unchanged.with({Edit::take_out, name, join(folders, ":")}), plan);
}

// NVIDIA's wheels open one another as they run, so all their folders have to be on the path.
Change with_sibling_wheels(Change change) {
  const std::string wheels = directory_of(directory_of(change.value));
  if (change.edit != Edit::put_first || change.name != "LD_LIBRARY_PATH" || !wheels.ends_with("/nvidia")) return change;
  std::vector<std::string> folders;
  for (const std::string& wheel : list_directory(wheels)) {
    if (std::string folder = fmt::format("{}/{}/lib", wheels, wheel); is_folder(folder))
      folders.push_back(std::move(folder));
  }
  change.value = join(folders, ":");
  return change;
}

int order_of(const Candidate& candidate) {
  switch (candidate.experiment.relief) {
    case Relief::cures: return 0;
    case Relief::works_around: return 1;
    case Relief::may_hide: return 2;
    case Relief::hides: break;
  }
  return 3;
}

}  // namespace

Plan plan_for(const Trial& failure) {
  std::vector<Experiment> experiments;
  if (failure.diagnosis) experiments = experiments_from(*failure.diagnosis, failure.invocation);
  if (may_have_bad_data(failure)) experiments.push_back(serialised_launches());

  Plan plan;
  for (const Experiment& experiment : experiments) {
    try {
      if (experiment.change.edit == Edit::take_out_folders_with) {
        add_folders(experiment, failure.invocation, plan);
      } else {
        add_candidate(experiment, failure.invocation.with(with_sibling_wheels(experiment.change)), plan);
      }
    } catch (const Error& error) {
      plan.not_tried.add("{}.", error.what());
    }
  }
  std::ranges::stable_sort(plan.candidates, {}, order_of);
  return plan;
}

bool would_fence_add(const Trial& failure) {
  const bool is_explained =
      failure.diagnosis && is_one_of(failure.diagnosis->verdict->rule,
                                     {"gpu-fault/freed-argument", "gpu-fault/host-argument", "gpu-fault/race"});
  return may_have_bad_data(failure) && !is_explained;
}

bool suspects_neighbour(const Trial& failure) {
  return failure.diagnosis && neighbour_may_have_overrun(*failure.diagnosis->scene).is_yes();
}

bool would_gpu_dump_add(const Diagnosis& diagnosis) {
  const auto& kernel = diagnosis.snapshot().kernel;
  return is_of_gpu_kernel(*diagnosis.verdict) && (!kernel || kernel->is_inferred);
}

}  // namespace cuda_why
