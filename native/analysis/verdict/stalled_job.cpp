#include "analysis/verdict/stalled_job.hpp"

#include <climits>
#include <set>

#include "analysis/facts/blame.hpp"
#include "analysis/verdict/odd_ranks.hpp"
#include "snapshot/job.hpp"
#include "support/names.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostCalls = 32;
constexpr size_t kLongestDescent = 16;

SourceLine line_of(const ViewFrame& frame) {
  return {frame.role == Role::python || frame.name.empty() ? frame_title(frame) : frame.name, frame.file, frame.line};
}

// The user's innermost named frames, outermost first; or just `fallback`, if there are none.
std::vector<SourceLine> own_calls(std::span<const ViewFrame> frames, const ViewFrame* fallback) {
  std::vector<SourceLine> calls;
  for (const ViewFrame& frame : frames) {
    if (is_own_code(frame) && !frame.name.empty() && calls.size() < kMostCalls)
      calls.insert(calls.begin(), line_of(frame));
  }
  if (calls.empty() && fallback != nullptr) calls.push_back(line_of(*fallback));
  return calls;
}

ProcessState process_state_of(const Scene& scene) {
  const Stall& stall = *scene.stall;
  const ThreadActivity& end = stall.chain.end();
  ProcessState state{
      .pid = scene.snapshot.pid,
      .obstacle = end.obstacle,
      .is_still = end.is_still,
      .is_deadlocked =
          stall.chain.is_deadlocked() || (stall.all_threads_wait_forever() && end.obstacle == Obstacle::lock),
      .is_single_threaded = stall.threads.size() == 1,
      .call = end.call,
      .calls = own_calls(stall.subject->frames, stall.subject->runs_user_code() ? stall.subject->place : nullptr)};
  if (end.wait != nullptr) state.awaited = end.wait->processes;
  return state;
}

class Processes {
 public:
  explicit Processes(std::span<const Snapshot> digests) : digests_(digests) {
    for (size_t i = 0; i < digests.size(); ++i) {
      if (digests[i].look->parent) children_[{digests[i].host, *digests[i].look->parent}].push_back(i);
    }
  }

  const ProcessState& state(size_t index) const { return digests_[index].others->rank_states.front(); }
  int interest(size_t index) const { return state(index).is_deadlocked ? INT_MAX : interest_of(state(index).obstacle); }

  std::span<const size_t> children_of(size_t index) const {
    const auto found = children_.find({digests_[index].host, digests_[index].pid.value_or(0)});
    return found != children_.end() ? found->second : std::span<const size_t>{};
  }

  // Launchers, wrapper scripts and a rank's own workers have a rank in their environment too.
  std::map<int, size_t> ranks() const {
    std::vector<bool> is_helper(digests_.size());
    for (size_t i = 0; i < digests_.size(); ++i) {
      const auto is_other_rank = [&](size_t child) { return rank_of(digests_[child]) != rank_of(digests_[i]); };
      const auto children = children_of(i);
      const bool is_launcher =
          !children.empty() && (state(i).obstacle == Obstacle::child || std::ranges::any_of(children, is_other_rank));
      if (is_launcher) {
        is_helper[i] = true;
      } else {
        for (const size_t worker : children) is_helper[worker] = true;
      }
    }
    std::map<int, size_t> ranks;
    for (size_t i = 0; i < digests_.size(); ++i) {
      const auto rank = is_helper[i] ? std::nullopt : rank_of(digests_[i]);
      if (!rank) continue;
      size_t& chosen = ranks.try_emplace(*rank, i).first->second;
      if (interest(i) >= interest(chosen)) chosen = i;
    }
    return ranks;
  }

  // From a process down to the descendant that it waits for in the end.
  std::vector<size_t> descend(size_t from) const {
    std::vector<size_t> path{from};
    for (auto next = awaited_child(from); next && path.size() < kLongestDescent; next = awaited_child(*next))
      path.push_back(*next);
    return path;
  }

 private:
  static bool waits_for_any_child(const ProcessState& parent) {
    if (parent.obstacle == Obstacle::worker) return parent.is_still;
    // A wrapper such as timeout has no code of the user's, and waits for a signal.
    const bool is_wrapper = parent.obstacle == Obstacle::input && parent.calls.empty();
    return (is_wrapper || parent.obstacle == Obstacle::child) && parent.awaited.empty();
  }

  std::optional<size_t> awaited_child(size_t index) const {
    const ProcessState& own = state(index);
    if (own.is_deadlocked) return std::nullopt;
    std::optional<size_t> best;
    for (const size_t child : children_of(index)) {
      const bool is_named = has(own.awaited, digests_[child].pid) && own.is_still;
      const bool is_candidate = is_named || waits_for_any_child(own) || state(child).is_deadlocked;
      if (is_candidate && (!best || interest(child) > interest(*best))) best = child;
    }
    // Idle workers are not what a program waits for, unless it is a wrapper of one.
    const bool is_idle = best && state(*best).obstacle == Obstacle::input && own.obstacle != Obstacle::child;
    return is_idle ? std::nullopt : best;
  }

  std::span<const Snapshot> digests_;
  std::map<std::pair<std::string, int>, std::vector<size_t>> children_;
};

}  // namespace

