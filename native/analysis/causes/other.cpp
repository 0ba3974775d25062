#include <csignal>

#include "analysis/causes/causes.hpp"

namespace cuda_why {
namespace {

Lead trap(const Crash& crash) {
  const auto& instruction = crash.snapshot.instruction;
  if (!instruction || !instruction->is_trap) return std::nullopt;
  Finding finding =
      found(Confidence::likely, "{} stopped the program on purpose, with a trap instruction. The CPU lacks nothing.",
            capitalised(who(crash.site)));
  finding.evidence.add("The instruction is `{}`, which compilers put where code must not arrive.", instruction->text);
  finding.fixes.add(
      "Look there for a failed check, __builtin_trap or __builtin_unreachable, or a function that ends without its "
      "return value (-Wreturn-type).");
  return finding;
}

Lead division_in_cuda(const Crash& crash) {
  if (!crash.died_of(SIGFPE) || !crash.in_cuda()) return std::nullopt;
  Finding finding = found(Confidence::possible, "{} divided by zero.", capitalised(call_phrase(crash)));
  finding.evidence.add("SIGFPE came from inside it, where sizes and the handle's device properties are divisors.");
  finding.fixes.add("Check that no dimension, stride or count that {} passes is 0, and that the handle is still alive.",
                    culprit(crash));
  return finding;
}

Lead shrunken_file(const Crash& crash) {
  if (!crash.died_of(SIGBUS) || (!crash.fault_in(RegionKind::mapped_file) && !crash.fault_in(RegionKind::library)))
    return std::nullopt;
  const std::string& path = crash.snapshot.fault_region->path;
  if (path.starts_with("/dev/")) return std::nullopt;
  Finding finding =
      found(Confidence::likely, "The mapped file {} is shorter than its mapping, or could not be read.", path);
  finding.evidence.add("{}", fault_sentence(crash));
  finding.fixes.add(
      "Do not overwrite or truncate it while it is in use (write a new file and rename it), and check its disk for "
      "space and errors.");
  return finding;
}

Lead refused_ordinary_instruction(const Crash& crash) {
  const auto& instruction = crash.snapshot.instruction;
  const auto& cpu = crash.snapshot.cpu;
  if (!crash.died_of(SIGILL) || !instruction || !cpu || !has(cpu->present, instruction->extension)) return std::nullopt;
  Finding finding = found(Confidence::possible, "The CPU refused `{}` although it has {}.", instruction->text,
                          instruction->extension);
  finding.evidence.add("The crashed CPU is {}.", cpu->description);
  finding.fixes.add(
      "Check that the kernel or hypervisor has the extension switched on (/proc/cpuinfo), and that the process did not "
      "move to another machine.");
  return finding;
}

Lead lost_peer(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::peer_lost});
  if (error == nullptr || crash.is_bad_access()) return std::nullopt;
  Finding finding = found(Confidence::possible, "This process gave up because another of its job had died or hung.");
  finding.evidence.add("{}", said(*error));
  finding.fixes.add("Look for the rank that failed first.");
  finding.next_step = "Give the cores and logs of all the ranks to: cuda-why batch DIR";
  return finding;
}

}  // namespace

Lead other(const Crash& crash) {
  return first_of(crash, {trap, division_in_cuda, shrunken_file, refused_ordinary_instruction, lost_peer});
}

}  // namespace cuda_why
