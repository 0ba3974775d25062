#include <csignal>

#include "analysis/causes/causes.hpp"

namespace cuda_why {

Lead shared_memory_exhausted(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::shared_memory});
  const bool is_bus_error = crash.died_of(SIGBUS) && !crash.was_sent();
  const bool in_mapping = is_bus_error && crash.fault_in(RegionKind::shared_memory);
  const ViewFrame* user =
      !is_bus_error || !crash.is_text() ? nullptr : find_where(crash.frames(), [](const ViewFrame& frame) {
        return contains_any(lower(frame.name),
                            {"shm", "shared_mem", "sharedmem", "share_memory", "_new_shared", "btl_sm", "btl_vader"}) ||
               (frame.family != nullptr && frame.family->id == "nccl");
      });
  const bool is_bare = is_bus_error && crash.is_text() && crash.frames().empty();
  if (error == nullptr && !in_mapping && user == nullptr && !is_bare) return std::nullopt;

  Finding finding =
      found(error != nullptr || !is_bare ? Confidence::likely : Confidence::possible,
            "/dev/shm is full or too small: the kernel had no page to give when shared memory was first touched.");
  if (error != nullptr) finding.evidence.add("{}", said(*error));
  if (is_bus_error) finding.evidence.add("SIGBUS is how a mapped file says that it has no page there.");
  if (in_mapping) finding.evidence.add("{}", fault_sentence(crash));
  if (user != nullptr) finding.evidence.add("The fault is under {}, which uses shared memory.", who(user));
  finding.fixes.add(
      "Enlarge it: docker run --shm-size=8g (or --ipc=host); in Kubernetes, mount an emptyDir with medium Memory on "
      "/dev/shm.");
  finding.fixes.add(
      "Or use less: fewer DataLoader workers, NCCL_SHM_DISABLE=1, and no files left in /dev/shm by earlier runs.");
  return finding;
}

}  // namespace cuda_why
