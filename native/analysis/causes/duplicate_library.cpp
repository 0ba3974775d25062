#include "analysis/causes/causes.hpp"
#include "analysis/library_sets.hpp"
#include "support/version.hpp"

namespace cuda_why {
namespace {

Lead crashed_in_one_copy(const Crash& crash) {
  const Library* library = crash.site != nullptr && !crash.was_sent() ? crash.site->library : nullptr;
  if (library == nullptr || (family_of_library(library->path) == nullptr && singleton_runtime(library->path).empty()))
    return std::nullopt;
  const auto copies = copies_of(crash.snapshot, *library);
  if (copies.size() < 2) return std::nullopt;
  const auto running = std::ranges::count_if(copies, [&](const Library* copy) {
    return std::ranges::any_of(crash.frames(), [&](const ViewFrame& frame) { return frame.library == copy; });
  });
  // Copies of a CUDA library live side by side until one is handed the other's objects.
  const bool is_registering = crash.api_name().starts_with("__cuda");
  const bool crosses_releases = std::ranges::any_of(crash.cuda_frames, [&](const ViewFrame& frame) {
    return frame.library != nullptr && family_of_library(frame.library->path) == crash.site->family &&
           Version(frame.library->version).differs_from(Version(before(library->version, ".")));
  });
  const bool has_sign = running > 1 || crosses_releases || is_registering || !crash.in_cuda();
  const bool has_bad_handle = std::ranges::any_of(
      crash.snapshot.handles, [](const Handle& handle) { return handle.state != HandleState::live; });
  if (!has_sign && (has_bad_handle || crash.is_text() || crash.api == nullptr)) return std::nullopt;

  Finding finding =
      found(has_sign ? Confidence::likely : Confidence::possible,
            "{} copies of {} are loaded, and one seems to have been given the other's state.", copies.size(),
            crash.in_cuda() ? library_stem(library->path) : std::string(singleton_runtime(library->path)));
  for (const Library* copy : copies) {
    finding.evidence.add("{}{}.", needer_phrase(crash.snapshot, *copy),
                         copy == library ? ": the fault is in this one" : "");
  }
  finding.fixes.add("Build or install everything against one copy, so that the others are not loaded.");
  if (crash.caller != nullptr && crash.caller->library != nullptr && crash.in_cuda()) {
    finding.fixes.add("Link {} with the one that it was built for, so that all its calls go there.",
                      file_name(crash.caller->library));
  }
  return finding;
}

Lead static_and_shared_runtime(const Crash& crash) {
  const auto runtime_frame = [&](bool shared) {
    return find_where(crash.cuda_frames, [&](const ViewFrame& frame) {
      return frame.is_cuda() && frame.family->id == "cudart" && frame.library != nullptr &&
             (library_stem(frame.library->path) == "libcudart") == shared;
    });
  };
  const ViewFrame* linked_in = runtime_frame(false);
  if (linked_in == nullptr || runtime_frame(true) == nullptr) return std::nullopt;
  Finding finding =
      found(Confidence::likely, "{} has a static CUDA runtime, and one call went through both that and the shared one.",
            file_name(linked_in->library));
  finding.evidence.add("The stack has runtime frames in {} and in {}.", file_name(linked_in->library),
                       runtime_frame(true)->library->path);
  finding.fixes.add(
      "Link everything with the shared runtime (nvcc -cudart shared), or hide the static one with "
      "-Wl,--exclude-libs,ALL.");
  return finding;
}

Lead reported(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::second_copy});
  if (error == nullptr) return std::nullopt;
  Finding finding =
      found(Confidence::likely,
            "A library found a second copy of itself, or of something that it registers, in the process.");
  finding.evidence.add("{}", said(*error));
  finding.fixes.add("Link every part of the program with one shared copy; `LD_DEBUG=files` shows who brings in each.");
  return finding;
}

// libstdc++'s locale state is unique to the process, so a private copy ends up freeing the shared one's statics.
Lead private_cxx_runtime(const Crash& crash) {
  const ViewFrame* frame = crash.frame_named("std::locale::*|std::ios_base::Init::*");
  if (frame == nullptr || (crash.site != nullptr && frame > crash.site) || frame->library == nullptr ||
      is_system_runtime(frame->library->path) || frame->library->is_program || crash.was_sent()) {
    return std::nullopt;
  }
  Finding finding =
      found(Confidence::likely, "{} has its own static copy of libstdc++, which clashes with the process's.",
            file_name(frame->library));
  finding.blame = frame;
  finding.evidence.add("{} belongs in libstdc++.so, but ran from {}.", frame->name, file_name(frame->library));
  finding.fixes.add("Link {} without -static-libstdc++, or hide that copy with -Wl,--exclude-libs,ALL.",
                    file_name(frame->library));
  return finding;
}

}  // namespace

Lead duplicate_library(const Crash& crash) {
  return first_of(crash, {reported, private_cxx_runtime, static_and_shared_runtime, crashed_in_one_copy});
}

}  // namespace cuda_why
