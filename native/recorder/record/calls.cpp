// What is recorded before and after each call that comes through a thunk.
#include <utility>

#include "recorder/intercept/thunks.hpp"
#include "recorder/record/contexts.hpp"
#include "recorder/record/event.hpp"
#include "recorder/record/notes.hpp"
#include "recorder/record/objects.hpp"

namespace cuda_why::recorder {
namespace {

constexpr int kShuttingDown = 4;  // These two are the same in the driver and the runtime.
constexpr int kNotReady = 600;
constexpr int kNcclInProgress = 7;

constinit thread_local Trouble* current_error = nullptr;
constinit thread_local bool is_inside_misuse = false;

bool is_driver_or_runtime(const KnownFunction& known) { return known.name[2] <= 'Z' || known.name[3] == 'a'; }

bool has_failed(const KnownFunction& known, int status) {
  return status != 0 && status != kNotReady && !(known.object.kind == Kind::nccl && status == kNcclInProgress);
}

// What a misused handle holds is misused in turn, which is not worth a second entry.
Trouble* note_misuse_of(const Call& call, const Operand& operand) {
  if (operand.kind == Kind::none || is_inside_misuse) return nullptr;
  const uint64_t address = call.argument(operand.slot);
  return may_be_dead(operand.kind, address) ? note_misuse(operand.kind, address, call.function) : nullptr;
}

void note_creation(const Call& call) {
  const Kind kind = call.known().object.kind;
  const size_t slot = call.known().object.slot;
  const uint64_t first = call.argument(slot);
  const uint64_t second = call.argument(slot + 1);
  const auto create = [&](uint64_t address, uint64_t size, uint64_t context = 0) {
    add_object({kind, address, size, context}, event_here(call.function));
  };
  if (first == 0) return;
  switch (call.known().effect) {
    case Effect::creates: return create(at<uint64_t>(first), is_memory(kind) ? second : 0);
    case Effect::creates_in_context:
      return create(at<uint64_t>(first), is_memory(kind) ? second : 0, current_context());
    case Effect::creates_pitched:
      return create(at<uint64_t>(first), at<uint64_t>(second) * call.argument(3), current_context());
    case Effect::creates_several:
      for (int i = 0; i < static_cast<int>(second); ++i) create(at<uint64_t>(first + i * sizeof first), 0);
      return;
    case Effect::retains_primary: set_primary_context(static_cast<int>(second), at<uint64_t>(first)); [[fallthrough]];
    case Effect::shares:
      if (!add_owner(kind, at<uint64_t>(first))) create(at<uint64_t>(first), 0);
      return;
    case Effect::registers: return create(first, second, current_context());
    case Effect::overwrites: return forget_object(kind, first);
    case Effect::queues: return create(first, second);
    case Effect::queues_node: return create(at<uint64_t>(first), at<uint64_t>(first + sizeof first));
    default: return;
  }
}

// What is newer than the call may belong to a context that another thread has started since.
void end_context(const Call& call, uint64_t context, uint64_t newest) {
  const Event event = event_here(call.function);
  destroy_objects_of(context, newest, event);
  note_milestone({.kind = MilestoneKind::reset, .event = event});
}

[[gnu::noinline]] void note_success(const Call& call, uint64_t newest) {
  const KnownFunction& known = call.known();
  const auto device = static_cast<int>(call.argument(0));
  switch (known.effect) {
    case Effect::resolves:
      if (const KnownFunction* wanted = find_function(&at<char>(call.argument(0))))
        at<uint64_t>(call.argument(1)) = thunk_for(at<uint64_t>(call.argument(1)), *wanted);
      return;
    case Effect::releases_primary:
      if (is_primary_context_active(device)) return;
      [[fallthrough]];
    case Effect::resets_primary: return end_context(call, primary_context(device), newest);
    case Effect::destroys:
      if (known.object.kind == Kind::context) end_context(call, call.argument(0), newest);
      return;
    default: return note_creation(call);
  }
}

[[gnu::noinline]] void note_failure(const Call& call, int status) {
  if (call.known().effect == Effect::resolves) return;  // The runtime asks for functions that only newer drivers have.
  const Trouble failure{.status = status, .call = event_here(call.function)};
  if (current_error != nullptr) current_error->is_current = false;
  current_error = note_error(failure);
  if (status == kShuttingDown && is_driver_or_runtime(call.known())) note_late_call(failure);
}

// The address is given up before the call, because another thread may be handed it before the call returns.
[[gnu::noinline]] int forward_destruction(const Call& call) {
  const uint64_t address = call.argument(call.known().object.slot);
  const uint64_t serial =
      address != 0 ? begin_destruction(call.known().object.kind, address, event_here(call.function)) : 0;
  const int status = call.forward();
  if (serial != 0) end_destruction(address, serial, !has_failed(call.known(), status));
  return status;
}

}  // namespace

extern "C" [[gnu::used]] int cuda_why_record_call(const Call& call) {
  const KnownFunction& known = call.known();
  const bool takes_object = known.effect == Effect::uses || known.effect == Effect::destroys;
  Trouble* misuse = takes_object ? note_misuse_of(call, known.object) : nullptr;
  if (misuse == nullptr) misuse = note_misuse_of(call, known.other);
  if (misuse != nullptr) is_inside_misuse = true;

  const uint64_t newest = known.effect != Effect::uses ? newest_serial() : 0;
  const int status = known.effect == Effect::destroys ? forward_destruction(call) : call.forward();

  if (misuse != nullptr) {
    is_inside_misuse = false;
    end_misuse(*misuse, status);
  }
  if (has_failed(known, status)) {
    note_failure(call, status);
    return status;
  }
  if (current_error != nullptr) std::exchange(current_error, nullptr)->is_current = false;
  if (known.effect != Effect::uses) note_success(call, newest);
  return status;
}

}  // namespace cuda_why::recorder
