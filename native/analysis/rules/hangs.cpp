// Processes that stand still. Hangs that a log tells of are in job.cpp.
#include "analysis/rules/rule.hpp"
#include "analysis/signs/kernels.hpp"
#include "analysis/signs/waits.hpp"

namespace cuda_why {
namespace {

using enum Cause;
using O = Obstacle;

const ThreadActivity* in_cycle_where(const Scene& scene, auto predicate) {
  const auto threads = chain_of(scene).in_cycle();
  const auto found = std::ranges::find_if(threads, predicate);
  return found != threads.end() ? *found : nullptr;
}

void explain_callback_deadlock(const Scene& scene, Advice& advice) {
  const ThreadActivity& callback = *in_cycle_where(scene, &ThreadActivity::is_callback);
  const ThreadActivity& holder = *scene.stall->holder_for(callback);
  const std::string needed = awaited_phrase(scene, callback);
  advice.summary = fmt::format("A host callback needs {}, and {} holds that while it {}.", needed,
                               thread_name(scene, holder), wait_phrase(scene, holder));
  if (callback.obstacle == O::gil) {
    advice.fixes.change_code(
        "Release the GIL around {} {}: with py::gil_scoped_release or Py_BEGIN_ALLOW_THREADS, or by calling "
        "it through ctypes.CDLL and not PyDLL.",
        holder.call.empty() ? "the call" : holder.call, where(holder.place));
  } else {
    advice.fixes.change_code("Unlock {} before the wait {}.", needed, where(holder.place));
  }
  advice.fixes.change_code(
      "Or keep the callback from needing {}: let it only signal a thread of your own, which does the work.", needed);
}

void move_call_out(const Scene& scene, Advice& advice) {
  const ThreadActivity& callback = *chain_of(scene).callback_in_cuda();
  const std::string call = callback.call.empty() ? "CUDA" : callback.call;
  advice.summary =
      fmt::format("A host callback called {}{}, and that call cannot return while the callback runs.", call,
                  (callback.place != nullptr ? " " + where(callback.place) : "") +
                      (callback.is_callback() ? "" : ", on a thread that it waits for"));
  advice.fixes.change_code(
      "Move the call to {} out of the callback: hand it to a thread of your own, and do not wait for that. Destructors "
      "that the callback runs count too.",
      call);
}

void order_locks(const Scene& scene, Advice& advice) {
  const auto cycle = chain_of(scene).in_cycle();
  std::vector<std::string> parts;
  for (const ThreadActivity* thread : cycle.first(std::min<size_t>(cycle.size(), 3)))
    parts.push_back(fmt::format("{} {}", thread_name(scene, *thread), wait_phrase(scene, *thread)));
  advice.summary =
      fmt::format("A deadlock: {}{}.", join(parts, "; "), cycle.size() == 1 ? ", and holds that itself" : "");
  const ThreadActivity* joiner =
      in_cycle_where(scene, [](const ThreadActivity* it) { return it->obstacle == O::join; });
  const ThreadActivity* needs_gil =
      in_cycle_where(scene, [](const ThreadActivity* it) { return it->obstacle == O::gil; });
  if (cycle_includes_loader_lock(scene).is_yes()) {
    advice.fixes.change_code(
        "The loader holds its lock while it runs a library's constructors and destructors. Wait for no "
        "thread and no lock in those: move that work to a function that is called after dlopen returns.");
  } else if (cycle.size() == 1) {
    advice.fixes.change_code(
        "Unlock it before that call, or give the inner function a form that expects it to be locked.");
  } else if (needs_gil != nullptr) {
    advice.fixes.change_code("Release the GIL before the wait {}.", where(scene.stall->holder_for(*needs_gil)->place));
  } else if (joiner != nullptr && (cycle.size() > 2 || scene.stall->holder_for(*joiner)->obstacle != O::lock)) {
    advice.fixes.change_code("Move the join {} to where that thread no longer needs this one.", where(joiner->place));
  } else if (joiner != nullptr) {
    advice.fixes.change_code("Unlock {} before the join {}.", awaited_phrase(scene, *scene.stall->holder_for(*joiner)),
                             where(joiner->place));
  } else {
    advice.fixes.change_code("Take these locks in one order everywhere, or all at once with std::scoped_lock.");
  }
}

void explain_reader_deadlock(const Scene& scene, Advice& advice) {
  constexpr size_t kReadersListed = 2;
  const ThreadActivity& writer = chain_of(scene).end();
  const std::vector<const ThreadActivity*> behind = scene.stall->held_up_with(writer);
  std::vector<std::string> readers;
  for (const ThreadActivity* each : first_few(behind, kReadersListed))
    readers.push_back(fmt::format("{}, which {}", thread_name(scene, *each), wait_phrase(scene, *each)));
  if (behind.size() > kReadersListed) readers.emplace_back("another that it holds up");
  readers.emplace_back("that same thread");
  if (has_other_thread_where(scene, [](const ThreadActivity&) { return true; }))
    readers.emplace_back("a thread that waits for something else");
  advice.summary = fmt::format("A deadlock: {} {}, which is held for reading by {}.", thread_name(scene, writer),
                               wait_phrase(scene, writer), join(readers, ", or by "));
  const auto waits_for_other_thing = [&](const ThreadActivity* it) { return it->wait->object != writer.wait->object; };
  if (const auto other = std::ranges::find_if(behind, waits_for_other_thing); other != behind.end())
    advice.fixes.change_code("If the wait {} is made under the shared lock, let go of that first.",
                             where((*other)->place));
  advice.fixes.change_code("A shared lock cannot be upgraded. If one is held {}, let go of it before asking to write.",
                           where(writer.place));
}

void explain_lost_holder(const Scene& scene, Advice& advice) {
  const ThreadActivity& end = chain_of(scene).end();
  advice.summary =
      fmt::format("{} {}. {}", capitalised(thread_name(scene, end)), wait_phrase(scene, end), advice.summary);
}

void explain_stuck_exit(const Scene& scene, Advice& advice) {
  const ThreadActivity& main = *scene.stall->main;
  const ThreadActivity& end = chain_of(scene).end();
  advice.summary =
      fmt::format("The process cannot finish exiting: the main thread {}{}.", wait_phrase(scene, main),
                  &end == &main ? "" : fmt::format(", and {} {}", thread_name(scene, end), wait_phrase(scene, end)));
  if (main.obstacle != O::join) {
    advice.fixes.change_code("Do that wait before main returns, while whatever it waits for still runs.");
  } else if (main.stack->phase == Phase::exit) {
    advice.fixes.change_code(
        "Tell that thread to stop, and wake it, before the join. Best do both before main returns.");
  } else {
    advice.fixes.change_code(
        "Python waits for every thread that is no daemon. Tell that thread to stop before the program "
        "ends, or start it with daemon=True.");
  }
}

void explain_wait_chain(const Scene& scene, Advice& advice) {
  const WaitChain& chain = chain_of(scene);
  advice.summary = thread_sentence(scene, *chain.threads.front());
  if (chain.threads.size() > 1)
    advice.summary +=
        fmt::format(" {} {}.", capitalised(thread_name(scene, chain.end())), wait_phrase(scene, chain.end()));
}

void explain_lock_file(const Scene& scene, Advice& advice) {
  explain_wait_chain(scene, advice);
  if (!waits_for_kernels_file_lock(scene)) {
    advice.fixes.add(remedy::kFindLockFileHolder);
    return;
  }
  const std::vector<int>& holders = chain_of(scene).end().wait->processes;
  if (holders.empty()) return advice.fixes.add(remedy::kListFileLocks);
  advice.fixes.add(remedy::kLookAtLockHolder, holders.front());
}

void explain_worker(const Scene& scene, Advice& advice) {
  const ThreadActivity& end = chain_of(scene).end();
  if (end.obstacle == O::worker) {
    advice.summary = fmt::format("The program waits for a DataLoader worker {}.", where(end.place));
    advice.next_step = Remedy(remedy::kLookAtWorkers, scene.snapshot.pid.value_or(0));
    return;
  }
  advice.summary = fmt::format("A DataLoader worker, process {}, keeps the program waiting: it {}.",
                               scene.snapshot.pid.value_or(0), wait_phrase(scene, end));
  advice.fixes.change_code("Give that call a timeout, or skip the sample that it hangs on.");
}

void explain_absent_rank(const Scene& scene, Advice& advice) {
  const OtherRanks& others = others_of(scene);
  advice.summary = capitalised(rank_states_phrase(others.rank_states)) + ".";
  const std::string absent = rank_list(others.absent);
  const ThreadActivity& end = chain_of(scene).end();
  if (end.is_exiting() || end.waits_for_gpu_or_ranks()) {
    advice.fixes.investigate(
        "Look for a collective that {} skipped on the way there: a branch on the rank or the data, or "
        "fewer batches than the others.",
        absent);
  } else {
    advice.fixes.investigate(
        "Find why {} stays {}. If it is past that collective, look for the branch that skipped it.", absent,
        where(end.place));
  }
}

void explain_different_collectives(const Scene& scene, Advice& advice) {
  advice.summary =
      fmt::format("The ranks are in different collectives: {}.", rank_states_phrase(others_of(scene).disagreement));
}

void explain_collective(const Scene& scene, Advice& advice) {
  const OtherRanks& others = others_of(scene);
  advice.summary = !others.rank_states.empty() ? capitalised(rank_states_phrase(others.rank_states)) + "."
                                               : thread_sentence(scene, chain_of(scene).end());
  if (others.rank_states.empty() || !others.unseen.empty()) {
    advice.fixes.investigate("This rank may only be waiting for another. Find the rank that has not arrived.");
    advice.next_step = remedy::kLookAtLauncher;
  } else {
    advice.fixes.add(remedy::kCheckNetworkAndGpus);
  }
}

void name_running_kernel(const Scene& scene, Advice& advice) {
  advice.summary = fmt::format("{}{} had not ended.", capitalised(kernel_phrase(*scene.snapshot.kernel)),
                               scene.launch() != nullptr ? fmt::format(", launched {},", where(advice.blame)) : "");
  if (scene.launch() == nullptr) advice.blame = nullptr;
}

constexpr Wording kEndlessKernel = change_code(
    "Look in the kernel for a loop that cannot end, a flag that nobody sets, or a barrier that not every thread "
    "reaches.");

// clang-format off
constexpr auto kHangRules = std::to_array<Rule>({
    {.id = {hang, "callback-calls-cuda"}, .about = About::stall, .needs = SIGNS(callback_waits_in_cuda),
     .proves = SIGNS(threads_wait_in_cycle), .suggests = SIGNS(callback_waits_in_cuda), .advise = move_call_out},
    {.id = {hang, "callback-needs-lock"}, .about = About::stall, .needs = SIGNS(cycle_includes_callback),
     .proves = SIGNS(threads_wait_in_cycle), .advise = explain_callback_deadlock},
    {.id = {hang, "loader-lock"}, .about = About::stall, .needs = SIGNS(cycle_includes_loader_lock),
     .proves = SIGNS(threads_wait_in_cycle), .advise = order_locks},
    {.id = {hang, "deadlock"}, .about = About::stall, .proves = SIGNS(threads_wait_in_cycle), .advise = order_locks},
    {.id = {hang, "reader-deadlock"}, .about = About::stall, .needs = SIGNS(readers_wait_for_writer),
     .unless = SIGNS(was_forked), .suggests = SIGNS(readers_wait_for_writer), .advise = explain_reader_deadlock},
    {.id = {hang, "inherited-lock"}, .about = About::stall,
     .needs = SIGNS(was_forked, either<lock_holder_is_gone, all_wait_and_one_for_lock>),
     .proves = SIGNS(lock_holder_is_gone),
     .suggests = SIGNS(all_wait_and_one_for_lock),
     .summary = "This process was forked while another thread held that, and the thread was not copied.",
     .fixes = {change_code("Start children with spawn or forkserver (multiprocessing_context=\"spawn\" for a "
                           "DataLoader), or fork before any thread is started."),
               change_code("Or take the lock around the fork, with pthread_atfork or os.register_at_fork.")},
     .advise = explain_lost_holder},
    {.id = {hang, "abandoned-lock"}, .about = About::stall, .proves = SIGNS(lock_holder_is_gone),
     .summary = "Its holder ended without unlocking it, or was left behind by a fork.",
     .fixes = {change_code("Unlock it on every way out of that thread, as std::lock_guard does, and do not fork "
                           "while another thread holds it.")}, .advise = explain_lost_holder},
    {.id = {hang, "full-pipe"}, .about = About::stall, .proves = SIGNS(parent_waits_without_reading),
     .summary = "A child cannot end until its output is read, and its parent will not read until it has ended.",
     .fixes = {change_code("Read the child's output before waiting for it: in Python, call communicate() and not "
                           "wait().")}},

    {.id = {hang, "different-collectives"}, .about = About::stall, .needs = SIGNS(ranks_are_in_different_collectives),
     .proves = SIGNS(disagreement_was_recorded), .suggests = SIGNS(job_is_overdue),
     .fixes = {change_code("Make every rank call the same collectives in the same order, with the same sizes. Look "
                           "before those lines for a branch on the rank or the data.")},
     .advise = explain_different_collectives},
    {.id = {hang, "absent-rank"}, .about = About::stall, .needs = SIGNS(other_ranks_wait_for_it),
     .unless = SIGNS(is_only_busy),
     .suggests = SIGNS(job_is_overdue), .against = SIGNS(is_still_running),
     .notes = SIGNS(collective_counts_show_absent_rank, some_ranks_are_unseen),
     .advise = explain_absent_rank},
    {.id = {hang, "worker"}, .about = About::stall, .needs = SIGNS(dataloader_waits_for_worker),
     .unless = SIGNS(is_only_busy),
     .suggests = SIGNS(job_is_overdue), .against = SIGNS(is_still_running),
     .fixes = {change_code("Run with num_workers=0 to see the same in one process, and give the DataLoader a "
                           "timeout.")},
     .advise = explain_worker},
    {.id = {hang, "at-exit"}, .about = About::stall, .needs = SIGNS(waits_at_exit),
     .suggests = SIGNS(all_threads_wait, job_is_overdue), .against = SIGNS(is_still_running),
     .advise = explain_stuck_exit},
    {.id = {hang, "callback-waits"}, .about = About::stall, .needs = SIGNS(callback_holds_up_stream),
     .suggests = SIGNS(job_is_overdue),
     .fixes = {change_code("A host callback must not block. Let it only signal a thread of your own, which does "
                           "the work.")},
     .advise = explain_wait_chain},
    {.id = {hang, "in-collective"}, .about = About::stall,
     .needs = SIGNS(either<waits_for<O::collective>, gpu_waits_for_ranks>),
     .suggests = SIGNS(job_is_overdue), .notes = SIGNS(some_ranks_are_unseen), .responsible = Responsible::unknown,
     .advise = explain_collective},
    {.id = {hang, "kernel"}, .about = About::stall, .needs = SIGNS(waits_for<O::gpu>),
     .unless = SIGNS(gpu_waits_for_ranks),
     .suggests = SIGNS(job_is_overdue),
     .summary = "{Culprit} waits for the GPU, where a kernel is long or never ends.",
     .fixes = {kEndlessKernel, remedy::kDumpStuckKernel}},
    {.id = {hang, "running-kernel"}, .needs = SIGNS(kernel_was_running), .suggests = SIGNS(launch_was_recorded),
     .fixes = {kEndlessKernel}, .advise = name_running_kernel},

    {.id = {hang, "all-threads-wait"}, .about = About::stall, .needs = SIGNS(all_threads_wait),
     .unless = SIGNS(waits_for_own_alarm),
     .suggests = SIGNS(some_thread_waits_for_lock, job_is_overdue),
     .against = SIGNS(library_thread_listens, may_wait_for_signal),
     .fixes = {change_code("Find the thread that was to release or wake each of these. Take locks in one order "
                           "everywhere, and put an end marker on a queue that will get nothing more.")},
     .advise = explain_wait_chain},
    {.id = {hang, "kept-lock"}, .about = About::stall, .needs = SIGNS(lock_holder_is_waiting),
     .suggests = SIGNS(job_is_overdue),
     .fixes = {change_code("Do not hold the lock during that wait.")}, .advise = explain_wait_chain},
    {.id = {hang, "lock-file"}, .about = About::stall, .needs = SIGNS(waits_for<O::lock_file>),
     .suggests = SIGNS(lock_file_may_be_stale), .advise = explain_lock_file},
    {.id = {hang, "stopped"}, .about = About::stall, .needs = SIGNS(waits_for<O::stopped>),
     .suggests = SIGNS(waits_for<O::stopped>),
     .responsible = Responsible::environment,
     .fixes = {remedy::kContinueProcess},
     .advise = explain_wait_chain},
    {.id = {hang, "blocked"}, .about = About::stall, .needs = SIGNS(waits_for_io_child_or_lock),
     .notes = SIGNS(job_is_overdue),
     .fixes = {investigate("Look at the other side of that wait, and give the wait a timeout.")},
     .advise = explain_wait_chain},
});
// clang-format on

}  // namespace

std::span<const Rule> hang_rules() { return kHangRules; }

}  // namespace cuda_why
