#include "capture/work/gpu_work.hpp"

#include "capture/record/old_launches.hpp"
#include "capture/regions.hpp"
#include "capture/work/memory_refusal.hpp"
#include "capture/work/suspects.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr std::string_view kNoLaunchFits =
    "No recorded launch fits the kernel. It may be in a graph that was not captured from a stream, or be one of the "
    "driver's own.";

constexpr std::string_view kNeedsNewerDriver =
    "Some kernels' names and arguments are not known. That needs a driver from 550 on, and neither CUDA_LOG_FILE nor a "
    "tool that watches CUDA's calls.";

bool has_nameless_launch(const WorkReader& work) {
  return std::ranges::any_of(work.queued(), [&](const LoggedOperation& each) {
    return each.kind == record::OperationKind::launch && work.kernel(each.kernel).symbol.empty();
  });
}

void add_assertion(const record::Record& record, Snapshot& snapshot) {
  const std::string_view text = c_string({record.assertion.data(), record.assertion.size()});
  if (!text.empty()) snapshot.messages.insert(snapshot.messages.begin(), {MessageOrigin::log, "", std::string(text)});
}

// For a dump whose launch is not in the log.
void add_lives_of_arguments(const Process& process, const RecordReader& reader, const EventNamer& namer,
                            Snapshot& snapshot) {
  if (reader.record().lost != 0) return;
  const std::optional<Launch>& launch = snapshot.recording->launch;
  std::vector<RecordedObject> objects = reader.all_objects();
  std::erase_if(objects, [&](const RecordedObject& each) {
    const uint64_t created = process.get<record::Event>(each.lifetime).value_or(record::Event{}).time;
    return launch && in_seconds(created) > launch->replay.value_or(launch->call).time;
  });
  for (KernelArgument& argument : snapshot.kernel->arguments) {
    const RecordedObject* allocation = argument.pointer ? allocation_holding(objects, *argument.pointer) : nullptr;
    if (allocation != nullptr) argument.life = namer.name(*allocation);
  }
}

// Frameworks try launches that may be refused, and a program may mend its own and try again.
std::optional<RefusedLaunch> find_refused_launch(const LaunchLog& log) {
  const std::vector<LoggedOperation>& queued = log.work().queued();
  std::map<record::KernelIndex, size_t> last_successes;
  for (size_t index = 0; index < queued.size(); ++index) {
    if (queued[index].kind == record::OperationKind::launch) last_successes[queued[index].kernel] = index;
  }
  for (size_t index = 0; index < queued.size(); ++index) {
    const LoggedOperation& operation = queued[index];
    if (operation.kind != record::OperationKind::refused_launch) continue;
    const bool was_made_good = last_successes.contains(operation.kernel) && last_successes[operation.kernel] > index;
    if (was_made_good || !log.is_users(operation)) continue;
    const LoggedLaunch launch{operation, index};
    return RefusedLaunch{.kernel = log.describe_kernel(launch),
                         .call = log.describe_launch(launch).call,
                         .status = operation.status,
                         .read = log.first_read_after(launch)};
  }
  return std::nullopt;
}

// A framework's block was allocated for whichever tensor first needed it, which is seldom the one that the host read.
void narrow_to_tensor(const WorkReader& work, Snapshot& snapshot) {
  std::optional<Life>& memory = snapshot.recording->memory;
  if (!memory || memory->destroyed || memory->kind != HandleKind::device_memory) return;
  const Address address = address_of_fault(*snapshot.signal, snapshot.instruction).value_or(0);
  const LoggedTensor* tensor = find_where(work.tensors(), [&](const LoggedTensor& each) {
    return each.pool != record::Pool::driver && each.holds(address) && each.freed_time == UINT64_MAX;
  });
  if (tensor != nullptr) memory = work.life_of(*tensor);
}

