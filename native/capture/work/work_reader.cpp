#include "capture/work/work_reader.hpp"

#include <fmt/core.h>

#include "capture/python/frames.hpp"
#include "support/names.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

using record::Work;

constexpr size_t kTensorsOffset = offsetof(Work, tensors);
constexpr size_t kKernelsOffset = offsetof(Work, kernels);

// The parts of a ring that were never used are not read.
template <class Ring>
auto read_ring(const Process& process, Address address) {
  using Entry = typename decltype(Ring::entries)::value_type;
  constexpr size_t kSize = std::tuple_size_v<decltype(Ring::entries)>;
  const uint64_t added = process.word(address).value_or(0);
  std::vector<Entry> entries(std::min<uint64_t>(added, kSize));
  entries.resize(process.read(address + offsetof(Ring, entries), bytes_of(entries)) / sizeof(Entry));
  if (entries.size() == kSize)
    std::rotate(entries.begin(), entries.begin() + static_cast<ptrdiff_t>(added % kSize), entries.end());
  return entries;
}

template <class Log>
std::vector<LoggedOperation> read_log(const Process& process, Address address) {
  const uint64_t bytes_added = process.word(address + offsetof(Log, bytes_added)).value_or(0);
  std::vector<LoggedOperation> operations;
  for (const record::Operation& operation : read_ring<decltype(Log::operations)>(process, address)) {
    LoggedOperation& logged = operations.emplace_back(LoggedOperation{operation});
    const bool is_overwritten = bytes_added - operation.parameters > Log::kBytes;
    if (is_overwritten || operation.parameter_bytes > record::kMostParameterBytes) continue;
    logged.bytes =
        process.bytes(address + offsetof(Log, bytes) + operation.parameters % Log::kBytes, operation.parameter_bytes);
  }
  return operations;
}

std::vector<LoggedTensor> read_tensors(const Process& process, Address table) {
  using record::Tensors;
  std::vector<LoggedTensor> tensors;
  for (const record::FreedTensor& freed :
       read_ring<decltype(Tensors::freed)>(process, table + offsetof(Tensors, freed)))
    tensors.push_back({freed.tensor, freed.time, freed.site});
  for (size_t index = 0; index < record::kTensorBuckets; ++index) {
    const auto bucket =
        process.get<record::TensorBucket>(table + offsetof(Tensors, live) + index * sizeof(record::TensorBucket));
    for (size_t way = 0; bucket && way < record::kTensorWays; ++way) {
      if (bucket->keys[way] != 0) tensors.push_back({bucket->tensors[way]});
    }
  }
  std::ranges::sort(tensors, {}, &LoggedTensor::time);
  return tensors;
}

}  // namespace

bool LoggedOperation::is_work() const {
  using enum record::OperationKind;
  return has(std::array{launch, replay, copy}, kind);
}

Pool pool_of(record::Pool pool) {
  switch (pool) {
    case record::Pool::pytorch: return Pool::pytorch;
    case record::Pool::cupy: return Pool::cupy;
    default: return Pool::driver;
  }
}

WorkReader::WorkReader(const Process& process, Address work, const EventNamer& namer)
    : process_(process), work_(work), namer_(namer) {}

const std::vector<LoggedOperation>& WorkReader::queued() const {
  if (!queued_) queued_ = read_log<decltype(Work::queued)>(process_, work_ + offsetof(Work, queued));
  return *queued_;
}

uint64_t WorkReader::forgotten_operations() const { return field<uint64_t>(offsetof(Work, queued)) - queued().size(); }

std::vector<LoggedOperation> WorkReader::captured_into(Address graph) const {
  if (!captured_) captured_ = read_log<decltype(Work::captured)>(process_, work_ + offsetof(Work, captured));
  std::vector<LoggedOperation> launches;
  std::ranges::copy_if(*captured_, std::back_inserter(launches),
                       [&](const LoggedOperation& each) { return each.is_instantiated != 0 && each.object == graph; });
  return launches;
}

const LoggedKernel& WorkReader::kernel(record::KernelIndex index) const {
  constexpr size_t kLongestSymbol = 4096;
  const auto [known, is_new] = kernels_.try_emplace(index);
  LoggedKernel& kernel = known->second;
  if (!is_new || index == record::kUnknownKernel || index >= record::kKernels) return kernel;
  const auto signature = field<record::KernelSignature>(kKernelsOffset + offsetof(record::Kernels, signatures) +
                                                        index * sizeof(record::KernelSignature));
  kernel.symbol =
      process_.text(work_ + kKernelsOffset + offsetof(record::Kernels, names) + signature.name, kLongestSymbol);
  kernel.name = demangle(kernel.symbol);
  for (size_t i = 0; i < std::min<size_t>(signature.count, record::kMostParameters); ++i)
    kernel.parameters.push_back({signature.offsets[i], signature.sizes[i]});
  return kernel;
}

const std::vector<LoggedTensor>& WorkReader::tensors() const {
  if (!tensors_) tensors_ = read_tensors(process_, work_ + kTensorsOffset);
  return *tensors_;
}

record::Refusal WorkReader::refusal() const {
  return field<record::Refusal>(kTensorsOffset + offsetof(record::Tensors, refusal));
}

std::vector<std::string> WorkReader::gaps() const {
  std::vector<std::string> gaps;
  if (field<uint64_t>(offsetof(Work, site_count)) + 1 >= record::kSites)
    gaps.emplace_back("The recorder ran out of room for stacks, so some tensors and launches have no line.");
  if (const auto untracked = field<uint64_t>(kTensorsOffset + offsetof(record::Tensors, untracked)))
    gaps.push_back(fmt::format("The recorder had no room for {}.", count_of(untracked, "tensor")));
  return gaps;
}

record::Site WorkReader::site(record::SiteIndex index) const {
  if (index == record::kUnknownSite || index >= record::kSites)
    return {.event = {.function = record::kNoFunction}, .loop_call = record::kNoCall};
  return field<record::Site>(offsetof(Work, sites) + index * sizeof(record::Site));
}

Event WorkReader::event_at(record::SiteIndex index, uint64_t time) const {
  const auto [known, is_new] = events_.try_emplace(index);
  if (is_new) {
    const record::Site recorded = site(index);
    known->second = namer_.name(recorded.event);
    known->second.is_in_backward_pass = recorded.is_in_backward_pass != 0;
    known->second.thread.id.reset();  // Any thread may use a site.
  }
  Event event = known->second;
  event.time = in_seconds(time);
  return event;
}

Life WorkReader::life_of(const LoggedTensor& tensor) const {
  return {.kind = HandleKind::device_memory,
          .address = tensor.address,
          .size = tensor.size,
          .created = event_at(tensor.site, tensor.time),
          .pool = pool_of(tensor.pool)};
}

std::optional<SourceLine> WorkReader::loop_of(record::SiteIndex index) const {
  const record::Site recorded = site(index);
  if (recorded.loop_call >= recorded.event.python.size()) return std::nullopt;
  const auto lines = name_python_calls(process_, {&recorded.event.python[recorded.loop_call], 1});
  return lines.empty() ? std::nullopt : std::optional(lines.front());
}

}  // namespace cuda_why
