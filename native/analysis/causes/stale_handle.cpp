#include <csignal>

#include "analysis/blame.hpp"
#include "analysis/causes/causes.hpp"
#include "analysis/near_misses.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/signals.hpp"

namespace cuda_why {
namespace {

// glibc masks a freed block's link with its own address shifted by 12 bits; alone on its list, that is the link.
bool looks_like_masked_link(Address address) {
  return address >> 28 == 0x55 || address >> 28 == 0x56 || address >> 28 == 0x7f;
}

std::string object_phrase(const HandleKind* kind, bool is_argument) {
  if (kind == nullptr) return "an object";
  return (is_argument ? "" : "an object that holds ") + with_article(kind->title);
}

void add_fixes(const Crash& crash, const HandleKind* kind, Finding& finding) {
  if (kind == nullptr) {
    finding.fixes.add(
        "Destroy each object once, after its last use and before whatever it was made from: streams and events before "
        "their "
        "context, TensorRT's execution context before its engine, and the engine before its runtime.");
  } else if (!crash.snapshot.handles.empty() && crash.snapshot.handles.front().state == HandleState::live &&
             crash.snapshot.handles.front().kind != kind->id) {
    finding.fixes.add("Call {} while the context that the object was made in still exists.", crash.api_name());
  } else if (is_release_api(crash.api_name())) {
    finding.fixes.add(
        "Give the {} one owner, so that {} runs once: look for a copied wrapper object, and set the handle to null "
        "after destroying it.",
        kind->title, kind->destroy);
  } else {
    finding.fixes.add("Keep the {} alive until {} is done with it: move its {} after the last use.", kind->title,
                      culprit(crash), kind->destroy);
  }
  if (kind != nullptr && kind->dies_with_context)
    finding.fixes.add(
        "If cudaDeviceReset or cuCtxDestroy ran earlier, that destroyed it: release it before, and make a new one "
        "after.");
}

Lead recorded_destroyed(const Crash& crash) {
  const Life* life = crash.dead_handle();
  if (life == nullptr || !crash.in_cuda() || died_in_shutdown(crash.snapshot, *life)) return std::nullopt;
  const Snapshot& snapshot = crash.snapshot;
  Finding finding = found(Confidence::certain, "{}",
                          misuse_sentence(snapshot, *life, crash.api_name(), default_blame(crash.stacks.front())));
  finding.history = acts_of(snapshot, *life);
  finding.evidence.add("{}",
                       life->died_with_context
                           ? "The recorder saw its context end, and nothing of its kind made at that address since."
                           : "The recorder saw it destroyed, and nothing of its kind made at that address since.");
  if (const KnownError* double_free = crash.error({ErrorKind::double_free}))
    finding.evidence.add("{}", said(*double_free));
  const Life* earlier = find_where(snapshot.recording->lives, [&](const Life& other) {
    return other.kind == life->kind && other.address == life->address && other.destroyed &&
           other.created.time < life->created.time;
  });
  // Either call may have been meant for an earlier holder of the address. One made at the same place is a loop's.
  if (earlier != nullptr && acts_of(snapshot, *earlier).front().phrase() != finding.history.front().phrase()) {
    finding.evidence.add(
        "The address was reused: before, it held one that was {}. A stale copy of that one would destroy this one.",
        life_phrase(snapshot, *earlier));
  }
  finding.fixes.add("{}", misuse_fix(snapshot, *life, crash.api_name()));
  return finding;
}

// Freed device memory is left to device-pointer-on-host: the host could not have used it while it lived either.
Lead recorded_freed_memory(const Crash& crash) {
  const Life* memory = crash.faulted_allocation();
  if (memory == nullptr || !memory->destroyed || memory->kind == "device-memory" ||
      crash.doubtful_handle() != nullptr || died_in_shutdown(crash.snapshot, *memory))
    return std::nullopt;
  // Something else may have been mapped there since, unless the driver has kept the addresses.
  Finding finding =
      found(crash.fault_in(RegionKind::device_reservation) ? Confidence::certain : Confidence::likely, "{}",
            misuse_sentence(crash.snapshot, *memory, crash.api_name(), default_blame(crash.stacks.front())));
  finding.evidence.add("{}", fault_sentence(crash));
  finding.fixes.add("{}", misuse_fix(crash.snapshot, *memory, crash.api_name()));
  return finding;
}

Lead seen_freed(const Crash& crash) {
  const Handle* handle = find_where(crash.snapshot.handles, [&](const Handle& candidate) {
    const bool was_given_back =
        candidate.region == RegionKind::released_block && candidate.address && crash.faulted_near(*candidate.address);
    return candidate.address && handle_kind(candidate.kind) != nullptr &&
           (candidate.state == HandleState::freed || was_given_back);
  });
  if (handle == nullptr || !crash.in_cuda()) return std::nullopt;
  const HandleKind& kind = *handle_kind(handle->kind);
  const KnownError* double_free = crash.error({ErrorKind::double_free});
  const bool follows_link = crash.faulted_near(*handle->address >> 12);
  // A destroying call may have freed it itself before it failed, and at exit CUDA frees what its context owns.
  const bool is_proven = handle->state == HandleState::freed &&
                         (!is_release_api(handle->api) || double_free != nullptr || follows_link) &&
                         !(crash.phase == Phase::exit && kind.dies_with_context);
  Finding finding =
      found(is_proven ? Confidence::certain : Confidence::likely, "{} passed {} {} that had already been destroyed.",
            capitalised(culprit(crash)), call_phrase(crash), object_phrase(&kind, handle->api == crash.api_name()));
  finding.evidence.add("The {} is {:#x}, from {}.", kind.title, *handle->address, handle->source);
  finding.evidence.add("It is {}: {}.", handle->state == HandleState::freed ? "freed" : "gone", handle->basis);
  if (double_free != nullptr) finding.evidence.add("{}", said(*double_free));
  if (follows_link) finding.evidence.add("The fault address is the list link that free() wrote over the start of it.");
  add_fixes(crash, &kind, finding);
  return finding;
}

Lead reported_destroyed(const Crash& crash) {
  const KnownError* error =
      crash.error({ErrorKind::context_destroyed, ErrorKind::already_destroyed, ErrorKind::parent_destroyed});
  if (error == nullptr) return std::nullopt;
  Finding finding =
      error->kind == ErrorKind::parent_destroyed
          ? found(Confidence::likely, "An object was destroyed while others that were made from it were still alive.")
          : found(Confidence::likely, "{} used a handle after it, or its context, had been destroyed.",
                  capitalised(culprit(crash)));
  finding.evidence.add("{}", said(*error));
  add_fixes(crash, nullptr, finding);
  return finding;
}

// With no proof from the heap, the call and the manner of the fault are all there is.
Lead inferred_from_call(const Crash& crash) {
  const std::string api = crash.api_name();
  const auto parameters = handle_parameters(api);
  const KnownError* double_free = crash.error({ErrorKind::double_free, ErrorKind::invalid_free});
  const bool is_tensorrt_teardown = crash.in_cuda() && crash.caller != nullptr &&
                                    contains_any(lower(crash.caller->name), {"~", "destroy", "delete", "release"}) &&
                                    std::ranges::any_of(crash.cuda_frames, [](const ViewFrame& f) {
                                      return f.family != nullptr && f.family->id == "tensorrt";
                                    });
  const bool destroys_twice = contains(api, "Destroy") && double_free != nullptr;
  if ((parameters.empty() && !is_tensorrt_teardown && !destroys_twice) ||
      (!crash.is_bad_access() && !crash.died_of(SIGFPE) && double_free == nullptr))
    return std::nullopt;
  const auto& handles = crash.snapshot.handles;
  const auto is_ruled_out = [](const Handle& handle) {
    return handle.state == HandleState::null || handle.state == HandleState::not_a_pointer ||
           handle.region == RegionKind::stack;
  };
  if (!handles.empty() && std::ranges::all_of(handles, is_ruled_out)) return std::nullopt;

  const auto address = crash.fault_address();
  const bool follows_link = address && looks_like_masked_link(*address);
  const Handle* reused = crash.doubtful_handle();
  const HandleKind* kind = reused != nullptr    ? handle_kind(reused->kind)
                           : parameters.empty() ? nullptr
                                                : parameters.front().kind;
  const bool is_about_handle = is_release_api(api) || matches(api, "cu*Stream*|cu*Event*|cuCtx*");
  // A library handle that is itself alive fails to destroy its events if their context has gone.
  const bool fails_on_parts = is_release_api(api) && crash.site->family->id == "driver" &&
                              is_one_of(crash.api->family->id, {"cublas", "cudnn"});
  const bool has_sign =
      follows_link || fails_on_parts ||
      (double_free != nullptr && double_free->kind == ErrorKind::double_free && is_release_api(api)) ||
      reused != nullptr ||
      (crash.is_text() && is_about_handle && crash.is_bad_access() && !crash.fault_in(RegionKind::null_page));
  const bool looks_invalid =
      reused == nullptr && address &&
      ((crash.site == crash.api && crash.fault_in(RegionKind::null_page)) || is_filler_pattern(*address));
  if (looks_invalid ||
      (!has_sign && (crash.died_of(SIGFPE) || (!is_about_handle && !is_tensorrt_teardown && !crash.is_text()))))
    return std::nullopt;

  Finding finding = found(has_sign ? Confidence::likely : Confidence::possible,
                          "{} seems to have passed {} {} that had already been destroyed.", capitalised(culprit(crash)),
                          call_phrase(crash), object_phrase(kind, reused == nullptr || reused->api == api));
  if (double_free != nullptr) finding.evidence.add("{}", said(*double_free));
  finding.evidence.add("The failure is inside {}, which follows the pointers in the handle that it is given.",
                       call_phrase(crash));
  if (follows_link)
    finding.evidence.add(
        "The fault address {:#x} is a heap address shifted by 12 bits: what free() writes over a block.", *address);
  if (reused != nullptr && reused->address)
    finding.evidence.add("The handle is {:#x}: {}.", *reused->address, reused->basis);
  // Memory that was freed and handed out again looks alive, so that is not proof of health.
  const bool all_live = !handles.empty() && std::ranges::all_of(handles, [&](const Handle& h) {
    return h.state == HandleState::live || is_ruled_out(h);
  });
  if (all_live && !has_sign) return std::nullopt;
  if (all_live && fails_on_parts)
    finding.summary = fmt::format("{} seems to have called {} after the handle's context had been destroyed.",
                                  capitalised(culprit(crash)), api);
  if (all_live && !follows_link && !fails_on_parts) finding.against.add("The handle's memory is allocated.");
  add_fixes(crash, kind, finding);
  return finding;
}

}  // namespace

Lead stale_handle(const Crash& crash) {
  Lead finding =
      first_of(crash, {recorded_destroyed, recorded_freed_memory, seen_freed, reported_destroyed, inferred_from_call});
  if (finding && !crash.snapshot.recording) finding->next_step = "See who destroyed it: cuda-why run -- PROGRAM";
  return finding;
}

}  // namespace cuda_why
