#include "analysis/crash.hpp"

#include <csignal>

#include "analysis/history.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/cuda_errors.hpp"
#include "knowledge/signals.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr uint64_t kLargestObject = 1 << 20;
constexpr double kLongestReaction = 1;  // Seconds from an error to the abort that it causes.

}  // namespace

Crash::Crash(const Snapshot& facts) : snapshot(facts) {
  static const Thread kNoThread;
  for (const Thread& thread : snapshot.threads) stacks.push_back(view_stack(snapshot, thread));
  if (stacks.empty()) stacks.push_back(view_stack(snapshot, kNoThread));
  phase = stacks.front().phase;
  if (phase == Phase::running && snapshot.python && snapshot.python->shutting_down) phase = Phase::python_exit;
  locate_fault();
  read_errors();
  read_recorded_error();
}

// A program that prints a failed call's status and aborts leaves no message behind, but the recorder saw the status.
void Crash::read_recorded_error() {
  if (!snapshot.recording || !snapshot.recording->crash_time || !is_abort() || was_sent() || !snapshot.messages.empty())
    return;
  for (const Trouble& failure : snapshot.recording->errors) {
    const Thread& thread = failure.call.thread;
    if (!failure.is_current || thread.id != stacks.front().thread->id || thread.frames.empty() ||
        *snapshot.recording->crash_time - failure.call.time > kLongestReaction)
      continue;
    if (const CudaError* known = error_returned(thread.frames.front().function, failure.status))
      errors.push_back({.kind = known->kind, .quote = failure_phrase(snapshot, failure), .is_recorded = true});
  }
}

// A warning was survived, so it counts only where nothing else accounts for the end.
void Crash::read_errors() {
  const auto was_survived = [](const Message& message) {
    return message.origin == MessageOrigin::log && is_warning(message.text);
  };
  const bool failed_elsewhere = site != nullptr && site->role == Role::code && !sounds_like_gpu(site->name);
  const bool has_other_account = failed_elsewhere || !std::ranges::all_of(snapshot.messages, was_survived);
  for (const Message& message : snapshot.messages) {
    if (has_other_account && was_survived(message)) continue;
    const std::string_view separator = message.type.empty() || message.text.empty() ? "" : ": ";
    if (auto known = recognise_error(message.type + std::string(separator) + message.text))
      errors.push_back(std::move(*known));
  }
  // After a kernel has faulted every CUDA call fails, whatever it says.
  const auto sticky = std::ranges::find(errors, ErrorKind::kernel_fault, &KnownError::kind);
  if (sticky != errors.end()) errors.erase(std::next(sticky), errors.end());
}

void Crash::locate_fault() {
  const std::span<const ViewFrame> all(frames());
  const auto first = std::ranges::find_if(
      all, [](const ViewFrame& frame) { return frame.role != Role::system && frame.role != Role::wild; });
  if (first == all.end()) return;
  site = &*first;
  caller = find_where(all, [](const ViewFrame& frame) { return frame.is_caller(); });
  // Frames beyond a signal handler are what the signal interrupted, not what faulted.
  const bool past_handler = std::any_of(all.begin(), first, [](const ViewFrame& frame) {
    return frame.native != nullptr && frame.native->is_signal_return;
  });
  if (!site->is_cuda() || past_handler || was_sent()) return;
  cuda_frames = {first, std::find_if(first, all.end(), ends_cuda_call)};
  for (const ViewFrame& frame : cuda_frames) {
    if (frame.role == Role::cuda_api) api = &frame;
  }
}

bool Crash::in_callback() const {
  const Family* owner = stacks.front().started_by;
  return owner != nullptr && owner->id == "driver" && caller != nullptr && !was_sent();
}

std::string Crash::api_name() const { return api != nullptr ? cuda_why::api_name(api->name) : ""; }

bool Crash::is_bad_access() const {
  if (snapshot.signal) return is_memory_fault(*snapshot.signal) || (is_text() && died_of(SIGSEGV) && !was_sent());
  return !is_abort() && !frames().empty() && (errors.empty() || error({ErrorKind::host_memory_error}) != nullptr);
}

bool Crash::is_abort() const {
  return snapshot.signal ? died_of(SIGABRT) : faulted_while(Duty::raising) || faulted_while(Duty::throwing);
}