Snapshot digest_of(const Snapshot& snapshot) {
  const Scene scene(snapshot, Scene::View::of_waits);
  Snapshot digest{.pid = snapshot.pid,
                  .host = snapshot.host,
                  .look = snapshot.look,
                  .others = OtherRanks{.rank_states = {process_state_of(scene)}}};
  for (const auto& [name, value] : snapshot.environment) {
    if (contains_any(name, {"RANK", "SIZE", "PROCID"})) digest.environment[name] = value;
  }
  if (!snapshot.recording) return digest;
  digest.recording = Recording{.communicators = snapshot.recording->communicators};
  for (Communicator& communicator : digest.recording->communicators) {
    for (Event& place : communicator.places) {
      const StackView stack = view_stack(snapshot, place.thread);
      std::vector<SourceLine> calls = own_calls(stack.frames, default_blame(stack));
      place = {.thread = {.python = std::move(calls)}};
    }
  }
  return digest;
}

// By now it has left the collective, or its watchdog has aborted it, so its stack shows no wait.
static Snapshot digest_after_timeout(const Snapshot& snapshot) {
  const bool has_all_threads = snapshot.look && snapshot.focus;
  Snapshot digest = has_all_threads ? digest_of(snapshot) : Snapshot{.environment = snapshot.environment};
  const Scene scene(snapshot);
  const ViewFrame* call = find_where(scene.frames(), [](const ViewFrame& it) { return it.role == Role::python; });
  ProcessState state{
      .obstacle = Obstacle::collective,
      .is_still = true,
      .call = call != nullptr ? call->name : "a collective",
      .calls = has_all_threads ? digest.others->rank_states.front().calls : own_calls(scene.frames(), nullptr)};
  digest.others = OtherRanks{.rank_states = {std::move(state)}};
  return digest;
}

// PyTorch's watchdog tells of a timeout a minute or more before it aborts the process.
static bool was_looked_at_before(const Snapshot& failed, std::span<const Snapshot> looked_at) {
  constexpr double kLongestWayOut = 2;  // Seconds from a timeout to the exception that it raises at once.
  return std::ranges::any_of(looked_at, [&](const Snapshot& look) {
    return look.pid == failed.pid && look.time && failed.time > *look.time + kLongestWayOut;
  });
}

StalledJob join_stalled(std::span<const Snapshot> digests) {
  const Processes family(digests);
  const std::map<int, size_t> ranks = family.ranks();
  StalledJob job;
  OtherRanks others;
  size_t start = 0;
  const bool is_lone_rank_of_many = ranks.size() == 1 && world_size_of(digests[ranks.begin()->second]) > 1;
  if (ranks.size() > 1 || is_lone_rank_of_many) {
    std::map<int, const Snapshot*> by_rank;
    for (const auto& [rank, index] : ranks) {
      by_rank[rank] = &digests[index];
      job.members.push_back(index);
    }
    start = ranks.at(compare_ranks(by_rank, others));
  }
  std::vector<size_t> path = family.descend(start);
  // A deadlocked process is the culprit, even if nothing is seen to wait for it.
  for (size_t i = 0; i < digests.size() && !family.state(path.back()).is_deadlocked; ++i) {
    if (family.state(i).is_deadlocked) path.assign(1, i);
  }
  for (const size_t index : path) {
    if (index != path.back()) others.waiters.push_back(family.state(index));
    add_once(job.members, index);
  }
  job.culprit = path.back();
  if (!others.rank_states.empty() || !others.waiters.empty()) job.others = std::move(others);
  return job;
}

Snapshot snapshot_of_culprit(const std::vector<Snapshot>& family) {
  std::vector<Snapshot> digests;
  digests.reserve(family.size());
  for (const Snapshot& snapshot : family) digests.push_back(digest_of(snapshot));
  StalledJob job = join_stalled(digests);
  Snapshot culprit = family[job.culprit];
  culprit.others = std::move(job.others);
  return culprit;
}

std::optional<Snapshot> snapshot_of_absent_rank(std::span<const Snapshot> timed_out,
                                                std::span<const Snapshot> looked_at) {
  std::map<int, Snapshot> digests;
  for (const Snapshot& each : looked_at) digests[rank_of(each).value_or(0)] = digest_of(each);
  std::set<int> gave_up;
  std::set<int> seen_only_afterwards;
  for (const Snapshot& each : timed_out) {
    const int rank = rank_of(each).value_or(0);
    gave_up.insert(rank);
    if (was_looked_at_before(each, looked_at)) continue;
    digests[rank] = digest_after_timeout(each);
    seen_only_afterwards.insert(rank);
  }
  std::map<int, const Snapshot*> by_rank;
  for (const auto& [rank, digest] : digests) by_rank[rank] = &digest;

  OtherRanks others;
  const int odd_rank = compare_ranks(by_rank, others);
  gave_up.erase(odd_rank);  // If it came in the end, it then timed out too, waiting for those that had given up.
  others.followers = {gave_up.begin(), gave_up.end()};
  const Snapshot* odd = find_where(looked_at, [&](const Snapshot& each) { return rank_of(each) == odd_rank; });
  if (odd == nullptr || seen_only_afterwards.contains(odd_rank) ||
      (others.absent.empty() && others.disagreement.empty()))
    return std::nullopt;
  Snapshot absent = *odd;
  absent.others = std::move(others);
  return absent;
}

}  // namespace cuda_why