bool has_refused_launch(const WorkReader& work) {
  return std::ranges::count(work.queued(), record::OperationKind::refused_launch, &LoggedOperation::kind) > 0;
}

void note_nameless_kernels(Snapshot& snapshot) {
  const auto is_nameless = [](const Suspect& suspect) { return suspect.kernel.name.empty(); };
  if (std::ranges::any_of(snapshot.gpu_work->suspects, is_nameless)) snapshot.gaps.emplace_back(kNeedsNewerDriver);
}

// An empty launch has nothing to write, so its output is as it should be.
bool has_swallowed_error(const record::Record& record, const Snapshot& snapshot) {
  const auto& refused = snapshot.gpu_work ? snapshot.gpu_work->refused : std::nullopt;
  return record.fault_time != 0 || (refused && refused->read && !has(refused->kernel.grid_size, 0));
}

// Returns whether the launch that faulted was found, or some that may have.
bool add_launches(const Process& process, const RecordReader& reader, const EventNamer& namer, const WorkReader& work,
                  const GpuDump* dump, Snapshot& snapshot) {
  const bool has_faulted = dump != nullptr || reader.record().fault_time != 0;
  if (!has_faulted && !has_refused_launch(work)) return false;
  const LaunchLog log(process, reader, work, namer);
  if (dump != nullptr && !dump->kernel.grid_size.empty()) return add_launch_of_dump(log, *dump, snapshot);
  if (has_faulted) {
    add_suspects(process, reader.record(), log, dump, snapshot);
    note_nameless_kernels(snapshot);
    const auto fits = [&](const Suspect& it) {
      return dump == nullptr || dump->symbol.empty() || it.kernel.name == dump->kernel.name;
    };
    return std::ranges::any_of(snapshot.gpu_work->suspects, fits);
  }
  if (auto refused = find_refused_launch(log)) snapshot.gpu_work = GpuWork{.refused = std::move(refused)};
  return false;
}

}  // namespace

void add_gpu_work(const Process& process, const RecordReader& reader, const EventNamer& namer, const GpuDump* dump,
                  Snapshot& snapshot) {
  const record::Record& record = reader.record();
  const TargetFacts& facts = process.facts();
  const bool may_have_failed = snapshot.ending || facts.exit_status || facts.works_on_after_fault || dump != nullptr;
  snapshot.recording->fence = FenceReader(process, record.fence).coverage();
  if (!may_have_failed) return;
  add_assertion(record, snapshot);

  bool has_launch = false;
  bool lacks_names = false;
  if (record.work != 0) {
    const WorkReader work(process, record.work, namer);
    has_launch = add_launches(process, reader, namer, work, dump, snapshot);
    narrow_to_tensor(work, snapshot);
    lacks_names = dump != nullptr && has_nameless_launch(work);
    // Under the fence, neither the frameworks' sums nor the GPU's are those of the job itself.
    const bool can_judge_memory = snapshot.ending && record.fence == 0;
    if (const record::Refusal refusal = work.refusal(); refusal.request.time != 0 && can_judge_memory)
      snapshot.memory_refusal = describe_refusal(work, refusal);
    if (facts.is_in_trial) snapshot.races = LaunchLog(process, reader, work, namer).find_races();
    if (snapshot.gpu_work || snapshot.memory_refusal) std::ranges::move(work.gaps(), std::back_inserter(snapshot.gaps));
  }
  if (dump != nullptr && !has_launch) {
    if (record.launches != 0) snapshot.recording->launch = find_old_launch(process, record, namer, *dump);
    if (!snapshot.recording->launch && (record.launches != 0 || record.work != 0))
      snapshot.gaps.emplace_back(lacks_names ? kNeedsNewerDriver : kNoLaunchFits);
    add_lives_of_arguments(process, reader, namer, snapshot);
  }
  if (!snapshot.ending && has_swallowed_error(record, snapshot)) snapshot.ending = Ending::went_on;
}

}  // namespace cuda_why
