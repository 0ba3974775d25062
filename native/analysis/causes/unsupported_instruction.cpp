#include <csignal>

#include "analysis/causes/causes.hpp"

namespace cuda_why {

Lead unsupported_instruction(const Crash& crash) {
  if (!crash.died_of(SIGILL) || crash.was_sent() || (!crash.is_text() && crash.snapshot.signal->sender))
    return std::nullopt;
  const auto& instruction = crash.snapshot.instruction;
  const auto& cpu = crash.snapshot.cpu;
  const std::string extension = instruction ? instruction->extension : "";
  const bool aborts_by_trap =
      !instruction && crash.frames().size() > 1 &&
      contains_any(lower(crash.frames().front().name), {"abort", "panic", "trap", "unreachable"});
  if ((instruction && instruction->is_trap) || (cpu && has(cpu->present, extension)) || aborts_by_trap)
    return std::nullopt;
  if (!crash.is_text() && instruction && extension.empty()) return std::nullopt;

  const ViewFrame* top = crash.frames().empty() ? nullptr : crash.frames().data();
  const std::string library = file_name(top != nullptr ? top->library : nullptr);
  const bool is_proven = cpu && has(cpu->absent, extension);
  Finding finding = found(is_proven                        ? Confidence::certain
                          : instruction || crash.is_text() ? Confidence::likely
                                                           : Confidence::possible,
                          "{} was compiled for a newer CPU than this one{}. CUDA and the GPU are not involved.",
                          capitalised(library), extension.empty() ? "" : ": it uses " + extension);
  finding.blame = top;
  if (instruction && !instruction->text.empty()) {
    finding.evidence.add("The CPU refused `{}`{}.", instruction->text,
                         extension.empty() ? "" : ", which needs " + extension);
  } else {
    finding.evidence.add("The CPU refused an instruction in {}.", who(top));
    finding.next_step = "See whether it is a trap (ud2) or needs a CPU extension; in gdb, at the crash: x/i $pc";
  }
  if (is_proven) finding.evidence.add("The crashed CPU ({}) lacks {}.", cpu->description, extension);
  finding.fixes.add(
      "Rebuild {} for this CPU: drop -march=native and flags such as -mavx2, or build it on this machine.", library);
  finding.fixes.add(
      "If you cannot rebuild it, install a build for older CPUs, or run on a CPU with {}. A virtual machine may be "
      "hiding it: see /proc/cpuinfo.",
      extension.empty() ? "the extension" : extension);
  return finding;
}

}  // namespace cuda_why
