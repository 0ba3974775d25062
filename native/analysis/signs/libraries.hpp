// Which libraries are loaded, and whether they go together.
#pragma once

#include "analysis/facts/packages.hpp"
#include "analysis/signs/ending.hpp"
#include "support/version.hpp"

namespace cuda_why {

inline bool is_running(const Scene& scene, const Library* library) {
  return std::ranges::find(scene.cuda_frames, library, &ViewFrame::library) != scene.cuda_frames.end();
}

inline std::string mismatch_sentence(const PartMismatch& mismatch) {
  return fmt::format("{} and {} are from different {}.", provenance(*mismatch.first), provenance(*mismatch.second),
                     mismatch.versions_differ ? "releases" : "installations");
}

inline std::string problem_sentence(const Snapshot& snapshot, const DriverProblem& problem) {
  const Library& driver = *problem.driver;
  switch (problem.kind) {
    case DriverProblem::stub:
      return fmt::format("{} is the toolkit's stub, which is for linking only: every call to it fails.", driver.path);
    case DriverProblem::mixed_parts:
      return fmt::format("{} and {} are from different drivers.", provenance(driver), provenance(*problem.other));
    case DriverProblem::compat_on_consumer_gpu:
      return fmt::format("{} is a forward-compatibility driver, which refuses to start on the {} (error 804).",
                         provenance(driver), snapshot.gpu);
    case DriverProblem::other_kernel_module:
    case DriverProblem::old_compat:
      return fmt::format("{} does not go with the kernel module, which is {}.", provenance(driver),
                         snapshot.kernel_driver);
    case DriverProblem::too_old: break;
  }
  return fmt::format("{} needs driver {} or later, and this is {}.", provenance(*problem.other),
                     oldest_driver_for(Version(problem.other->version).major_part()), driver.version);
}

// The suspect stands for all the copies of the runtime, if it is the first.
inline std::vector<const Library*> suspected_runtimes(const Scene& scene) {
  const bool is_first = scene.suspect != nullptr && library_stem(scene.suspect->path) == "libcudart" &&
                        scene.suspect == scene.inventory.first_copy("libcudart");
  return is_first ? copies_of(scene.snapshot, *scene.suspect) : std::vector<const Library*>{};
}

inline const Family* family_missed(const KnownError& error) {
  if (error.kind == ErrorKind::missing_library || error.kind == ErrorKind::missing_version)
    return family_of_library(error.subject);
  if (error.kind != ErrorKind::undefined_symbol || error.subject.starts_with("__cuda")) return nullptr;
  const Family* named = family_of_function(error.subject);
  return named != nullptr ? named : family_of_library(error.library);
}

inline const SeenError* missed_cuda_library(const Scene& scene) {
  return find_where(scene.errors, [](const KnownError& error) {
    return family_missed(error) != nullptr && !is_of_driver(family_missed(error));
  });
}

inline Answer library_parts_mismatch(const Scene& scene) {
  const auto mismatch = find_part_mismatch(scene);
  if (!mismatch && scene.snapshot.load_order_known && scene.in_cuda())
    return rules_out("Parts of cuBLAS, cuDNN or TensorRT from different releases.");
  if (!mismatch) return false;
  const bool crosses = is_running(scene, mismatch->first) && is_running(scene, mismatch->second);
  const Basis if_only_folders_differ = crosses ? inferred : assumed;
  Answer answer =
      yes(mismatch->versions_differ ? observed : if_only_folders_differ, "{}", mismatch_sentence(*mismatch));
  if (scene.suspect == nullptr)
    answer.sentences.add("The fault is {}.", crosses ? "in a call from one to the other" : "in one of them");
  answer.sentences.add("{}", load_sentence(*mismatch->second));
  return answer;
}

// cuDNN compares its parts' versions as it starts. cuBLAS does not, and some mixed pairs of it work.
inline Answer cudnn_parts_mismatch(const Scene& scene) {
  const auto mismatch = find_part_mismatch(scene);
  return mismatch && family_of_library(mismatch->first->path)->id == "cudnn" ? library_parts_mismatch(scene) : false;
}

// libcudnn only passes calls on. With parts that are all of one later release, it gives their version as its own and
// passes its own checks.
inline Answer cudnn_parts_are_of_one_later_release(const Scene& scene) {
  if (scene.suspect == nullptr || library_stem(scene.suspect->path) != "libcudnn") return false;
  const Version own(scene.suspect->version);
  const Library* first = nullptr;
  for (const Library* part : scene.inventory.product_parts()) {
    const Version version(part->version);
    if (!library_stem(part->path).starts_with("libcudnn_") || version.major_part() != own.major_part()) continue;
    if (first == nullptr) first = part;
    if (!own.is_older_than(version) || version.differs_from(Version(first->version))) return false;
  }
  return first != nullptr;
}

inline bool is_toolkit_product_of_known_origin(const ViewFrame& frame) {
  if (!frame.is_cuda() || frame.library == nullptr) return false;
  const bool origin_is_known = frame.library->installation && frame.library->path.starts_with('/');
  return origin_is_known &&
         is_one_of(frame.family->id, {"cublas", "cusolver", "cusparse", "cufft", "nvjitlink", "nvrtc"});
}

// Products of one toolkit are tested together, and text does not show whether these two are of one release.
inline Answer call_crosses_installations(const Scene& scene) {
  const auto crosses = [](const ViewFrame& callee, const ViewFrame& caller) {
    if (!is_toolkit_product_of_known_origin(callee) || !is_toolkit_product_of_known_origin(caller)) return false;
    return callee.family != caller.family && callee.library->installation->kind != caller.library->installation->kind;
  };
  const auto callee = std::ranges::adjacent_find(scene.cuda_frames, crosses);
  if (callee == scene.cuda_frames.end()) return false;
  const PartMismatch pair{.first = std::next(callee)->library, .second = callee->library, .versions_differ = false};
  return yes(inferred, "{}", mismatch_sentence(pair));
}

inline Answer loader_missed_cuda_library(const Scene& scene) {
  Answer answer = said_if(scene, missed_cuda_library(scene));
  if (answer.is_yes() && missed_cuda_library(scene)->kind == ErrorKind::missing_library) answer.basis = assumed;
  return answer;
}

inline Answer said_driver_error(const Scene& scene) {
  using enum ErrorKind;
  return said_if(
      scene, find_where(scene.errors, [](const KnownError& error) {
        return has(std::array{old_driver, stub_driver, split_driver}, error.kind) || is_of_driver(family_missed(error));
      }));
}

inline Answer driver_does_not_fit(const Scene& scene) {
  if (scene.suspect != nullptr && library_stem(scene.suspect->path) != "libcuda") return false;
  const auto problem = find_driver_problem(scene.snapshot);
  if (!problem || (scene.suspect != nullptr && scene.suspect != problem->driver)) return false;
  const bool may_be_kernels_own =
      problem->kind == DriverProblem::compat_on_consumer_gpu && scene.snapshot.kernel_driver.empty();
  Answer answer = yes(may_be_kernels_own ? inferred : observed, "{}", problem_sentence(scene.snapshot, *problem));
  answer.sentences.add("{}", load_sentence(*problem->driver));
  return answer;
}

// A bad driver leaves the function pointers that it should have filled in null.
inline Answer called_null_driver_function(const Scene& scene) {
  const Library* library = scene.caller_library();
  const bool called_null = scene.is_wild_jump() && scene.region() == RegionKind::null_page;
  if (!called_null || library == nullptr) return false;
  const bool imports_driver = library->cuda && library->cuda->imports.contains("driver");
  if (!imports_driver && !scene.is_text()) return false;  // Text does not show imports.
  return yes(inferred, "{} called a null function pointer, which is what a failed cuGetProcAddress leaves.",
             capitalised(who(scene.caller)));
}

// Without the kernel module's version, a compat libcuda may be right or wrong.
inline Answer in_unchecked_compat_driver(const Scene& scene) {
  const Library* library = scene.in_family("driver") ? scene.site->library : nullptr;
  if (library == nullptr || !is_compat_driver(*library) || !scene.snapshot.kernel_driver.empty()) return false;
  return yes(inferred, "The driver library is {}.", library->path);
}

inline Answer faulted_in_one_of_several_copies(const Scene& scene) {
  const Library* library = scene.site != nullptr && !scene.signal_was_sent() ? scene.site->library : nullptr;
  if (library == nullptr || (family_of_library(library->path) == nullptr && singleton_runtime(library->path).empty()))
    return false;
  const auto copies = copies_of(scene.snapshot, *library);
  if (copies.size() < 2) return false;
  Answer answer = true;
  for (const Library* copy : copies)
    answer.sentences.add("{}{}.", needer_phrase(scene.snapshot, *copy),
                         copy == library ? ": the fault is in this one" : "");
  return answer;
}

// Copies of a CUDA library live side by side until one is handed the other's objects.
inline Answer copies_may_have_shared_state(const Scene& scene) {
  const Library* library = scene.site != nullptr ? scene.site->library : nullptr;
  if (library == nullptr) return false;
  const bool crosses = std::ranges::any_of(scene.cuda_frames, [&](const ViewFrame& frame) {
    const Library* other = frame.library;
    if (other == nullptr || other == library || family_of_library(other->path) != scene.site->family) return false;
    const bool is_other_major = Version(other->version).differs_from(Version(before(library->version, ".")));
    return library_stem(other->path) == library_stem(library->path) || is_other_major;
  });
  if (crosses || scene.call.starts_with("__cuda") || !scene.in_cuda()) return true;
  const bool has_bad_handle =
      scene.handle_where([](const Handle& handle) { return handle.state != HandleState::live; }) != nullptr;
  return yes_if(!has_bad_handle && !scene.is_text() && scene.api != nullptr, assumed);
}

inline Answer call_went_through_two_runtimes(const Scene& scene) {
  const Library* with_static = nullptr;
  const Library* shared = nullptr;
  for (const ViewFrame& frame : scene.cuda_frames) {
    if (!frame.is_cuda() || frame.family->id != "cudart" || frame.library == nullptr) continue;
    const Library*& first = library_stem(frame.library->path) == "libcudart" ? shared : with_static;
    if (first == nullptr) first = frame.library;
  }
  if (with_static == nullptr || shared == nullptr) return false;
  return yes(observed, "The stack has runtime frames in {} and in {}.", file_name(with_static), shared->path);
}

// libstdc++'s locale state is unique to the process, so a private copy ends up freeing the shared one's statics.
inline const ViewFrame* private_locale_frame(const Scene& scene) {
  const ViewFrame* frame = scene.frame_named("std::locale::*|std::ios_base::Init::*");
  if (frame == nullptr || frame->library == nullptr) return nullptr;
  const bool is_private = !is_system_runtime(frame->library->path) && !frame->library->is_program;
  return is_private && (scene.site == nullptr || frame <= scene.site) ? frame : nullptr;
}

inline Answer ran_private_cxx_runtime(const Scene& scene) {
  const ViewFrame* frame = private_locale_frame(scene);
  return frame != nullptr
             ? yes(inferred, "{} belongs in libstdc++.so, but ran from {}.", frame->name, file_name(frame->library))
             : false;
}

inline Answer has_several_runtimes(const Scene& scene) {
  std::vector<std::string> names;
  for (const Library* copy : suspected_runtimes(scene)) names.push_back(provenance(*copy));
  return yes_if(names.size() > 1, observed,
                fmt::format("{} shared CUDA runtimes are loaded: {}.", names.size(), join(names, ", ")));
}

// Healthy environments have these, since some wheels carry a renamed copy of their own.
inline Answer extra_runtimes_are_bundled_copies(const Scene& scene) {
  const auto is_plain = [](const Library* copy) { return file_name(copy).starts_with("libcudart.so"); };
  const std::vector<const Library*> copies = suspected_runtimes(scene);
  const auto is_harmless_in_process = [&](const Library* copy) {
    const bool is_in_wheel = contains(copy->path, ".libs/");  // Where auditwheel puts what it bundles.
    return (is_plain(copy) || is_in_wheel) && runtime_abi(copy->version) == runtime_abi(copies[0]->version);
  };
  const bool is_harmless = is_environment(scene.snapshot) || std::ranges::all_of(copies, is_harmless_in_process);
  return is_harmless && std::ranges::count_if(copies, is_plain) < 2;
}

// Symbol versions bind each library to the release that it was linked with. Wheels bundle renamed copies of one.
inline Answer call_may_reach_wrong_runtime(const Scene& scene) {
  const auto copies = suspected_runtimes(scene);
  const bool differ = std::ranges::any_of(copies, [&](const Library* copy) {
    return Version(runtime_abi(copy->version)).differs_from(Version(runtime_abi(scene.suspect->version)));
  });
  if (!differ) return false;
  const Library* loose = find_where(scene.snapshot.libraries, [](const Library& library) {
    return library.cuda && library.cuda->has_unversioned_imports;
  });
  return loose != nullptr ? yes(inferred,
                                "{} imports the runtime's functions with no symbol version, so its calls go to "
                                "whichever comes first.",
                                file_name(loose))
                          : false;
}

// A program is finalised before all its libraries, so it needs no such dependency.
inline Answer calls_unlinked_library(const Scene& scene) {
  const Library& library = *scene.suspect;
  const bool bindings_are_known = library.bindings && !library.bindings->is_partial;
  if (!bindings_are_known || library.is_program || family_of_library(library.path) != nullptr) return false;
  Answer answer = false;
  for (const auto& [id, symbol] : library.bindings->unlinked) {
    if (family_with_id(id) == nullptr) continue;
    answer.truth = Truth::yes;
    answer.sentences.add("Neither {} nor any library that it needs lists {} as a dependency.", library.path,
                         library_of_function(*family_with_id(id), symbol));
  }
  return answer;
}

inline const Library* provider_sought(const Scene& scene) {
  if (scene.unmet != nullptr) return expected_provider(scene, *scene.suspect, *scene.unmet);
  return family_of_library(*scene.missing) != nullptr ? scene.inventory.first_copy(library_stem(*scene.missing))
                                                      : nullptr;
}

// Yes for a library that the loader will not find, and for a symbol that its expected library lacks.
inline Answer need_is_unmet(const Scene& scene) {
  const Library* provider = provider_sought(scene);
  if (provider == nullptr) return yes_if(scene.missing != nullptr, observed);
  if (scene.missing != nullptr) return yes(observed, "What is loaded is another release, {}.", provenance(*provider));
  return yes(observed, "{}", load_sentence(*provider));
}

inline Answer need_is_of_driver(const Scene& scene) {
  return scene.unmet != nullptr && provider_sought(scene) != nullptr &&
         is_of_driver(family_of_library(provider_sought(scene)->path));
}

inline Answer need_is_of_cuda_library(const Scene& scene) {
  const Library* provider = provider_sought(scene);
  if (scene.missing != nullptr) return provider == nullptr && family_of_library(*scene.missing) != nullptr;
  return provider != nullptr && family_of_library(provider->path) != nullptr;
}

inline Answer need_is_of_cuda_pytorch(const Scene& scene) {
  if (scene.missing == nullptr || !needs_cuda_of_cpu_pytorch(scene, *scene.missing)) return false;
  return yes(observed, "{} needs {}, which the PyTorch in {} does not have.", file_name(scene.suspect), *scene.missing,
             folder_of(*scene.inventory.first_copy("libtorch_python")));
}

inline std::string names_of_libraries(const Scene& scene, const std::vector<LibraryIndex>& indexes) {
  std::vector<std::string> names;
  names.reserve(indexes.size());
  for (const LibraryIndex index : indexes) names.push_back(file_name(&scene.snapshot.libraries[index]));
  return some_of(names, 4);
}

// The user's code may yet load them by their paths, which no file shows.
inline Answer needs_library_off_path(const Scene& scene) {
  const Library& user = *scene.suspect;
  if (!user.bindings || user.bindings->off_path.empty()) return false;
  return yes(inferred, "{} needs {}. {} is not on its search path, and {} does not look there.", file_name(&user),
             names_of_libraries(scene, user.bindings->off_path),
             folder_of(scene.snapshot.libraries[user.bindings->off_path.front()]), owner_name(user));
}

inline Answer needs_other_package_to_load_cuda(const Scene& scene) {
  if (scene.suspect == nullptr || !scene.suspect->bindings || scene.suspect->bindings->borrowed.empty()) return false;
  return yes(inferred,
             "{} does not look in NVIDIA's wheels. It gets its CUDA libraries only if the package that loads them, "
             "such as torch, is imported first.",
             owner_name(*scene.suspect));
}

// Those on the stack, and the program.
inline std::string missing_files_phrase(const Scene& scene) {
  std::vector<std::string> names;
  for (const ViewFrame& frame : scene.frames()) {
    if (frame.lacks_file()) add_once(names, file_name(frame.library));
  }
  for (const Library& library : scene.snapshot.libraries) {
    if (library.is_program && ViewFrame{.library = &library}.lacks_file()) add_once(names, file_name(&library));
  }
  return fmt::format("{} that the process ran {} missing here: {}", names.size() == 1 ? "a file" : "files",
                     names.size() == 1 ? "is" : "are", some_of(names, 4));
}

inline Answer other_build_of_need_is_loaded(const Scene& scene) { return provider_sought(scene) != nullptr; }

}  // namespace cuda_why
