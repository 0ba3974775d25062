#include "analysis/causes/causes.hpp"
#include "analysis/library_sets.hpp"
#include "analysis/remedies.hpp"
#include "support/path.hpp"

namespace cuda_why {
namespace {

Lead crashed_in_mixed_set(const Crash& crash) {
  const auto is_running = [&](const Library* library) {
    return std::ranges::any_of(crash.cuda_frames, [&](const ViewFrame& frame) { return frame.library == library; });
  };
  for (const Clash& clash : find_clashes(crash.snapshot)) {
    const bool crosses = is_running(clash.first) && is_running(clash.second);
    if (!is_running(clash.first) && !is_running(clash.second)) continue;
    Finding finding =
        found(crosses || clash.versions_differ ? Confidence::likely : Confidence::possible,
              "{} is running with {} of another {}. They share private structures that change with every release.",
              release_name(*clash.first), "the " + release_name(*clash.second),
              clash.versions_differ ? "release" : "installation");
    finding.evidence.add("{}", describe(clash));
    finding.evidence.add("The fault is {}.", crosses ? "in a call from one to the other" : "in one of them");
    finding.evidence.add("{}", load_sentence(*clash.second));
    finding.fixes = fixes_for(crash.snapshot, clash);
    return finding;
  }
  return std::nullopt;
}

// Products of one toolkit are tested together, and text does not show whether these two are of one release.
Lead crosses_installations(const Crash& crash) {
  const auto installation = [](const ViewFrame& frame) {
    const bool counts = frame.is_cuda() && frame.library != nullptr && frame.library->installation &&
                        frame.library->path.starts_with('/') &&
                        matches(frame.family->id, "cublas|cusolver|cusparse|cufft|nvjitlink|nvrtc");
    return counts ? &*frame.library->installation : nullptr;
  };
  const auto inner =
      std::ranges::adjacent_find(crash.cuda_frames, [&](const ViewFrame& callee, const ViewFrame& caller) {
        return installation(callee) != nullptr && installation(caller) != nullptr &&
               installation(callee)->kind != installation(caller)->kind && callee.family != caller.family;
      });
  if (inner == crash.cuda_frames.end()) return std::nullopt;
  const Library& caller = *std::next(inner)->library;
  Finding finding =
      found(Confidence::possible, "{} called {} of another installation, which may be of another release.",
            release_name(caller), release_name(*inner->library));
  finding.evidence.add("{}", describe({&caller, inner->library, false}));
  finding.fixes.add("Take other CUDA installations out of LD_LIBRARY_PATH, so that all these libraries come from one.");
  return finding;
}

// The family of what the loader could not find, if it is one of NVIDIA's libraries.
const Family* family_missed(const KnownError& error) {
  if (error.kind == ErrorKind::missing_library || error.kind == ErrorKind::missing_version)
    return family_of_library(error.subject);
  if (error.kind != ErrorKind::undefined_symbol || error.subject.starts_with("__cuda")) return nullptr;
  const Family* named = family_of_function(error.subject);
  if (named == nullptr && contains(error.subject, "cudnn") && contains(error.quote, "libcudnn"))
    return family_with_id("cudnn");
  return named != nullptr ? named : family_of_library(error.library);
}

Lead refused_by_loader(const Crash& crash) {
  const KnownError* error = find_where(crash.errors, [](const KnownError& candidate) {
    const Family* family = family_missed(candidate);
    return candidate.kind == ErrorKind::release_clash ||
           (family != nullptr && family->id != "driver" && family->id != "nvml");
  });
  if (error == nullptr) return std::nullopt;
  const Family* family = family_missed(*error);
  const std::string user = error->library.empty() ? "The program" : base_name(error->library);
  Finding finding = family == nullptr ? found(Confidence::likely,
                                              "A CUDA library found that it is running with parts of another release.")
                    : error->kind == ErrorKind::missing_library
                        ? found(Confidence::possible, "{} needs {}, and that release of {} is not on its search path.",
                                user, error->subject, family->title)
                        : found(Confidence::likely,
                                "{} needs {}, which the {} that was loaded does not have: it is of another release.",
                                user, abbreviate(error->subject, 60), family->title);
  finding.evidence.add("{}", said(*error));
  finding.fixes.add(
      "Take other CUDA installations out of LD_LIBRARY_PATH, which outranks the folders that a wheel or conda package "
      "names.");
  finding.fixes.add(
      "Install all the CUDA libraries from one release; `pip list | grep nvidia` shows wheels of two side by side.");
  return finding;
}

}  // namespace

Lead library_mismatch(const Crash& crash) {
  return first_of(crash, {crashed_in_mixed_set, refused_by_loader, crosses_installations});
}

}  // namespace cuda_why
