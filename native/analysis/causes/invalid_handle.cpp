#include "analysis/causes/causes.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/signals.hpp"

namespace cuda_why {
namespace {

void add_fixes(const HandleKind& kind, Finding& finding) {
  finding.fixes.add("Check the status that {} returns: when it fails, the handle is left as it was.", kind.create);
  finding.fixes.add(
      "Initialise the variable, and pass the {} itself: not its address, and not a handle of another type.",
      kind.title);
}

Lead judge(const Crash& crash, const Handle& handle, const HandleKind& kind) {
  const bool is_cause = crash.faulted_near(*handle.address);
  std::string_view fault;
  Confidence confidence = Confidence::likely;
  if (handle.state == HandleState::not_a_pointer) {
    fault = "that is not a pointer to anything";
    if (is_cause) confidence = Confidence::certain;
  } else if (handle.state == HandleState::null && !kind.null_is_valid && crash.fault_in(RegionKind::null_page)) {
    fault = "that is null";
  } else if (handle.region == RegionKind::stack && (!kind.caller_may_allocate || is_release_api(handle.api))) {
    fault = "that points to a local variable";
  } else {
    return std::nullopt;
  }
  Finding finding = found(confidence, "{} passed {} {} {}.", capitalised(culprit(crash)), handle.api,
                          with_article(kind.title), fault);
  finding.evidence.add("The {} is {:#x}, from {}: {}.", kind.title, *handle.address, handle.source, handle.basis);
  if (is_cause) finding.evidence.add("The faulting instruction used that value as an address.");
  add_fixes(kind, finding);
  return finding;
}

Lead seen_invalid(const Crash& crash) {
  for (const Handle& handle : crash.snapshot.handles) {
    const HandleKind* kind = handle_kind(handle.kind);
    if (Lead finding =
            crash.in_cuda() && kind != nullptr && handle.address ? judge(crash, handle, *kind) : std::nullopt)
      return finding;
  }
  return std::nullopt;
}

Lead inferred_from_address(const Crash& crash) {
  const auto parameters = handle_parameters(crash.api_name());
  const auto address = crash.fault_address();
  const bool was_read =
      std::ranges::any_of(crash.snapshot.handles, [](const Handle& handle) { return handle.address.has_value(); });
  if (parameters.empty() || !address || was_read || crash.is_wild_jump()) return std::nullopt;
  const bool is_null = crash.fault_in(RegionKind::null_page);
  if (!is_null && !is_filler_pattern(*address)) return std::nullopt;
  const HandleKind& kind = *parameters.front().kind;
  Finding finding = found(!is_null || crash.site == crash.api ? Confidence::likely : Confidence::possible,
                          "{} seems to have passed {} {} that was never created.", capitalised(culprit(crash)),
                          call_phrase(crash), with_article(kind.title));
  if (is_null) finding.evidence.add("{}", fault_sentence(crash));
  if (!is_null) finding.evidence.add("The fault address {:#x} is a filler pattern, not a pointer.", *address);
  if (crash.site == crash.api)
    finding.evidence.add("The public function faulted itself, where it first looks at its arguments.");
  add_fixes(kind, finding);
  return finding;
}

Lead reported_invalid(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::bad_handle});
  if (error == nullptr) return std::nullopt;
  Finding finding = found(Confidence::possible, "CUDA refused a handle as invalid.");
  finding.evidence.add("{}", said(*error));
  finding.fixes.add(
      "Use each stream, event and kernel on the device and context that it was made for, and only while it exists.");
  return finding;
}

}  // namespace

Lead invalid_handle(const Crash& crash) {
  return first_of(crash, {seen_invalid, inferred_from_address, reported_invalid});
}

}  // namespace cuda_why
