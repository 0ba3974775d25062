#include <csignal>

#include "analysis/causes/causes.hpp"

namespace cuda_why {

Lead out_of_memory(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::device_memory, ErrorKind::host_memory});
  if (error == nullptr && !crash.died_of(SIGKILL)) return std::nullopt;
  const bool on_device = error != nullptr && error->kind == ErrorKind::device_memory;
  Finding finding = error == nullptr ? found(Confidence::possible,
                                             "The process was killed from outside, which is what the kernel and job "
                                             "schedulers do when memory runs out.")
                    : crash.caller != nullptr
                        ? found(Confidence::likely, "{} asked for more {} memory than was left.",
                                capitalised(culprit(crash)), on_device ? "GPU" : "host")
                        : found(Confidence::likely, "{} memory ran out.", on_device ? "GPU" : "Host");
  finding.evidence.add("{}", error != nullptr ? said(*error) : "It died of SIGKILL.");
  if (crash.fault_in(RegionKind::null_page))
    finding.evidence.add("The later fault near address 0 fits a failed allocation that went unchecked.");
  if (!on_device && crash.frame_named("std::string::*|std::basic_string::*") != nullptr)
    finding.against.add("The request was for a string, whose length is more likely garbage than large.");
  const Message* last = crash.snapshot.messages.empty() ? nullptr : &crash.snapshot.messages.back();
  if (error != nullptr && last != nullptr && !recognise_error(last->type + " " + last->text)) {
    finding.against.add("The program went on, and ended with another complaint: {}", abbreviate(last->text, 200));
  }
  if (error == nullptr) finding.next_step = "On that machine: dmesg | grep -i 'killed process'";
  finding.fixes.add(
      "{}", on_device ? "Use less at once (a smaller batch), and see in nvidia-smi what else holds the GPU's memory."
                      : "Use less at once (fewer workers, a smaller batch), or raise the job's memory limit. If the "
                        "size is absurd, look for a negative or uninitialised count.");
  return finding;
}

}  // namespace cuda_why
