#include "capture/work/suspects.hpp"

#include <fmt/core.h>

#include "knowledge/kernel_faults.hpp"
#include "recorder/dump_settings.hpp"
#include "support/names.hpp"
#include "support/path.hpp"
#include "support/text.hpp"
#include "system/file.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostSuspects = 8;
constexpr size_t kMostLaunchesCompared = 65'536;
constexpr std::string_view kArgumentsNotKnown =
    "The kernel had just been launched with several sets of arguments, and the dump does not show with which it "
    "faulted.";

// Oldest first. Of a graph's many replays, only the first and the last are opened.
std::vector<LoggedLaunch> launches_where(const LaunchLog& log, auto is_wanted) {
  const std::vector<LoggedOperation>& queued = log.work().queued();
  std::map<Address, size_t> last_replays;
  for (size_t index = 0; index < queued.size(); ++index) {
    if (queued[index].kind == record::OperationKind::replay) last_replays[queued[index].object] = index;
  }
  std::set<Address> opened;
  std::vector<LoggedLaunch> launches;
  for (size_t index = 0; index < queued.size() && launches.size() < kMostLaunchesCompared; ++index) {
    const LoggedOperation& operation = queued[index];
    if (!is_wanted(index)) continue;
    if (operation.kind == record::OperationKind::launch) launches.push_back({operation, index});
    if (operation.kind != record::OperationKind::replay) continue;
    if (!opened.insert(operation.object).second && last_replays[operation.object] != index) continue;
    for (LoggedOperation& captured : log.work().captured_into(operation.object))
      launches.push_back({.operation = std::move(captured), .index = index, .is_in_graph = true});
  }
  return launches;
}

// "a.cu:9: void k(int *): block: [1,0,0], thread: [5,0,0] Assertion `i < n` failed."
class FailedAssertion {
 public:
  FailedAssertion(const Process& process, std::string_view text) : row_(assertion_in_message(text)) {
    static const Pattern line(
        R"(^(?P<file>[^:]*):\d+: (?:(?P<function>.*): )?block: \[(?P<block>[\d,]+)\], thread: \[(?P<thread>[\d,]+)\])");
    const auto match = line.find(text);
    if (!match) return;
    function_ = last_part_of(bare_name(before((*match)["function"], " [with ")));
    file_ = replace_all(base_name((*match)["file"]), ".", "_");
    block_ = numbers_in((*match)["block"]);
    thread_ = numbers_in((*match)["thread"]);
    // Triton names no function, but its file has the kernel's source.
    constexpr size_t kLargestSource = 1 << 20;
    if ((*match)["file"].ends_with(".py"))
      python_source_ =
          read_file(process.file_system().local(std::string((*match)["file"])), kLargestSource).value_or("");
  }

  AssertionMatch match(const LoggedKernel& kernel, const record::LaunchShape& shape) const {
    if (kernel.symbol.empty() || !lies_within(block_, shape.grid_size) || !lies_within(thread_, shape.block_size))
      return AssertionMatch::none;
    const bool is_its_function = !function_.empty() && last_part_of(bare_name(kernel.name)) == function_;
    if (is_its_function || contains(python_source_, fmt::format("def {}(", kernel.symbol))) return AssertionMatch::name;
    // nvcc puts the file's name into that of an anonymous namespace.
    const bool is_of_kind = row_ != nullptr && row_->found_in ? row_->found_in->occurs_in(kernel.name)
                                                              : !file_.empty() && contains(kernel.symbol, file_ + "_");
    return is_of_kind ? AssertionMatch::kind : AssertionMatch::none;
  }

 private:
  static std::string last_part_of(const std::string& name) { return name.substr(name.find_last_of(':') + 1); }

  static std::vector<uint32_t> numbers_in(std::string_view text) {
    std::vector<uint32_t> numbers;
    for (const std::string_view each : split(text, ",")) numbers.push_back(parse_int(each).value_or(0));
    return numbers;
  }

  static bool lies_within(const std::vector<uint32_t>& place, const std::array<uint32_t, 3>& sizes) {
    return place.size() != sizes.size() || std::ranges::equal(place, sizes, std::less{});
  }

  const Assertion* row_;
  std::string function_;
  std::string file_;
  std::string python_source_;
  std::vector<uint32_t> block_;
  std::vector<uint32_t> thread_;
};

// A suspect before its stacks and arguments are named, which is slow.
struct Lead {
  const LoggedLaunch* launch;
  Suspect suspect;
  bool has_freed_memory = false;
  bool is_named_by_dump = false;
  bool has_other_arguments = false;  // In another launch from that place.

  auto suspicion() const {
    return std::tuple(is_named_by_dump, suspect.assertion == AssertionMatch::name,
                      suspect.assertion == AssertionMatch::kind, suspect.is_users, has_freed_memory,
                      !suspect.has_finished_before);
  }
};

auto place_and_grid(const LoggedLaunch& launch) {
  return std::tuple(launch.operation.site, launch.operation.kernel, launch.operation.shape.grid_size);
}

