// The cases of the rules for a process that stands still.
#include "case.hpp"

namespace cuda_why {
namespace {

// Threads 100, 101 and so on of a process that has not crashed, each with its frames and its wait.
using Waiting = std::pair<std::string_view, std::optional<Wait>>;

Case stalled(std::initializer_list<Waiting> threads, OtherRanks others = {}, bool is_overdue = false) {
  Case result(threads.begin()->first);
  for (const Waiting& each : std::span(threads).subspan(1)) result.thread(each.first);
  return result.with([&](Snapshot& s) {
    s.ending.reset(), s.signal.reset(), s.others = others;
    s.look = Look{.is_quiet = true, .is_overdue = is_overdue};
    for (size_t i = 0; i < threads.size(); ++i)
      s.threads[i].id = 100 + i, s.threads[i].wait = threads.begin()[i].second;
  });
}
Case overdue(std::initializer_list<Waiting> threads, OtherRanks others = {}) {
  return stalled(threads, std::move(others), true);
}

Wait held_by(int thread, WaitKind kind = WaitKind::mutex) {
  return {.kind = kind, .is_endless = true, .holder = thread};
}
Wait endless(WaitKind kind) { return {kind, true}; }
Wait changed(Wait wait, void (*change)(Wait&)) { return change(wait), wait; }
const Wait kAsleep{WaitKind::sleep};
const Wait kAbandoned = changed(held_by(7), [](Wait& it) { it.holder_is_gone = true; });
const Wait kBehindReader{
    .kind = WaitKind::rwlock, .is_endless = true, .object = 0x5000, .readers = 1, .readers_are_threads = true};
const Wait kFullPipe{.kind = WaitKind::pipe_write, .is_endless = true, .processes = {50}};
const Waiting kInStream{"libcuda.so.1! libcudart.so!cudaStreamSynchronize app!main", std::nullopt};
const Waiting kInCollective{"libmpi.so!MPI_Allreduce app!main", std::nullopt};
const ProcessState kInAllReduce{{0}, {}, Obstacle::collective, true, false, false, "all_reduce", 4, 8};
const ProcessState kInBroadcast{{1}, {}, Obstacle::collective, true, false, false, "broadcast", 4, 8};

OtherRanks parent_waits(Obstacle obstacle) {
  return {.waiters = {{.pid = 50, .obstacle = obstacle, .is_single_threaded = true}}};
}
Case forked(Case base) {
  return base.with([](Snapshot& s) { s.forked = true; });
}

}  // namespace

std::vector<RuleCase> stall_cases() {
  using enum Confidence;
  return {
      {"hang/callback-calls-cuda", likely,
       stalled({{"app!main", kAsleep}, {"libcuda.so.1!cuMemFreeHost " CALLBACK, held_by(100)}}),
       stalled({{"app!main", kAsleep}, {CALLBACK, held_by(100)}})},
      {"hang/callback-needs-lock", certain, stalled({kInStream, {CALLBACK, held_by(100, WaitKind::gil)}}),
       stalled({kInStream, {CALLBACK, held_by(102)}, {"app!work", std::nullopt}})},
      {"hang/loader-lock", certain,
       stalled({{"app!setup ld-linux.so! app!main", held_by(101, WaitKind::join)},
                {"app!work", changed(held_by(100), [](Wait& it) { it.library = 1; })}}),
       stalled({{"app!setup ld-linux.so! app!main", held_by(101, WaitKind::join)}, {"app!work", held_by(100)}})},
      {"hang/deadlock", certain, stalled({{"app!main", held_by(101)}, {"app!work", held_by(100)}}),
       stalled(
           {{"app!main", held_by(101)}, {"app!work", changed(held_by(100), [](Wait& it) { it.is_endless = false; })}})},
      {"hang/reader-deadlock", likely, stalled({{"app!main", kBehindReader}, {"app!work", held_by(100)}}),
       stalled({{"app!main", kBehindReader}, {"app!work", held_by(100)}, {"app!scan", kAsleep}})},
      {"hang/reader-deadlock", likely, stalled({{"app!main", kBehindReader}, {"app!pool", endless(WaitKind::futex)}}),
       stalled({{"app!main", changed(kBehindReader, [](Wait& it) { it.is_endless = false; })}})},
      {"hang/reader-deadlock", likely, stalled({{"app!main", kBehindReader}}),
       stalled({{"app!main", kBehindReader}, {"app!convert", endless(WaitKind::child)}})},
      {"hang/reader-deadlock", likely, stalled({{"app!main", kBehindReader}}),
       stalled({{"app!main", changed(kBehindReader, [](Wait& it) { it.readers_are_threads = false; })}})},
      {"hang/inherited-lock", certain, forked(stalled({{"app!main", kAbandoned}})),
       forked(stalled({{"app!main", held_by(101)}, {"app!work", kAsleep}}))},
      {"hang/abandoned-lock", certain, stalled({{"app!main", kAbandoned}}), stalled({{"app!main", held_by(7)}})},
      {"hang/full-pipe", certain, stalled({{"app!main", kFullPipe}}, parent_waits(Obstacle::child)),
       stalled({{"app!main", kFullPipe}}, parent_waits(Obstacle::input))},
      {"hang/different-collectives", certain, stalled({kInCollective}, {.disagreement = {kInAllReduce, kInBroadcast}}),
       stalled({kInCollective}, {.rank_states = {kInAllReduce}})},
      {"hang/absent-rank", likely, overdue({{"app!read", kAsleep}}, {.absent = {1}, .rank_states = {kInAllReduce}}),
       overdue({{"libnvrtc.so!nvrtcCompileProgram app!main", std::nullopt}},
               {.absent = {1}, .rank_states = {kInAllReduce}})},
      // The second is a rank that timed out, and knows only which one was absent.
      {"hang/absent-rank", likely, overdue({{"app!read", kAsleep}}, {.absent = {1}, .rank_states = {kInAllReduce}}),
       overdue({kInCollective}, {.absent = {1}})},
      {"hang/worker", likely, overdue({{"app!read", kAsleep}}, parent_waits(Obstacle::worker)),
       stalled({{"app!read", std::nullopt}}, parent_waits(Obstacle::worker))},
      {"hang/at-exit", likely,
       stalled({{"app!Pool::~Pool" AT_EXIT, held_by(101, WaitKind::join)}, {"app!work", endless(WaitKind::futex)}}),
       stalled({{"app!Pool::~Pool" AT_EXIT, std::nullopt}, {"app!work", endless(WaitKind::futex)}})},
      {"hang/callback-waits", likely, overdue({kInStream, {CALLBACK, endless(WaitKind::futex)}}),
       overdue({kInStream, {CALLBACK, std::nullopt}})},
      {"hang/in-collective", possible, stalled({kInCollective}), stalled({{"app!MPIDomain::solve", std::nullopt}})},
      {"hang/kernel", likely, overdue({kInStream}),
       overdue({{"libnvidia-ptxjitcompiler.so! libcuda.so.1! libcudart.so!cudaFree app!main", std::nullopt}})},
      {"hang/kernel", possible, stalled({kInStream}),
       stalled({{"libcudart.so!cudaStreamQuery app!main", std::nullopt}})},
      {"hang/all-threads-wait", possible,
       stalled({{"app!main", held_by(101, WaitKind::join)}, {"app!work", endless(WaitKind::futex)}}),
       stalled({{"app!main", endless(WaitKind::futex)}, {"app!work", Wait{WaitKind::input}}})},
      {"hang/kept-lock", likely, overdue({{"app!main", held_by(101)}, {"app!work", kAsleep}}),
       overdue({{"app!main", held_by(101)}, {"app!work", std::nullopt}})},
      {"hang/lock-file", possible, stalled({{"app!main", endless(WaitKind::file_lock)}}),
       stalled({{"app!main", kAsleep}})},
      {"hang/stopped", likely, stalled({{"app!main", Wait{WaitKind::stopped}}}), stalled({{"app!main", kAsleep}})},
      {"hang/blocked", possible, overdue({{"app!main", Wait{WaitKind::socket}}}),
       overdue({{"app!main", Wait{WaitKind::input}}})},
  };
}

}  // namespace cuda_why
