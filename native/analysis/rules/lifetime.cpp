// CUDA used at the wrong time: during start-up or exit, after a fork, or after dlclose.
#include "analysis/signs/lifetime.hpp"
#include "analysis/facts/blame.hpp"
#include "analysis/rules/rule.hpp"
#include "analysis/signs/handles.hpp"
#include "analysis/signs/job.hpp"
#include "analysis/signs/kernels.hpp"
#include "analysis/signs/libraries.hpp"
#include "analysis/signs/memory.hpp"
#include "analysis/signs/python_exit.hpp"
#include "support/names.hpp"
#include "support/path.hpp"

namespace cuda_why {
namespace {

using enum Cause;
using E = ErrorKind;

void release_before_exit(const Scene& scene, Advice& advice) {
  const ViewFrame* blamed = advice.blame;
  advice.fixes.change_code(
      "Have {} release its CUDA objects before main returns, or never: the driver reclaims everything at exit.",
      blamed != nullptr && blamed->library != nullptr ? file_name(blamed->library) : "that code");
  if (blamed != nullptr && is_users_own(*blamed)) return;
  advice.fixes.change_code(
      "If that code is not yours, report it to its makers. Meanwhile flush your files and end with {}, which skips the "
      "destructors.",
      scene.snapshot.python || scene.frame_named("Py_*|_Py*") != nullptr ? "os._exit(0)" : "_exit(0)");
}

// Whoever installed a package cannot link it again. The order of loading, and its release, are theirs to choose.
Remedies how_to_outlive(const Library& user, std::string_view stem, const Library* provider) {
  if (!is_installed_code(user.path)) return how_to_link(user, stem, provider);
  Remedies fixes;
  fixes.investigate(
      "The bug is in {}, which should depend on {}. Try its newest release, and otherwise tell its makers.",
      owner_name(user), stem);
  if (provider != nullptr) fixes.add(remedy::kAddNeeded, link_name(*provider), user.path);
  return fixes;
}

void link_with_provider(const Scene& scene, Advice& advice) {
  const Library& provider = *finalised_provider(scene);
  const Library& user = *being_finalised(scene);
  const bool is_named = advice.blame != nullptr && advice.blame->role == Role::code;
  advice.summary = fmt::format("{} called {} after {} had shut down.",
                               is_named ? capitalised(who(advice.blame)) : "A destructor in " + file_name(&user),
                               call_phrase(scene), release_name(provider));
  if (user.needs && has(*user.needs, link_name(provider))) return release_before_exit(scene, advice);
  advice.fixes = how_to_outlive(user, library_stem(provider.path), &provider);
  advice.fixes.add(remedy::kPreloadAheadOf, link_name(provider), user.path, provider.path);
}

void check_link_then_release(const Scene& scene, Advice& advice) {
  const bool library_called_cuda = scene.in_cuda() && scene.caller_library() != nullptr;
  if (scene.is_text() && library_called_cuda && scene.frame_named("_dl_fini|__cxa_finalize") != nullptr) {
    const std::string& path = scene.caller_library()->path;
    advice.fixes.add(remedy::kLinkOrPreload, path,
                     scene.site->library != nullptr ? library_stem(scene.site->library->path) : "libcudart");
  }
  release_before_exit(scene, advice);
}

void explain_shutdown(const Scene& scene, Advice& advice) {
  const Life& life = *recorded_destroyed_object(scene);
  advice.summary = misuse_sentence(scene.snapshot, life, scene.call, advice.blame);
  if (&life != scene.faulted_allocation()) advice.history = history_of(scene.snapshot, life);
  release_before_exit(scene, advice);
}

void add_milestone(const Scene& scene, const Milestone* milestone, Advice& advice) {
  if (milestone != nullptr) advice.history.push_back(step_of(scene.snapshot, *milestone));
}

void explain_exit(const Scene& scene, Advice& advice) {
  if (!scene.in_cuda() || scene.caller == nullptr)
    advice.summary = "CUDA was still doing queued work while another thread was ending the process.";
  add_milestone(scene, last_milestone(scene.snapshot, MilestoneKind::exit), advice);
}

void name_daemon(const Scene& scene, Advice& advice) {
  const ViewFrame* target = nullptr;
  for (const ViewFrame& frame : scene.frames()) {
    if (frame.role != Role::python || !is_users_own(frame)) continue;
    if (target == nullptr) advice.blame = &frame;  // The native code did nothing wrong.
    target = &frame;
  }
  advice.summary = fmt::format("A daemon thread{} was still in native code{} when Python shut down.",
                               target != nullptr ? fmt::format(", the one that runs {},", target->function) : "",
                               advice.blame != nullptr ? fmt::format(", called from {},", who(advice.blame)) : "");
}

void name_static_object(const Scene& scene, Advice& advice) {
  const auto& object = scene.snapshot.dying_object;
  std::string name = "A static object";
  if (object && !object->function.empty()) name = "The static object " + short_name(object->function);
  if (object && object->library) name += " in " + file_name(&scene.snapshot.libraries[*object->library]);
  if (object && !object->file.empty()) name += fmt::format(" ({}:{})", base_name(object->file), object->line);
  advice.summary = name + " held a Python object, and released it after Python had shut down.";
}

void rebuild_registrants(const Scene& scene, Advice& advice) {
  const ViewFrame& owner = scene.cuda_frames.back().is_cuda() ? scene.cuda_frames.back() : *scene.site;
  advice.summary = fmt::format(
      "The {}'s own exit handler failed while it released what libraries had registered with it. The culprit is not on "
      "the stack.",
      owner.family->title);
  for (const Library& library : scene.snapshot.libraries) {
    if (library.cuda && library.cuda->registers_kernels && !jit_cache_folder(library.path).empty())
      advice.fixes.add(how_to_rebuild(library));
  }
  if (scene.is_text()) advice.fixes.add(remedy::kClearAnyBuildCache);
  if (!scene.is_text()) advice.next_step = remedy::kBisectThenValgrind;
  if (scene.site->library != nullptr) {
    advice.fixes.add(remedy::kBuildExtensionsWithNvccOf, release_name(*scene.site->library));
  } else {
    advice.fixes.add(remedy::kBuildExtensionsWithOneNvcc);
  }
  advice.fixes.change_code("To get past it, flush your files and end with _exit(0), or os._exit(0) in Python.");
}

void name_missing_files(const Scene& scene, Advice& advice) {
  advice.blame = nullptr;
  advice.summary = fmt::format("It failed inside the {} during exit. Who called it cannot be told, because {}.",
                               scene.site->family->title, missing_files_phrase(scene));
}

void link_suspect(const Scene& scene, Advice& advice) {
  for (const auto& [id, symbol] : scene.suspect->bindings->unlinked) {
    if (family_with_id(id) == nullptr) continue;
    const std::string stem = library_of_function(*family_with_id(id), symbol);
    advice.summary = fmt::format(
        "{} calls {} but does not depend on {}, so at exit its destructors may run after that has shut down.",
        file_name(scene.suspect), symbol, stem);
    for (const Remedy& fix : how_to_outlive(*scene.suspect, stem, scene.inventory.first_copy(stem)))
      advice.fixes.add(fix);
  }
}

void link_initialiser(const Scene& scene, Advice& advice) {
  const Library* library = scene.caller_library();
  const bool can_be_linked = library != nullptr && !library->is_program && !is_installed_code(library->path);
  if (can_be_linked) advice.fixes.add(remedy::kLinkWithCudaLibraries, file_name(library));
}

void start_without_fork(const Scene& scene, Advice& advice) {
  advice.summary =
      fmt::format("{} used {} in a child that was forked after its parent had started CUDA.",
                  capitalised(culprit(scene)), touched_parents_memory(scene).is_yes() ? "CUDA's memory" : "CUDA");
  if (is_in_data_loader(scene)) {
    advice.fixes.change_code(
        "Keep the dataset and its collate_fn on the CPU, and move each batch to the GPU in the training loop.");
    advice.fixes.change_code("Or give the DataLoader multiprocessing_context=\"spawn\", or num_workers=0.");
    return add_milestone(scene, recorded_fork(scene), advice);
  }
  advice.fixes.change_code(
      "Start workers without fork: multiprocessing.set_start_method(\"spawn\") in Python, or exec in the child.");
  advice.fixes.change_code("Or fork before the first CUDA call, and keep CUDA's objects out of the children.");
  add_milestone(scene, recorded_fork(scene), advice);
}

void keep_loaded(const Scene& scene, Advice& advice) {
  const std::string path = scene.region() == RegionKind::unloaded_library ? scene.snapshot.fault_region->path : "";
  const std::string library = path.empty() ? "the library" : base_name(path);
  if (advice.summary.empty()) {
    advice.summary =
        fmt::format("{} {} {} after dlclose had unloaded it.",
                    capitalised(who(scene.in_callback() || scene.caller == nullptr ? scene.site : advice.blame)),
                    scene.is_wild_jump() ? "called into" : "used data of", library);
  }
  advice.fixes.change_code(
      "Before dlclose, take back every callback, thread and pointer that leads into {}, and wait for queued work.",
      library);
  advice.fixes.add(path.empty() ? Remedy(remedy::kKeepLoaded) : Remedy(remedy::kKeepLoaded, path));
  if (!scene.snapshot.recording) advice.next_step = remedy::kTraceUnloads;
  add_milestone(scene, last_milestone(scene.snapshot, MilestoneKind::unload, path), advice);
}

// clang-format off
constexpr auto kLifetimeRules = std::to_array<Rule>({
    {.id = {teardown_order, "after-finalisation"}, .proves = SIGNS(cuda_library_was_finalised),
     .against = SIGNS(handle_is_bad_in_any_phase), .notes = SIGNS(caller_of_exit_is_known),
     .advise = link_with_provider},
    {.id = {teardown_order, "recorded"}, .proves = SIGNS(recorder_saw_shutdown), .advise = explain_shutdown},
    {.id = {teardown_order, "refused"}, .unless = SIGNS(said<ErrorKind::mpi_start>),
     .proves = SIGNS(refused_during_shutdown),
     .notes = SIGNS(process_was_ending, caller_of_exit_is_known),
     .summary = "{Culprit} used CUDA after it had shut down, and treated the error as fatal.",
     .fixes = {change_code("In destructors, ignore cudaErrorCudartUnloading and CUDA_ERROR_DEINITIALIZED; stop any "
                           "thread that uses CUDA before exit.")}, .advise = release_before_exit},
    {.id = {teardown_order, "daemon-thread"}, .unless = SIGNS(signal_was_sent), .proves = SIGNS(python_ended_thread),
     .suggests = SIGNS(thread_outlived_python), .against = SIGNS(handle_is_bad_in_any_phase),
     .responsible = Responsible::program,
     .fixes = {change_code("Tell the thread to stop, with a threading.Event, and join it before the script ends or "
                           "from atexit.register.")}, .advise = name_daemon},
    {.id = {teardown_order, "outlived-python"}, .needs = SIGNS(used_python_after_its_end),
     .unless = SIGNS(signal_was_sent, in_cuda), .proves = SIGNS(used_python_after_its_end),
     .fixes = {change_code("Never destroy it: make it with `new`, or keep it in py::gil_safe_call_once_and_store."),
               change_code("Or empty it while Python still runs, from a function given to Python's atexit.register.")},
     .advise = name_static_object},
    {.id = {teardown_order, "other-thread-exits"},
     .needs = SIGNS(other_thread_was_exiting, either<in_cuda, in_host_callback>),
     .unless = SIGNS(kernel_faulted), .suggests = SIGNS(other_thread_was_exiting),
     .against = SIGNS(handle_is_bad_in_any_phase),
     .summary = "{Culprit} was still in {call} while another thread was ending the process.",
     .fixes = {change_code("Stop and join the thread, and synchronise its streams, before main returns or exit is "
                           "called. Detached and daemon threads are not waited for."),
               change_code("Or flush your files and end with _exit(0), which destroys nothing.")},
     .advise = explain_exit},
    {.id = {teardown_order, "own-exit-handler"}, .needs = SIGNS(in_cuda_exit_handler),
     .notes = SIGNS(libraries_register_kernels, caller_of_exit_is_known), .responsible = Responsible::unknown,
     .advise = rebuild_registrants},
    {.id = {teardown_order, "caller-unknown"}, .needs = SIGNS(missing_file_hides_exit_caller),
     .notes = SIGNS(caller_of_exit_is_known),
     .responsible = Responsible::unknown, .advise = name_missing_files},
    {.id = {teardown_order, "called-while-ending"}, .needs = SIGNS(in_cuda, process_was_ending),
     .unless = SIGNS(call_is_query, in_cuda_exit_handler, missing_file_hides_exit_caller),
     .suggests = SIGNS(process_was_ending),
     .against = SIGNS(handle_is_bad_in_any_phase, cuda_library_is_not_finalised, call_faulted_on_null),
     .notes = SIGNS(caller_of_exit_is_known),
     .summary = "{Culprit} called {call} while the process was shutting down, when CUDA may already have gone.",
     .advise = check_link_then_release},
    {.id = {teardown_order, "gpu-code-while-ending"}, .needs = SIGNS(input_is_text, process_was_ending, near_gpu_code),
     .unless = SIGNS(in_cuda), .notes = SIGNS(caller_of_exit_is_known),
     .summary = "{Culprit} called {call} while the process was shutting down, when CUDA may already have gone.",
     .advise = release_before_exit},
    {.id = {teardown_order, "unlinked"}, .about = About::library, .suggests = SIGNS(calls_unlinked_library),
     .advise = link_suspect},

    {.id = {init_order, "static-initialiser"}, .suggests = SIGNS(initialiser_used_cuda),
     .against = SIGNS(handle_is_bad_in_any_phase),
     .notes = SIGNS(said_cuda_error, handle_is_garbage),
     .summary = "{Culprit} called {call} from a static initialiser, before what it needs was ready.",
     .fixes = {change_code("Make the object on first use (a static inside a function), or from main, instead of at "
                           "namespace scope.")}, .advise = link_initialiser},

    {.id = {fork_after_init, "stated"}, .needs = SIGNS(said<E::forked>), .unless = SIGNS(signal_was_sent),
     .proves = SIGNS(lost_driver_threads), .suggests = SIGNS(said<E::forked>, is_forked_child),
     .advise = start_without_fork},
    {.id = {fork_after_init, "not-initialised"}, .needs = SIGNS(said<E::not_initialised>),
     .unless = SIGNS(signal_was_sent, was_not_forked, during<Phase::static_init>), .proves = SIGNS(lost_driver_threads),
     .suggests = SIGNS(is_forked_child), .advise = start_without_fork},
    {.id = {fork_after_init, "parents-memory"}, .proves = SIGNS(touched_parents_memory),
     .notes = SIGNS(is_forked_child, lost_driver_threads), .advise = start_without_fork},
    {.id = {fork_after_init, "lost-threads"}, .needs = SIGNS(in_cuda, lost_driver_threads),
     .suggests = SIGNS(lost_driver_threads), .notes = SIGNS(is_forked_child), .advise = start_without_fork},
    {.id = {fork_after_init, "in-worker"}, .needs = SIGNS(input_is_text, in_cuda, is_forked_child),
     .suggests = SIGNS(is_forked_child), .advise = start_without_fork},

    {.id = {unloaded_library, "by-address"}, .needs = SIGNS(used_unloaded_library),
     .proves = SIGNS(used_unloaded_library),
     .against = SIGNS(handle_is_freed_or_reused), .advise = keep_loaded},
    {.id = {unloaded_library, "wild-jump"}, .needs = SIGNS(jumped_among_libraries),
     .summary = "{Site} called an address among the libraries where none is loaded; one may have been unloaded.",
     .advise = keep_loaded},
    {.id = {unloaded_library, "during-dlclose"}, .needs = SIGNS(faulted, during<Phase::unloading>),
     .summary = "{Culprit} failed while dlclose was unloading its library; it may have used another that had already "
                "gone.", .advise = keep_loaded},
});
// clang-format on

}  // namespace

std::span<const Rule> lifetime_rules() { return kLifetimeRules; }

}  // namespace cuda_why