// One for each kernel and place. It is the first launch from there, unless a later one is more suspect.
std::vector<Lead> leads_among(const std::vector<LoggedLaunch>& unfinished, const LaunchLog& log,
                              const FailedAssertion& assertion, std::string_view dumped_symbol) {
  std::set<decltype(place_and_grid(unfinished.front()))> finished;
  for (const LoggedLaunch& each : launches_where(log, [&](size_t index) { return log.order().has_finished(index); }))
    finished.insert(place_and_grid(each));

  std::vector<Lead> leads;
  std::map<std::pair<record::SiteIndex, record::KernelIndex>, size_t> by_place;
  for (const LoggedLaunch& launch : unfinished) {
    Lead lead{.launch = &launch,
              .suspect = {.is_users = log.is_users(launch.operation),
                          .has_finished_before = finished.contains(place_and_grid(launch)),
                          .assertion = assertion.match(log.kernel_of(launch), launch.operation.shape)},
              .has_freed_memory = log.was_given_freed_memory(launch),
              .is_named_by_dump = !dumped_symbol.empty() && log.kernel_of(launch).symbol == dumped_symbol};
    const auto [known, is_new] = by_place.try_emplace({launch.operation.site, launch.operation.kernel}, leads.size());
    if (is_new) {
      leads.push_back(std::move(lead));
      continue;
    }
    Lead& earlier = leads[known->second];
    lead.suspect.count = ++earlier.suspect.count;
    earlier.has_other_arguments |= earlier.launch->operation.bytes != launch.operation.bytes;
    lead.has_other_arguments = earlier.has_other_arguments;
    if (lead.suspicion() > earlier.suspicion()) earlier = std::move(lead);
  }
  std::ranges::stable_sort(leads, std::greater{}, &Lead::suspicion);
  return leads;
}

// With dumps on, the wait for a kernel that ended with a bad store succeeds. So the last waits prove nothing.
size_t operations_before_doubt(const std::vector<LoggedOperation>& queued) {
  const auto is_recent = [&](const LoggedOperation& it) {
    return it.time + dump_settings::kLongestDelay >= queued.back().time;
  };
  return static_cast<size_t>(std::ranges::find_if(queued, is_recent) - queued.begin());
}

bool fits_dump(const LoggedLaunch& launch, const LoggedKernel& kernel, const GpuDump& dump) {
  const auto as_unsigned = [](int size) { return static_cast<uint32_t>(size); };
  const auto is_same_in_dump = [&](const gpu::ParameterPlace& place) {
    const std::string_view dumped = slice(dump.parameters, place.offset, place.size);
    const std::string_view logged = slice(launch.operation.bytes, place.offset, place.size);
    return dumped.size() != logged.size() || dumped == logged;
  };
  return !dump.symbol.empty() && kernel.symbol == dump.symbol &&
         std::ranges::all_of(kernel.parameters, is_same_in_dump) &&
         std::ranges::equal(launch.operation.shape.grid_size, dump.kernel.grid_size, {}, {}, as_unsigned);
}

}  // namespace

void add_suspects(const Process& process, const record::Record& record, const LaunchLog& log, const GpuDump* dump,
                  Snapshot& snapshot) {
  const std::vector<LoggedOperation>& queued = log.work().queued();
  const size_t trusted = dump != nullptr ? operations_before_doubt(queued) : queued.size();
  const StreamOrder order = log.order_of_first(trusted);
  const auto is_unfinished = [&](size_t index) {
    const bool is_on_that_gpu = record.fault_context == 0 || queued[index].context == record.fault_context;
    return is_on_that_gpu && (index >= trusted || !order.has_finished(index));
  };
  const std::vector<LoggedLaunch> unfinished = launches_where(log, is_unfinished);
  const FailedAssertion assertion(process, c_string({record.assertion.data(), record.assertion.size()}));
  std::vector<Lead> leads = leads_among(unfinished, log, assertion, dump != nullptr ? dump->symbol : "");

  GpuWork& work = snapshot.gpu_work.emplace();
  work.suspect_count = leads.size();
  leads.resize(std::min(leads.size(), kMostSuspects));
  for (Lead& lead : leads) {
    lead.suspect.kernel = log.describe_kernel(*lead.launch);
    lead.suspect.launch = log.describe_launch(*lead.launch);
    // Most of those launches did finish well, so the first is no more likely than any other.
    if (lead.is_named_by_dump && lead.has_other_arguments && !lead.has_freed_memory) {
      lead.suspect.kernel.arguments.clear();
      add_once(snapshot.gaps, std::string(kArgumentsNotKnown));
    }
    work.suspects.push_back(std::move(lead.suspect));
  }

  for (size_t index = 0; index < queued.size(); ++index) {
    const bool is_open_replay = queued[index].kind == record::OperationKind::replay && is_unfinished(index);
    if (!is_open_replay || !log.work().captured_into(queued[index].object).empty()) continue;
    work.has_unseen_launches = true;
    snapshot.gaps.emplace_back("A graph was running whose kernels are not known: it was not captured from a stream.");
    break;
  }
}

bool add_launch_of_dump(const LaunchLog& log, const GpuDump& dump, Snapshot& snapshot) {
  std::vector<LoggedLaunch> launches =
      launches_where(log, [&](size_t index) { return !log.order().has_finished(index); });
  std::erase_if(launches, [&](const LoggedLaunch& each) { return !fits_dump(each, log.kernel_of(each), dump); });
  if (launches.empty()) return false;

  // The first would have run first. The other places that fit are only counted.
  std::set<record::SiteIndex> places;
  for (const LoggedLaunch& each : launches) places.insert(each.operation.site);
  snapshot.recording->launch = log.describe_launch(launches.front());
  snapshot.recording->launch->other_places = places.size() - 1;
  if (!launches.front().operation.bytes.empty())
    snapshot.kernel->arguments = log.describe_kernel(launches.front()).arguments;
  return true;
}

}  // namespace cuda_why
