#include <csignal>

#include "analysis/causes/causes.hpp"

namespace cuda_why {
namespace {

Lead sent_from_outside(const Crash& crash) {
  if (!crash.was_sent()) return std::nullopt;
  Finding finding = found(Confidence::likely, "The process did not fault: another process sent it this signal.");
  finding.evidence.add("The sender's pid is {}. The stack shows only where the process happened to be.",
                       *crash.snapshot.signal->sender);
  finding.fixes.add(
      "Look in the log of the launcher, watchdog or scheduler for why it ended the process; a timeout means that it "
      "hung here.");
  return finding;
}

bool uses_cuda(const Library& library) { return library.cuda || family_of_library(library.path) != nullptr; }

std::string_view what_it_did(const Crash& crash) {
  if (crash.fault_in(RegionKind::null_page))
    return crash.is_wild_jump() ? "called a null function pointer" : "used a null pointer";
  if (crash.fault_in(RegionKind::past_buffer)) return "ran past the end of a buffer";
  if (crash.fault_in(RegionKind::released_block) || crash.fault_in(RegionKind::freed_chunk))
    return "seems to have used freed memory";
  if (crash.died_of(SIGFPE)) return "divided by zero";
  if (crash.is_wild_jump()) return "jumped to an address that is not code";
  if (crash.is_bad_access()) return "used a bad pointer";
  const bool threw = std::ranges::any_of(
      crash.snapshot.messages, [](const Message& message) { return message.origin == MessageOrigin::exception; });
  return threw ? "threw an exception that nothing caught" : "stopped the program";
}

// Absence of CUDA frames is weak evidence where CUDA's failures reach the program as a status or a pointer.
void weigh_doubts(const Crash& crash, Finding& finding) {
  const bool has_own_words = std::ranges::any_of(crash.snapshot.messages, [](const Message& message) {
    return message.origin != MessageOrigin::log && !message.text.empty() && !sounds_like_gpu(message.text);
  });
  const bool site_uses_cuda = crash.site->library != nullptr && crash.site->library->cuda;
  if (crash.is_abort() && !has_own_words && site_uses_cuda) {
    finding.against.add("{} calls CUDA, and may have aborted on an error that it printed.",
                        file_name(crash.site->library));
    finding.next_step = "Read the last lines that the program printed, or give them to cuda-why: cuda-why LOG";
  }
  if (crash.site->trust == Trust::scan ||
      (crash.site->library != nullptr && crash.site->library->file > FileState::found)) {
    finding.against.add("The stack could not be unwound with certainty.");
  }
  const bool is_stray = crash.fault_in(RegionKind::unmapped) || crash.fault_in(RegionKind::device_gap) ||
                        crash.fault_in(RegionKind::inaccessible) || crash.fault_in(RegionKind::mapped_file);
  if (is_stray && crash.snapshot.driver_started == true)
    finding.against.add("The address could be that of CUDA memory that has been freed.");
}

Lead ordinary_fault(const Crash& crash) {
  const ViewFrame* site = crash.site;
  if (site == nullptr || crash.cuda_error() != nullptr || site->is_cuda()) return std::nullopt;
  const bool cuda_on_stack =
      std::ranges::any_of(crash.frames(), [](const ViewFrame& frame) { return frame.is_cuda(); });
  const bool may_be_static_runtime =
      site->name.empty() && site->library != nullptr && site->library->cuda && site->library->cuda->has_static_runtime;
  // Text that shows only Python's frames hides whatever native code was running.
  if (may_be_static_runtime ||
      (crash.is_text() &&
       (cuda_on_stack || sounds_like_gpu(site->name + " " + file_name(site->library)) || site->role == Role::python)))
    return std::nullopt;

  const auto& libraries = crash.snapshot.libraries;
  const bool has_no_cuda = crash.snapshot.load_order_known && std::ranges::all_of(libraries, [](const Library& l) {
                             return l.file == FileState::found && !uses_cuda(l);
                           });
  const bool is_specific = !crash.is_text() ||
                           (crash.fault_in(RegionKind::null_page) && crash.frame_named("main") != nullptr) ||
                           crash.error({ErrorKind::host_memory_error}) != nullptr;
  Finding finding = found(has_no_cuda                     ? Confidence::certain
                          : is_specific && !cuda_on_stack ? Confidence::likely
                                                          : Confidence::possible,
                          "{} {}. {}", capitalised(culprit(crash)), what_it_did(crash),
                          has_no_cuda ? "The process has no CUDA library loaded." : "Nothing points to CUDA.");
  finding.evidence.add("{}", fault_sentence(crash));
  for (const Message& message : crash.snapshot.messages) {
    if (is_warning(message.text)) continue;
    finding.evidence.add("{}: {}",
                         message.origin == MessageOrigin::exception ? "Uncaught " + message.type : "The process said",
                         abbreviate(before(message.text, "\n"), 300));
  }
  finding.evidence.add("{}", cuda_on_stack ? "CUDA called this code, but the fault is in the code itself."
                                           : "No CUDA call is on the crashing thread's stack.");
  if (crash.exiting_thread() != nullptr)
    finding.evidence.add("Another thread was ending the process, and may have destroyed what this one used.");
  if (!has_no_cuda) weigh_doubts(crash, finding);
  finding.fixes.add(
      "Debug {} as ordinary host code{}.", culprit(crash),
      crash.is_bad_access() ? "; -fsanitize=address or valgrind shows where a bad pointer came from" : "");
  if (site->library != nullptr && site->library->cuda && !crash.is_abort()) {
    finding.fixes.add(
        "If the bad value came from a CUDA call, check that call's status: a failed one leaves its outputs unset.");
  }
  return finding;
}

Lead unjoined_thread(const Crash& crash) {
  const ViewFrame* destructor = crash.frame_named("std::thread::~thread");
  if (destructor == nullptr || !crash.is_abort() || (crash.site != nullptr && crash.site < destructor))
    return std::nullopt;
  Finding finding = found(Confidence::likely, "A std::thread was destroyed before it was joined or detached.");
  finding.evidence.add("Its destructor called std::terminate.");
  finding.fixes.add("Join the thread first, or use std::jthread.");
  return finding;
}

Lead stackless_complaint(const Crash& crash) {
  const auto& messages = crash.snapshot.messages;
  const bool is_own = std::ranges::none_of(
      messages, [](const Message& message) { return sounds_like_gpu(message.type + message.text); });
  if (crash.site != nullptr || crash.error({ErrorKind::peer_lost}) != nullptr || messages.empty() || !is_own ||
      crash.cuda_error() != nullptr)
    return std::nullopt;
  Finding finding =
      found(Confidence::possible, "The program failed with a complaint of its own, which does not mention CUDA.");
  finding.evidence.add("The process said: {}", abbreviate(messages.front().type + " " + messages.front().text, 300));
  finding.fixes.add("Start from that message.");
  return finding;
}

}  // namespace

Lead not_cuda(const Crash& crash) {
  return first_of(crash, {sent_from_outside, unjoined_thread, ordinary_fault, stackless_complaint});
}

}  // namespace cuda_why
