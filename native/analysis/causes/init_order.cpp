#include "analysis/causes/causes.hpp"
#include "knowledge/apis.hpp"

namespace cuda_why {

Lead init_order(const Crash& crash) {
  if (crash.phase != Phase::static_init) return std::nullopt;
  const KnownError* error =
      crash.error({ErrorKind::not_initialised, ErrorKind::no_kernel, ErrorKind::bad_handle, ErrorKind::other_cuda});
  // Registering kernels is what initialisers are meant to do.
  const bool calls_cuda = crash.api != nullptr && !crash.api->name.starts_with("__cudaRegister");
  if (!calls_cuda && error == nullptr) return std::nullopt;

  Finding finding = found(Confidence::likely, "{} called {} from a static initialiser, before what it needs was ready.",
                          capitalised(culprit(crash)), call_phrase(crash));
  finding.evidence.add(
      "The call came from an initialiser. Their order across files and libraries is not defined, and CUDA and its "
      "kernels are set up by others like it.");
  if (error != nullptr) finding.evidence.add("{}", said(*error));
  for (const Handle& handle : crash.snapshot.handles) {
    const HandleKind* kind = handle_kind(handle.kind);
    if (kind == nullptr) continue;
    if (handle.state == HandleState::null && !kind->null_is_valid)
      finding.evidence.add("The {} is still null: whatever creates it has not run yet.", kind->title);
    if (handle.state == HandleState::freed || handle.state == HandleState::not_a_pointer)
      finding.against.add("The {} would be bad at any time.", kind->title);
  }
  finding.fixes.add(
      "Make the object on first use (a static inside a function), or from main, instead of at namespace scope.");
  if (crash.caller != nullptr && crash.caller->library != nullptr && !crash.caller->library->is_program) {
    finding.fixes.add("Link {} with each CUDA library that it calls, so that the loader initialises those first.",
                      file_name(crash.caller->library));
  }
  return finding;
}

}  // namespace cuda_why
