#include "analysis/causes/causes.hpp"
#include "analysis/library_sets.hpp"

namespace cuda_why {
namespace {

bool is_about_driver(const KnownError& error) {
  const Family* missed =
      error.kind == ErrorKind::missing_library ? family_of_library(error.subject) : family_of_function(error.subject);
  return error.kind == ErrorKind::old_driver || error.kind == ErrorKind::stub_driver ||
         error.kind == ErrorKind::split_driver || (missed != nullptr && is_one_of(missed->id, {"driver", "nvml"}));
}

std::string_view usual_fix(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::stub_driver: return "Take the toolkit's stubs folder off LD_LIBRARY_PATH and out of every -rpath.";
    case ErrorKind::split_driver:
      return "Take any cuda/compat folder off the search path; if the driver was just upgraded, reboot.";
    case ErrorKind::missing_library:
      return "Install the NVIDIA driver; in a container, start it with GPU access (--gpus all, or --nv).";
    default:
      return "Upgrade the driver, or use a build for a CUDA no newer than the one that nvidia-smi shows. In a "
             "container, check that it has GPU access.";
  }
}

// Without the kernel module's version, a compat libcuda may be right or wrong.
Lead in_compat_driver(const Crash& crash) {
  const Library* library = crash.in_cuda() && crash.site->family->id == "driver" ? crash.site->library : nullptr;
  if (library == nullptr || !contains(library->path, "/compat/") || !crash.snapshot.kernel_driver.empty())
    return std::nullopt;
  Finding finding = found(Confidence::possible,
                          "The fault is in a forward-compatibility libcuda, which works only with some GPUs and with "
                          "older kernel modules.");
  finding.evidence.add("The driver library is {}.", library->path);
  finding.fixes.add("{}", usual_fix(ErrorKind::split_driver));
  finding.next_step = "Compare its version with the kernel module's: cat /proc/driver/nvidia/version";
  return finding;
}

}  // namespace

Lead driver_mismatch(const Crash& crash) {
  const KnownError* error = find_where(crash.errors, is_about_driver);
  const auto problem = find_driver_problem(crash.snapshot);
  // A bad driver makes calls fail, and leaves the function pointers that it should have filled in null.
  const bool calls_null =
      crash.is_wild_jump() && crash.fault_in(RegionKind::null_page) && crash.caller != nullptr &&
      crash.caller->library != nullptr &&
      (crash.is_text() || (crash.caller->library->cuda && crash.caller->library->cuda->imports.contains("driver")));
  const bool in_driver = crash.in_cuda() && crash.site->family->id == "driver";
  if (error == nullptr && !(problem && (calls_null || in_driver || crash.cuda_error() != nullptr)))
    return in_compat_driver(crash);

  Finding finding = found(error != nullptr && problem ? Confidence::certain : Confidence::likely,
                          "The NVIDIA driver that the process found is not one that it can use.");
  if (problem) finding.evidence.add("{}", problem->description);
  if (error != nullptr) finding.evidence.add("{}", said(*error));
  if (calls_null)
    finding.evidence.add("{} called a null function pointer, which is what a failed cuGetProcAddress leaves.",
                         capitalised(who(crash.caller)));
  finding.fixes.add("{}", problem ? std::string_view(problem->fix) : usual_fix(error->kind));
  return finding;
}

}  // namespace cuda_why
