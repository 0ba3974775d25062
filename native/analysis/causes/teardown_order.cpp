#include "analysis/blame.hpp"
#include "analysis/causes/causes.hpp"
#include "analysis/library_sets.hpp"
#include "analysis/near_misses.hpp"
#include "analysis/remedies.hpp"
#include "knowledge/apis.hpp"

namespace cuda_why {
namespace {

constexpr size_t kRegistrantsListed = 6;
constexpr size_t kFramesNearFault = 10;

// The position in the finalisation order of the first CUDA library on the stack that has already gone.
std::optional<size_t> finalised_provider(const Crash& crash) {
  const auto& finalisation = crash.snapshot.finalisation;
  if (!finalisation || !finalisation->current) return std::nullopt;
  for (const ViewFrame& frame : crash.cuda_frames) {
    for (size_t position = 0; position < *finalisation->current && frame.is_cuda(); ++position) {
      if (&crash.snapshot.libraries[finalisation->order[position]] == frame.library) return position;
    }
  }
  return std::nullopt;
}

// A bad handle would crash at any time; only a context's own objects are freed by the shutdown.
void weigh_handles(const Crash& crash, Finding& finding) {
  for (const Handle& handle : crash.snapshot.handles) {
    const HandleKind* kind = handle_kind(handle.kind);
    if (kind == nullptr || !handle.address) continue;
    if ((handle.state == HandleState::not_a_pointer && crash.faulted_near(*handle.address)) ||
        (handle.state == HandleState::freed && !kind->dies_with_context && kind->id != "context")) {
      finding.against.add("The {} given to {} is bad in a way that shutting down does not explain.", kind->title,
                          handle.api);
    }
  }
}

void add_general_fixes(const Crash& crash, Finding& finding) {
  const ViewFrame* blamed = default_blame(crash.stacks.front());
  finding.fixes.add(
      "Have {} release its CUDA objects before main returns, or never: the driver reclaims everything at exit.",
      blamed != nullptr && blamed->library != nullptr ? file_name(blamed->library) : "that code");
  if (blamed != nullptr && is_users_own(*blamed)) return;
  finding.fixes.add(
      "If that code is not yours, report it to its makers. Meanwhile flush your files and end with {}, which skips the "
      "destructors.",
      crash.snapshot.python || crash.frame_named("Py_*|_Py*") != nullptr ? "os._exit(0)" : "_exit(0)");
}

void note_how_exit_began(const Crash& crash, Finding& finding) {
  const ViewFrame* exit_frame = crash.frame_named("exit");
  if (exit_frame == nullptr || exit_frame == &crash.frames().back()) return;
  const ViewFrame& outer = *std::next(exit_frame);
  if (outer.role == Role::system) finding.evidence.add("main had returned: files that it had closed are complete.");
  if (outer.is_caller()) finding.evidence.add("{} called exit.", capitalised(who(&outer)));
}

Lead after_finalisation(const Crash& crash) {
  const auto gone_at = finalised_provider(crash);
  if (!gone_at || crash.phase != Phase::exit) return std::nullopt;
  const Finalisation& finalisation = *crash.snapshot.finalisation;
  const Library& provider = crash.snapshot.libraries[finalisation.order[*gone_at]];
  const Library& user = crash.snapshot.libraries[finalisation.order[*finalisation.current]];
  const Family& family = *family_of_library(provider.path);
  const std::string name = file_name(&user);
  const ViewFrame* blamed = default_blame(crash.stacks.front());
  const bool is_named = blamed != nullptr && blamed->role == Role::code;

  Finding finding = found(Confidence::certain, "{} called {} after {} had shut down.",
                          is_named ? capitalised(who(blamed)) : "A destructor in " + name, call_phrase(crash),
                          release_name(provider));
  finding.evidence.add("The loader finalised {} ({}) before {} ({}).", file_name(&provider), ordinal(*gone_at + 1),
                       name, ordinal(*finalisation.current + 1));
  const std::string needed = provider.soname.empty() ? file_name(&provider) : provider.soname;
  const bool lacks_dependency = user.needs && !has(*user.needs, needed);
  if (lacks_dependency && user.cuda && user.cuda->imports.contains(std::string(family.id))) {
    finding.evidence.add(
        "{} imports {} functions but does not depend on {}, so the loader does not keep that alive for it.", name,
        family.title, needed);
  } else if (lacks_dependency) {
    finding.evidence.add("{} does not depend on {}, so the loader does not keep that alive for it.", name, needed);
  }
  note_how_exit_began(crash, finding);
  weigh_handles(crash, finding);

  if (lacks_dependency || !user.needs) {
    finding.fixes = fixes_for_unlinked(user, library_stem(provider.path), &provider);
    finding.fixes.add("Or change no file, and load it ahead of {}: LD_PRELOAD={}", needed, shell_quote(user.path));
  } else {
    add_general_fixes(crash, finding);
  }
  return finding;
}

Lead recorded_after_shutdown(const Crash& crash) {
  const Life* life =
      crash.in_cuda() && crash.dead_handle() != nullptr ? crash.dead_handle() : crash.faulted_allocation();
  if (life == nullptr || !died_in_shutdown(crash.snapshot, *life)) return std::nullopt;
  Finding finding =
      found(Confidence::certain, "{}",
            misuse_sentence(crash.snapshot, *life, crash.api_name(), default_blame(crash.stacks.front())));
  if (life != crash.faulted_allocation()) finding.history = acts_of(crash.snapshot, *life);
  finding.evidence.add("The recorder saw exit begin, and then the CUDA runtime's own handler end the context.");
  add_general_fixes(crash, finding);
  return finding;
}

void list_registrants(const Crash& crash, Finding& finding) {
  std::vector<const Library*> registrants;
  for (const Library& library : crash.snapshot.libraries) {
    if (!library.cuda || !library.cuda->registers_kernels) continue;
    // One that was linked with another copy of the runtime registers there.
    const Library* runtime = runtime_of(crash.snapshot, library);
    const bool is_elsewhere = runtime != nullptr && crash.site->library != nullptr && runtime != crash.site->library &&
                              library_stem(crash.site->library->path) == "libcudart" && library.needs &&
                              has(*library.needs, runtime->soname);
    if (!is_elsewhere) registrants.push_back(&library);
  }
  std::stable_partition(registrants.begin(), registrants.end(),
                        [](const Library* library) { return !is_installed_code(library->path); });
  std::stable_partition(registrants.begin(), registrants.end(),
                        [](const Library* library) { return !jit_cache_folder(library->path).empty(); });
  for (const Library* library : std::span(registrants).first(std::min(registrants.size(), kRegistrantsListed))) {
    const Library* runtime = runtime_of(crash.snapshot, *library);
    finding.evidence.add("{} registers kernels (nvcc {}) with {}.", library->path,
                         library->cuda->nvcc.empty() ? "version not recorded" : library->cuda->nvcc,
                         runtime != nullptr ? release_name(*runtime) : "a static runtime of its own");
    if (!jit_cache_folder(library->path).empty()) finding.fixes.add("{}", how_to_rebuild(*library));
  }
  if (registrants.size() > kRegistrantsListed)
    finding.evidence.add("{} more do; `cuda-why libs` lists them.", registrants.size() - kRegistrantsListed);
}

// The culprit is off the stack here: the handler only walks what others registered.
Lead in_own_exit_handler(const Crash& crash) {
  const bool is_unregistering = crash.api != nullptr && crash.api->name == "__cudaUnregisterFatBinary";
  const ViewFrame* outer = crash.in_cuda() && &crash.cuda_frames.back() != &crash.frames().back()
                               ? std::next(&crash.cuda_frames.back())
                               : nullptr;
  if (crash.phase != Phase::exit || outer == nullptr ||
      (!is_unregistering && (crash.api != nullptr || outer->is_caller())))
    return std::nullopt;
  const std::string_view title =
      crash.cuda_frames.back().is_cuda() ? crash.cuda_frames.back().family->title : crash.site->family->title;
  Finding finding = found(Confidence::possible,
                          "The {}'s own exit handler failed while it released what libraries had registered with it. "
                          "The culprit is not on the stack.",
                          title);
  finding.evidence.add("{}", is_unregistering
                                 ? "The fault is in the removal of a library's kernels, during exit."
                                 : "Only exit called these frames; none of the program's code is between.");
  list_registrants(crash, finding);
  note_how_exit_began(crash, finding);
  if (crash.is_text())
    finding.fixes.add(
        "If an extension is built on the fly, clear its cache (PyTorch's is ~/.cache/torch_extensions, or "
        "/tmp/torch_extensions).");
  finding.fixes.add("Build every extension with the nvcc of the runtime that is loaded, {}.",
                    crash.site->library != nullptr ? release_name(*crash.site->library) : "and no other");
  finding.fixes.add("To get past it, flush your files and end with _exit(0), or os._exit(0) in Python.");
  if (!crash.is_text())
    finding.next_step = "Load the libraries above one at a time to find the one that matters, then: valgrind PROGRAM";
  return finding;
}

Lead refused_by_shutdown(const Crash& crash) {
  const bool is_ending = crash.phase != Phase::running && crash.phase != Phase::static_init;
  const KnownError* error = crash.error({ErrorKind::shutting_down});
  if (error == nullptr && is_ending) error = crash.error({ErrorKind::context_destroyed});
  if (error == nullptr) return std::nullopt;
  const bool is_observed = error->kind == ErrorKind::shutting_down && (is_ending || crash.exiting_thread() != nullptr);
  Finding finding =
      found(is_observed ? Confidence::certain : Confidence::likely,
            "{} used CUDA after it had shut down, and treated the error as fatal.", capitalised(culprit(crash)));
  finding.evidence.add("{}", said(*error));
  if (crash.phase == Phase::exit)
    finding.evidence.add("The call came from a destructor or handler that ran during exit.");
  note_how_exit_began(crash, finding);
  finding.fixes.add(
      "In destructors, ignore cudaErrorCudartUnloading and CUDA_ERROR_DEINITIALIZED; stop any thread that uses CUDA "
      "before exit.");
  add_general_fixes(crash, finding);
  return finding;
}

Lead while_another_thread_exits(const Crash& crash) {
  const StackView* exiting = crash.exiting_thread();
  if (exiting == nullptr || !(crash.in_cuda() || crash.in_callback())) return std::nullopt;
  Finding finding =
      crash.in_cuda() && crash.caller != nullptr
          ? found(Confidence::likely, "{} was still in {} while another thread was ending the process.",
                  capitalised(culprit(crash)), call_phrase(crash))
          : found(Confidence::likely, "CUDA was still doing queued work while another thread was ending the process.");
  finding.evidence.add(
      "Thread {} is {}.", exiting->thread->id ? std::to_string(*exiting->thread->id) : exiting->thread->name,
      exiting->phase == Phase::exit ? "in exit, which destroys the state of CUDA's libraries" : "shutting Python down");
  weigh_handles(crash, finding);
  if (const Milestone* exit = last_milestone(crash.snapshot, MilestoneKind::exit))
    finding.history.push_back(act_of(crash.snapshot, *exit));
  finding.fixes.add(
      "Stop and join the thread, and synchronise its streams, before main returns or exit is called. Detached and "
      "daemon threads are not waited for.");
  finding.fixes.add("Or flush your files and end with _exit(0), which destroys nothing.");
  return finding;
}

Lead called_while_ending(const Crash& crash) {
  // A thread's own end is harmless unless the process is ending too, which one thread's text cannot show.
  const bool is_ending = crash.phase == Phase::exit || crash.phase == Phase::python_exit ||
                         (crash.phase == Phase::thread_exit && crash.is_text());
  if (!is_ending || is_query_api(crash.api_name())) return std::nullopt;
  const auto near_fault = std::span(crash.frames()).first(std::min(crash.frames().size(), kFramesNearFault));
  const bool is_about_gpu = std::ranges::any_of(
      near_fault, [](const ViewFrame& frame) { return frame.role == Role::code && sounds_like_gpu(frame.name); });
  if (!crash.in_cuda() && !(is_about_gpu && crash.is_text())) return std::nullopt;
  Finding finding = found(crash.in_cuda() ? Confidence::likely : Confidence::possible,
                          "{} called {} while the process was shutting down, when CUDA may already have gone.",
                          capitalised(culprit(crash)), call_phrase(crash));
  finding.evidence.add(
      "{}",
      crash.phase == Phase::exit
          ? "The call came from a destructor or handler that ran during exit; CUDA's own handlers run among those."
      : crash.phase == Phase::python_exit ? "The call came while Python was destroying its objects, in no fixed order."
                                          : "The call came from a thread_local destructor.");
  note_how_exit_began(crash, finding);
  weigh_handles(crash, finding);
  if (crash.snapshot.finalisation && crash.snapshot.finalisation->current)
    finding.against.add("The loader had not yet finalised that CUDA library.");
  if (crash.site == crash.api && crash.fault_in(RegionKind::null_page))
    finding.against.add("The public function itself faulted near address 0, as it does on a null argument.");
  if (crash.is_text() && crash.frame_named("_dl_fini|__cxa_finalize") != nullptr && crash.caller != nullptr &&
      crash.caller->library != nullptr && crash.in_cuda()) {
    const Library* user = crash.caller->library;
    finding.fixes.add("If `readelf -d {}` does not list {}, link it with that library, or preload it: LD_PRELOAD={}",
                      shell_quote(user->path),
                      crash.site->library != nullptr ? library_stem(crash.site->library->path) : "libcudart",
                      shell_quote(user->path));
  }
  add_general_fixes(crash, finding);
  return finding;
}

}  // namespace

Lead teardown_order(const Crash& crash) {
  return first_of(crash, {after_finalisation, recorded_after_shutdown, refused_by_shutdown, while_another_thread_exits,
                          in_own_exit_handler, called_while_ending});
}

}  // namespace cuda_why
