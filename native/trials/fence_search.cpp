#include "trials/fence_search.hpp"

#include "analysis/signs/fence.hpp"

namespace cuda_why {
namespace {

using RunFenced = std::function<const Trial*(const record::FenceSettings&)>;

constexpr size_t kMostBuffersTried = 8;
constexpr uint64_t kMostRoom = 1 << 20;
constexpr int kMostMeasurements = 12;
constexpr uint64_t kCloseAlignment = 16;  // That of the widest load.

bool has_rule(const Trial& trial, std::string_view rule) {
  return trial.diagnosis && trial.diagnosis->verdict->rule == rule;
}

// A framework's kernel may read ahead in a way that only the fence makes harmful.
bool shows_users_overrun(const Trial& trial) {
  return has_rule(trial, "gpu-fault/overrun") && !kernel_is_not_users(*trial.diagnosis->scene).is_yes();
}

std::optional<uint64_t> size_of(const KernelArgument& fenced) {
  return (fenced.tensor ? fenced.tensor : fenced.life)->size;
}

// The GPU does not say which address was bad. So the buffers of the kernel are fenced one at a time.
class Narrowing {
 public:
  Narrowing(const Trial& caught, const RunFenced& run_fenced) : caught_(caught), run_fenced_(run_fenced) {}

  void add_to(FenceFindings& findings) const {
    const std::vector<const KernelArgument*> buffers = fenced_arguments(*caught_.diagnosis->scene);
    for (const KernelArgument* argument : first_few(buffers, kMostBuffersTried)) {
      const FencedBuffer& buffer = *argument->fence;
      const std::optional<bool> faults_alone = faults_with(*argument, 0);
      if (!faults_alone) findings.is_undecided = true;
      if (faults_alone != true) continue;
      Overrun overrun{.argument = static_cast<size_t>(argument - kernel().arguments.data()), .faults_with = buffer.gap};
      if (findings.overruns.empty()) {
        // This is the control: a wild pointer faults wherever the fence is.
        const std::optional<bool> still_faults = faults_with(*argument, kMostRoom);
        findings.is_far_from_buffers = still_faults == true;
        if (!still_faults) findings.is_undecided = true;
        if (still_faults != false) return;
        measure(*argument, overrun);
      }
      findings.overruns.push_back(overrun);
    }
  }

 private:
  const Kernel& kernel() const { return *caught_.diagnosis->snapshot().kernel; }

  // With only this buffer fenced. Empty if a limit was reached, or the run was not like the first.
  std::optional<bool> faults_with(const KernelArgument& argument, uint64_t room) const {
    record::FenceSettings settings = caught_.fence;
    settings.only_buffer = argument.fence->number;
    settings.room = room;
    const Trial* trial = run_fenced_(settings);
    if (trial == nullptr || trial->outcome == Outcome::stopped) return std::nullopt;
    if (trial->outcome == Outcome::passed) return false;
    if (!trial->diagnosis || !trial->diagnosis->snapshot().kernel) return std::nullopt;
    const Kernel& faulted = *trial->diagnosis->snapshot().kernel;
    if (faulted.name != kernel().name) return false;
    const auto is_other_buffer = [&](const KernelArgument* it) { return size_of(*it) != size_of(argument); };
    const bool has_other_order = std::ranges::any_of(fenced_arguments(*trial->diagnosis->scene), is_other_buffer);
    return is_address_fault(faulted) && !has_other_order ? std::optional(true) : std::nullopt;
  }

  // Most overruns are short, so the room grows fourfold until it is enough. Then the difference is halved.
  void measure(const KernelArgument& argument, Overrun& overrun) const {
    const FencedBuffer& buffer = *argument.fence;
    const uint64_t step = std::max<uint64_t>(buffer.alignment, 1);
    uint64_t too_little = 0;
    uint64_t enough = kMostRoom;
    for (int runs = 0; runs < kMostMeasurements && enough - too_little > step; ++runs) {
      const uint64_t middle = (too_little + enough) / 2 / step * step;
      const uint64_t room = std::min(std::max(4 * too_little, step), middle);
      const std::optional<bool> faults = faults_with(argument, room);
      if (!faults) break;
      (*faults ? too_little : enough) = room;
    }
    overrun.faults_with = buffer.gap + too_little;
    overrun.runs_with = buffer.gap + enough;
  }

  const Trial& caught_;
  const RunFenced& run_fenced_;
};

// One run with every buffer fenced, and those that narrow its fault down. Returns whether another could show more.
bool search_once(const record::FenceSettings& settings, const RunFenced& run_fenced, FenceFindings& findings) {
  const Trial* trial = run_fenced(settings);
  if (trial == nullptr || trial->outcome == Outcome::stopped) return false;
  findings.searches.push_back(trial);
  if (shows_users_overrun(*trial)) Narrowing(*trial, run_fenced).add_to(findings);
  // An overrun that narrowing could not test stands, as it would under `run --fence`.
  const bool is_overrun = !findings.overruns.empty() || (findings.is_undecided && !findings.is_far_from_buffers);
  if (is_overrun || has_rule(*trial, "gpu-fault/freed-argument")) findings.caught = trial;
  const bool could_fence_nothing = trial->coverage && trial->coverage->buffers == 0;
  return findings.caught == nullptr && !findings.is_far_from_buffers && !could_fence_nothing;
}

// cudaMalloc's alignment hides the commonest overrun of all: that of a last block of threads with no bounds check.
bool passed_with_wide_gap(const Trial& trial) {
  return trial.outcome == Outcome::passed && trial.coverage && trial.coverage->widest_gap >= kCloseAlignment;
}

}  // namespace

FenceFindings search_with_fence(const RunFenced& run_fenced) {
  FenceFindings findings;
  bool is_open = search_once({}, run_fenced, findings);
  if (is_open && passed_with_wide_gap(*findings.searches.back()))
    is_open = search_once({.alignment = kCloseAlignment}, run_fenced, findings);
  if (is_open) search_once({.is_at_start = 1}, run_fenced, findings);
  return findings;
}

}  // namespace cuda_why
