#include "analysis/causes/causes.hpp"
#include "analysis/library_sets.hpp"

namespace cuda_why {

Finding unknown(const Crash& crash) {
  Finding finding =
      crash.in_cuda() && crash.caller != nullptr
          ? found(Confidence::possible, "The failure is inside {}, called by {}, but nothing here shows why.",
                  call_phrase(crash), culprit(crash))
          : found(Confidence::possible, "There is too little here to name a cause.");
  finding.cause = "unknown";
  finding.evidence.add("{}", fault_sentence(crash));
  for (const KnownError& error : std::span(crash.errors).first(std::min<size_t>(crash.errors.size(), 3)))
    finding.evidence.add("{}", said(error));

  const Snapshot& snapshot = crash.snapshot;
  if (crash.phase == Phase::running && crash.stacks.front().thread->complete && crash.exiting_thread() == nullptr) {
    finding.evidence.add("Ruled out: the order of start-up and exit; the process was doing neither.");
  }
  if (snapshot.load_order_known && crash.in_cuda() && find_clashes(snapshot).empty())
    finding.evidence.add("Ruled out: parts of cuBLAS, cuDNN or TensorRT from different releases.");
  if (snapshot.forked == false && crash.in_cuda()) finding.evidence.add("Ruled out: a forked child.");
  for (const Handle& handle : snapshot.handles) {
    if (handle.state == HandleState::live)
      finding.evidence.add("The {} handle given to {} looks alive: {}.", handle.kind, handle.api, handle.basis);
  }
  return finding;
}

}  // namespace cuda_why
