#include "analysis/causes/causes.hpp"

namespace cuda_why {

Lead gpu_fault(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::kernel_fault, ErrorKind::gpu_hardware});
  if (error == nullptr) return std::nullopt;
  const bool is_hardware = error->kind == ErrorKind::gpu_hardware;
  Finding finding = found(Confidence::certain, "{} The error sticks, so {} only noticed it.",
                          is_hardware ? "The GPU reported a fault of its own." : "A kernel faulted on the GPU.",
                          crash.caller != nullptr ? culprit(crash) : "the call that failed");
  finding.evidence.add("{}", said(*error));
  if (is_hardware) {
    finding.fixes.add(
        "Look up the Xid number in `dmesg | grep -i xid`, check `nvidia-smi -q -d ECC`, and try another GPU.");
    return finding;
  }
  finding.fixes.add("Find the kernel and its line: compute-sanitizer PROGRAM (build with -lineinfo).");
  finding.fixes.add("Or run with CUDA_LAUNCH_BLOCKING=1, so that the error is reported at the launch that caused it.");
  return finding;
}

}  // namespace cuda_why
