#include <array>
#include <bit>

#include "analysis/causes/causes.hpp"
#include "analysis/library_sets.hpp"
#include "analysis/remedies.hpp"
#include "knowledge/signals.hpp"
#include "support/names.hpp"
#include "support/path.hpp"

namespace cuda_why {
namespace {

constexpr size_t kFramesFromFault = 12;

std::span<const ViewFrame> near_fault(const Crash& crash) {
  return std::span(crash.frames()).first(std::min(crash.frames().size(), kFramesFromFault));
}

// The runtime meets nvcc's output when kernels are registered, launched and removed.
Lead built_for_other_runtime(const Crash& crash) {
  const bool meets_nvcc_output = crash.in_cuda() && crash.site->family->id == "cudart" &&
                                 (crash.api == nullptr || matches(crash.api_name(), "__cuda*|cudaLaunch*|cudaFunc*"));
  for (const Library& library : crash.snapshot.libraries) {
    const std::string disagreement = runtime_disagreement(crash.snapshot, library);
    if (disagreement.empty() || !(meets_nvcc_output || crash.error({ErrorKind::no_kernel}) != nullptr)) continue;
    Finding finding = found(Confidence::likely, "{} was built for another CUDA runtime than the one that it runs with.",
                            file_name(&library));
    finding.evidence.add("{}", disagreement);
    finding.evidence.add("The failure is where the runtime handles the kernels that libraries register.");
    finding.fixes = fixes_for_runtime(crash.snapshot, library);
    return finding;
  }
  return std::nullopt;
}

// Read in the other layout, a string's length or its first characters are taken for its pointer.
bool is_part_of_string(Address value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  return (value != 0 && value < kNullPageEnd) ||
         std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~'; });
}

// Libraries of both ABIs share most Python processes in peace. It matters only where a string or list crosses over.
Lead built_for_other_abi(const Crash& crash) {
  if (crash.in_cuda() || crash.caller == nullptr || crash.caller->library == nullptr ||
      !crash.caller->library->cxx_abi || crash.was_sent())
    return std::nullopt;
  const Library& inner = *crash.caller->library;
  const ViewFrame* neighbour = find_where(near_fault(crash), [&](const ViewFrame& frame) {
    return &frame > crash.caller && frame.library != &inner && frame.role != Role::system;
  });
  if (neighbour == nullptr || neighbour->role != Role::code || neighbour->library == nullptr) return std::nullopt;
  const Library& outer = *neighbour->library;
  const bool in_string_code = std::any_of(crash.frames().data(), crash.caller, [](const ViewFrame& frame) {
    return matches(frame.name, "std::string::*|std::basic_string::*|std::list::*|std::__throw_length_error");
  });
  const auto pointer = crash.snapshot.instruction ? crash.snapshot.instruction->base_value : std::nullopt;
  const bool has_sign = in_string_code || (pointer && is_part_of_string(*pointer));
  const bool is_ordinary = crash.fault_in(RegionKind::null_page) || !crash.is_bad_access();
  if (!outer.cxx_abi || outer.cxx_abi == inner.cxx_abi || (!has_sign && is_ordinary)) return std::nullopt;

  Finding finding = abi_clash(has_sign ? Confidence::likely : Confidence::possible, inner, outer);
  finding.evidence.add("The failure is {}just after a call from one to the other.",
                       in_string_code ? "in string code, " : "");
  if (has_sign && !in_string_code)
    finding.evidence.add("The pointer that it used, {:#x}, looks like a string's length or text.", *pointer);
  return finding;
}

Lead reported(const Crash& crash) {
  const KnownError* error = find_where(crash.errors, [](const KnownError& candidate) {
    return candidate.kind == ErrorKind::no_kernel || candidate.kind == ErrorKind::built_for_other ||
           (candidate.kind == ErrorKind::undefined_symbol &&
            starts_with_any(candidate.subject, {"_Z", "__cuda", "Py", "_Py"})) ||
           (candidate.kind == ErrorKind::missing_version &&
            starts_with_any(candidate.subject, {"GLIBC", "CXXABI", "GCC_", "GOMP_"}));
  });
  if (error == nullptr || (error->kind == ErrorKind::no_kernel && crash.phase == Phase::static_init))
    return std::nullopt;
  const std::string user = error->library.empty() ? "a module" : base_name(error->library);
  Finding finding =
      error->kind == ErrorKind::no_kernel
          ? found(Confidence::likely, "A kernel was not compiled for this GPU, or not for this CUDA runtime.")
          : found(Confidence::likely,
                  "{} was built against another compiler, C++ ABI or framework version than it runs with.",
                  capitalised(user));
  finding.evidence.add("{}", said(*error));
  if (error->subject.starts_with("_Z"))
    finding.evidence.add("That symbol is {}.", short_name(demangle(error->subject)));
  if (error->kind == ErrorKind::no_kernel) {
    finding.fixes.add(
        "Rebuild for this GPU's architecture (nvcc -arch, or TORCH_CUDA_ARCH_LIST), with the toolkit that the "
        "framework was built with.");
  } else {
    finding.fixes.add(
        "Rebuild {} in this environment, against the installed framework and with its _GLIBCXX_USE_CXX11_ABI, or "
        "install a build made for it.",
        user);
  }
  return finding;
}

// Text cannot show how libraries were built, but it can show C++ objects crossing between two that were built apart.
Lead at_boundary_in_text(const Crash& crash) {
  if (!crash.is_text() || crash.in_cuda() || crash.caller == nullptr || crash.caller->library == nullptr)
    return std::nullopt;
  if (!crash.is_bad_access() && crash.error({ErrorKind::invalid_free, ErrorKind::host_memory}) == nullptr)
    return std::nullopt;
  const Library* host = crash.caller->library;
  const auto package = [](const Library& library) {
    return std::string(before(after(library.path, "-packages/"), "/"));
  };
  const ViewFrame* foreign = find_where(near_fault(crash), [&](const ViewFrame& frame) {
    if (frame.library == nullptr || frame.library == host || is_system_runtime(frame.library->path)) return false;
    const bool is_borrowed_template = &frame < crash.caller && frame.name.starts_with("std::");
    const bool is_framework = &frame > crash.caller && frame.role == Role::code &&
                              is_framework_library(frame.library->path) && !is_framework_library(host->path) &&
                              !package(*host).empty() && package(*host) != package(*frame.library);
    return is_borrowed_template || is_framework;
  });
  if (foreign == nullptr) return std::nullopt;
  Finding finding =
      found(Confidence::possible, "{} and {} may have been built with compilers or C++ ABIs that disagree.",
            file_name(host), file_name(foreign->library));
  finding.evidence.add(
      "{}", foreign < crash.caller
                ? "One library's call to a C++ library template ran the other's copy of it, and failed there."
                : "A separately built extension failed as soon as the framework called into it.");
  finding.fixes.add("Build both with the same compiler and the same _GLIBCXX_USE_CXX11_ABI.");
  finding.next_step = fmt::format("Compare their compilers: readelf -p .comment {} {}", shell_quote(host->path),
                                  shell_quote(foreign->library->path));
  return finding;
}

// An extension that dies as it is loaded has done nothing yet but meet the framework's and the runtime's structures.
Lead while_loading_in_text(const Crash& crash) {
  if (!crash.is_text() || crash.site == nullptr) return std::nullopt;
  const bool registers_kernels = crash.in_cuda() && crash.site->family->id == "cudart" &&
                                 (crash.frame_named("__cudaRegister*|__sti____cudaRegisterAll*") != nullptr ||
                                  (crash.phase == Phase::static_init && crash.api == nullptr));
  const bool is_loading = crash.phase == Phase::static_init || crash.frame_named("PyInit_*|pybind11_init*") != nullptr;
  const ViewFrame* shared = find_where(near_fault(crash), [](const ViewFrame& frame) {
    return matches(frame.name,
                   "std::string::*|std::basic_string::*|pybind11::detail::*|c10::Dispatcher::*|c10::RegisterOperators*|"
                   "torch::Library::*|tensorflow::*OpDef*");
  });
  if (!registers_kernels &&
      (crash.in_cuda() || !is_loading || shared == nullptr || !(crash.is_bad_access() || crash.is_abort())))
    return std::nullopt;
  Finding finding =
      found(Confidence::possible, "A library failed while it was being loaded, and may have been built for another {}.",
            registers_kernels ? "CUDA runtime" : "compiler, C++ ABI or framework version");
  finding.evidence.add("The failure is where it {}.",
                       registers_kernels ? "registers its kernels with the runtime"
                                         : "first shares C++ objects with its host, in " + shared->name);
  finding.fixes.add(
      "Rebuild it in this environment, with the toolkit, compiler and _GLIBCXX_USE_CXX11_ABI of the framework that "
      "loads it.");
  return finding;
}

}  // namespace

Lead toolchain_mismatch(const Crash& crash) {
  return first_of(crash,
                  {built_for_other_runtime, reported, built_for_other_abi, at_boundary_in_text, while_loading_in_text});
}

}  // namespace cuda_why
