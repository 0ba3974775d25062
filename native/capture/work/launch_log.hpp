// The logged launches, each with what its arguments pointed to at that moment.
#pragma once

#include "capture/work/fence_reader.hpp"
#include "capture/work/stream_order.hpp"

namespace cuda_why {

// A launch that was queued, or that a queued graph holds.
struct LoggedLaunch {
  LoggedOperation operation;
  size_t index;  // In the log: its own, or its graph's replay's.
  bool is_in_graph = false;
};

class LaunchLog {
 public:
  LaunchLog(const Process& process, const RecordReader& record, const WorkReader& work, const EventNamer& namer);

  const WorkReader& work() const { return work_; }
  const StreamOrder& order() const { return order_; }
  StreamOrder order_of_first(size_t operations) const;
  const LoggedKernel& kernel_of(const LoggedLaunch& launch) const { return work_.kernel(launch.operation.kernel); }
  bool is_users(const LoggedOperation& launch) const;  // Its kernel is not a framework's, nor one of NVIDIA's.
  bool was_given_freed_memory(const LoggedLaunch& launch) const;

  Kernel describe_kernel(const LoggedLaunch& launch) const;
  Launch describe_launch(const LoggedLaunch& launch) const;
  // A later copy out of one of its buffers, if no other kernel had been given that buffer in between.
  std::optional<Event> first_read_after(const LoggedLaunch& launch) const;
  std::vector<UnorderedUses> find_races() const;  // A few, those with a known write first.

 private:
  struct Block {
    RecordedObject object;
    uint64_t created;
    uint64_t destroyed;
  };

  // A tensor or a block, from when it was made.
  struct Buffer {
    Address address;
    uint64_t size;
    uint64_t time;

    bool is_among_arguments_of(const LoggedOperation& operation) const;
  };

  uint64_t time_of(const LoggedLaunch& launch) const { return work_.queued()[launch.index].time; }
  bool is_pytorchs(const LoggedLaunch& launch) const { return kernel_of(launch).symbol.starts_with("_ZN2at"); }
  bool is_unmapped_tensor(const LoggedLaunch& launch, Address pointer) const;
  bool is_real_argument(const LoggedLaunch& launch, const KernelArgument& argument) const;
  std::vector<KernelArgument> split(const LoggedLaunch& launch) const;
  const Block* find_block(Address pointer, uint64_t time) const;
  Life name_block(const Block& block, uint64_t time) const;
  const LoggedTensor* tensor_holding(Address pointer, uint64_t time) const;
  std::optional<Buffer> buffer_holding(Address pointer, uint64_t time) const;
  std::optional<size_t> last_use_of(const Buffer& buffer, size_t before) const;
  bool writes(size_t index, const Buffer& buffer) const;
  EarlierUse name_use(size_t index, const Buffer& buffer, size_t later) const;
  std::optional<UnorderedUses> describe_race(Address pointer, size_t earlier, size_t later) const;
  void add_memory(const LoggedLaunch& launch, KernelArgument& argument) const;
  void add_earlier_uses(const LoggedLaunch& launch, KernelArgument& argument) const;
  uint64_t bytes_overwritten_by(size_t launch, Address tensor) const;
  void drop_tritons_arguments(const LoggedLaunch& launch, Kernel& kernel) const;
  Event event_of(const LoggedOperation& operation, size_t index) const;

  const Process& process_;
  const WorkReader& work_;
  const EventNamer& namer_;
  std::vector<RecordedObject> objects_;
  std::vector<Block> blocks_;  // Oldest first.
  StreamOrder order_;
  FenceReader fence_;
};

}  // namespace cuda_why
