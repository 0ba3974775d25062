#include "analysis/causes/causes.hpp"

namespace cuda_why {
namespace {

Lead in_host_callback(const Crash& crash) {
  if (!crash.in_callback() || (!crash.is_bad_access() && crash.error({ErrorKind::double_free}) == nullptr))
    return std::nullopt;
  const Buffer* data = find_where(crash.snapshot.buffers, [](const Buffer& buffer) {
    return buffer.role == "callback data" &&
           (buffer.region == RegionKind::freed_chunk || buffer.region == RegionKind::released_block);
  });
  const bool is_ordinary = crash.fault_in(RegionKind::null_page) || crash.fault_in(RegionKind::past_buffer) ||
                           crash.fault_in(RegionKind::library) || crash.fault_in(RegionKind::device_reservation) ||
                           (crash.fault_in(RegionKind::unloaded_library) && crash.is_wild_jump()) ||
                           crash.fault_in(RegionKind::stack_guard);
  const Life* memory = crash.faulted_allocation();
  const bool is_observed = (data != nullptr && data->region == RegionKind::freed_chunk) ||
                           crash.fault_in(RegionKind::freed_chunk) ||
                           (memory != nullptr && memory->destroyed && memory->kind != "device-memory");
  Finding finding = found(is_observed                      ? Confidence::certain
                          : is_ordinary && data == nullptr ? Confidence::possible
                                                           : Confidence::likely,
                          "The host callback {} {} memory that was freed after the callback was queued.",
                          culprit(crash), is_observed ? "used" : "seems to have used");
  finding.evidence.add(
      "It ran on the driver's callback thread: later than the code that queued it, which does not wait.");
  if (data != nullptr) finding.evidence.add("Its argument {:#x} {}.", data->address, region_phrase({data->region}));
  finding.evidence.add("{}", fault_sentence(crash));

  finding.fixes.add(
      "Let the callback own what it uses: pass it a heap-allocated copy, or reference (a shared_ptr, a Tensor), that "
      "it releases itself.");
  finding.fixes.add(
      "Or, from the calling side, keep the data until the stream has been synchronised (cudaStreamSynchronize, "
      "torch.cuda.synchronize).");
  return finding;
}

Lead on_driver_thread(const Crash& crash) {
  const Family* owner = crash.stacks.front().started_by;
  if (owner == nullptr || owner->id != "driver" || !crash.is_bad_access()) return std::nullopt;
  Finding finding = found(Confidence::possible,
                          "The driver faulted on its own thread, where it finishes queued work. A host buffer may have "
                          "been freed before an asynchronous copy was done.");
  finding.evidence.add("None of the program's code is on this thread.");
  finding.evidence.add("{}", fault_sentence(crash));
  finding.fixes.add(
      "Keep every host buffer that was given to an ...Async call until its stream has been synchronised.");
  return finding;
}

}  // namespace

Lead async_lifetime(const Crash& crash) { return first_of(crash, {in_host_callback, on_driver_thread}); }

}  // namespace cuda_why