bool Crash::was_refused() const { return died_of(SIGSEGV) && snapshot.signal->code == SEGV_ACCERR; }

bool Crash::is_wild_jump() const {
  if (snapshot.instruction && snapshot.instruction->access) return snapshot.instruction->access == Access::execute;
  return is_text() && is_bad_access() && frames().size() > 1 && frames()[0].role == Role::wild &&
         frames()[1].role != Role::wild && frames()[0].native != nullptr &&
         (!fault_address() || fault_address() == frames()[0].native->pc);
}

bool Crash::was_sent() const {
  return snapshot.signal && snapshot.signal->sender && snapshot.pid && snapshot.signal->sender != snapshot.pid;
}

std::optional<Address> Crash::fault_address() const {
  if (!is_bad_access()) return std::nullopt;
  if (snapshot.signal && snapshot.signal->address) return snapshot.signal->address;
  return snapshot.instruction ? snapshot.instruction->address : std::nullopt;
}

bool Crash::fault_in(RegionKind kind) const {
  if (snapshot.fault_region) return snapshot.fault_region->kind == kind;
  const auto address = fault_address();
  return address && ((kind == RegionKind::null_page && *address < kNullPageEnd) ||
                     (kind == RegionKind::impossible && *address >> 56 != 0));
}

bool Crash::faulted_while(Duty duty) const {
  for (const ViewFrame& frame : frames()) {
    if (frame.duty == duty) return true;
    if (&frame == site) break;
  }
  return false;
}

// The driver rounds some pointers down before it uses them.
bool Crash::faulted_near(Address pointer) const {
  const auto address = fault_address();
  return (address && *address - (pointer & ~Address{15}) + 16 < kLargestObject) ||
         (snapshot.instruction && snapshot.instruction->base_value == pointer);
}

const KnownError* Crash::error(std::initializer_list<ErrorKind> kinds) const {
  return find_where(errors, [&](const KnownError& known) { return has(kinds, known.kind); });
}

const KnownError* Crash::cuda_error() const {
  return find_where(errors, [](const KnownError& known) { return is_from_cuda(known.kind); });
}

const Handle* Crash::doubtful_handle() const {
  return find_where(snapshot.handles,
                    [](const Handle& handle) { return handle.state == HandleState::freed || handle.is_reused; });
}

const Life* Crash::dead_handle() const {
  if (!snapshot.recording || was_sent()) return nullptr;
  // An address's later life follows its earlier one.
  for (const Handle& handle : snapshot.handles) {
    const Life* last = nullptr;
    for (const Life& life : snapshot.recording->lives) {
      if (life.kind == handle.kind && life.address == handle.address) last = &life;
    }
    if (last != nullptr && last->destroyed && handle.state == HandleState::freed) return last;
  }
  // Another thread's destroying call may not have returned yet.
  const Trouble* misuse = find_where(snapshot.recording->misuses, [&](const Trouble& each) {
    return each.is_current && each.life && each.life->destroyed && each.call.thread.id == stacks.front().thread->id;
  });
  return misuse != nullptr ? &*misuse->life : nullptr;
}

const Life* Crash::faulted_allocation() const {
  const Life* memory = snapshot.recording && snapshot.recording->memory ? &*snapshot.recording->memory : nullptr;
  if (memory == nullptr || !memory->destroyed) return memory;
  const bool is_still_vacant = fault_in(RegionKind::device_reservation) || fault_in(RegionKind::device_gap) ||
                               fault_in(RegionKind::inaccessible) || fault_in(RegionKind::unmapped) ||
                               fault_in(RegionKind::released_block);
  return is_still_vacant && memory->kind != "registered-memory" ? memory : nullptr;
}

const ViewFrame* Crash::frame_named(std::string_view pattern) const {
  return find_where(frames(),
                    [&](const ViewFrame& frame) { return !frame.name.empty() && matches(frame.name, pattern); });
}

const StackView* Crash::exiting_thread() const {
  return find_where(std::span(stacks).subspan(1), [](const StackView& stack) {
    return stack.phase == Phase::exit || stack.phase == Phase::python_exit;
  });
}

}  // namespace cuda_why
