#include "capture/work/stream_order.hpp"

#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostQueues = 256;  // Further streams share the last, and so are taken to be in order.
constexpr Address kLegacyStream = 1;

void merge_into(std::vector<uint16_t>& clock, const std::vector<uint16_t>& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t i = 0; i < other.size(); ++i) clock[i] = std::max(clock[i], other[i]);
}

bool covers(const std::vector<uint16_t>& clock, size_t queue, size_t operation) {
  return queue < clock.size() && clock[queue] > operation;
}

}  // namespace

StreamOrder::StreamOrder(std::span<const LoggedOperation> operations, uint64_t first_number,
                         const std::set<Address>& non_blocking)
    : clocks_(operations.size()) {
  using enum record::OperationKind;
  for (size_t index = 0; index < operations.size(); ++index) {
    const LoggedOperation& operation = operations[index];
    queue_of_.push_back(queue_for(operation, non_blocking));
    if (operation.kind == event_finished) {
      const auto record = latest_records_.find(operation.object);
      if (record != latest_records_.end()) merge_into(host_, clocks_[record->second]);
    } else if (has(std::array{stream_finished, context_finished}, operation.kind)) {
      wait(operation, index, operation.object - std::min(operation.object, first_number));
    } else if (operation.kind != overwrite) {
      enqueue(operation, index);
    }
  }
}

bool StreamOrder::is_before(size_t earlier, size_t later) const {
  return covers(clocks_[later], queue_of_[earlier], earlier);
}

bool StreamOrder::has_finished(size_t operation) const { return covers(host_, queue_of_[operation], operation); }

// Each context has a default stream of its own.
size_t StreamOrder::queue_for(const LoggedOperation& operation, const std::set<Address>& non_blocking) {
  const Address stream = operation.stream == kLegacyStream ? 0 : operation.stream;
  const auto known = std::ranges::find_if(queues_, [&](const Queue& queue) {
    return queue.stream == stream && (stream != 0 || queue.context == operation.context);
  });
  if (known != queues_.end()) return static_cast<size_t>(known - queues_.begin());
  if (queues_.size() < kMostQueues) queues_.push_back({operation.context, stream, !non_blocking.contains(stream)});
  return queues_.size() - 1;
}

bool StreamOrder::takes_turns(const Queue& one, const Queue& other) {
  const bool has_default_stream = one.stream == 0 || other.stream == 0;
  return &one == &other || (has_default_stream && one.context == other.context && one.is_blocking && other.is_blocking);
}

// The last of its operations whose index is below `end`.
void StreamOrder::merge_last_of(const Queue& queue, size_t end, Clock& clock) const {
  const auto after = std::ranges::lower_bound(queue.operations, end);
  if (after != queue.operations.begin()) merge_into(clock, clocks_[*std::prev(after)]);
}

void StreamOrder::enqueue(const LoggedOperation& operation, size_t index) {
  const size_t own = queue_of_[index];
  Clock clock = host_;
  for (const Queue& queue : queues_) {
    if (takes_turns(queues_[own], queue)) merge_last_of(queue, index, clock);
  }
  const auto record = latest_records_.find(operation.object);
  if (operation.kind == record::OperationKind::event_wait && record != latest_records_.end())
    merge_into(clock, clocks_[record->second]);
  if (operation.kind == record::OperationKind::event_record) latest_records_[operation.object] = index;

  clock.resize(queues_.size());
  clock[own] = static_cast<uint16_t>(index + 1);
  clocks_[index] = std::move(clock);
  queues_[own].operations.push_back(index);
}

void StreamOrder::wait(const LoggedOperation& operation, size_t index, size_t end) {
  const Queue& own = queues_[queue_of_[index]];
  const bool is_for_context = operation.kind == record::OperationKind::context_finished;
  for (const Queue& queue : queues_) {
    const bool is_covered = is_for_context ? queue.context == operation.context : &queue == &own;
    if (is_covered) merge_last_of(queue, end, host_);
  }
}

}  // namespace cuda_why
