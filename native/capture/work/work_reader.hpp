// Reads the tensors and operations of recorder/work_layout.hpp. Nothing in them is trusted.
#pragma once

#include "capture/record/name_events.hpp"
#include "gpu/arguments.hpp"
#include "recorder/work_layout.hpp"

namespace cuda_why {

struct LoggedOperation : record::Operation {
  std::string bytes;  // Its parameters. Empty if newer ones have taken their place.

  bool is_work() const;  // A launch, a replay or a copy.
};

struct LoggedKernel {
  std::string symbol;  // Empty if the driver did not say.
  std::string name;
  std::vector<gpu::ParameterPlace> parameters;
};

// A tensor that is alive, or one of the last that were freed.
struct LoggedTensor : record::Tensor {
  uint64_t freed_time = UINT64_MAX;
  record::SiteIndex freed_site = record::kUnknownSite;

  bool holds(Address pointer) const { return pointer - address < size; }
  bool was_alive_at(uint64_t moment) const { return time <= moment && moment < freed_time; }
};

Pool pool_of(record::Pool pool);

// Each list is read when it is first asked for, and is oldest first.
class WorkReader {
 public:
  WorkReader(const Process& process, Address work, const EventNamer& namer);

  const std::vector<LoggedOperation>& queued() const;
  uint64_t forgotten_operations() const;  // Those that were queued before the first that is kept.
  std::vector<LoggedOperation> captured_into(Address graph) const;
  const LoggedKernel& kernel(record::KernelIndex index) const;

  const std::vector<LoggedTensor>& tensors() const;  // And the driver's blocks.
  record::Refusal refusal() const;
  std::vector<std::string> gaps() const;

  record::Site site(record::SiteIndex index) const;
  Event event_at(record::SiteIndex index, uint64_t time) const;
  Life life_of(const LoggedTensor& tensor) const;  // Without its end.
  std::optional<SourceLine> loop_of(record::SiteIndex index) const;

 private:
  template <class T>
  T field(size_t offset) const {
    return process_.get<T>(work_ + offset).value_or(T{});
  }

  const Process& process_;
  Address work_;
  const EventNamer& namer_;
  mutable std::optional<std::vector<LoggedOperation>> queued_;
  mutable std::optional<std::vector<LoggedOperation>> captured_;
  mutable std::optional<std::vector<LoggedTensor>> tensors_;
  mutable std::map<record::KernelIndex, LoggedKernel> kernels_;
  mutable std::map<record::SiteIndex, Event> events_;
};

}  // namespace cuda_why
