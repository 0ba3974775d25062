// What is recorded before and after each call that comes through a thunk. Start at cuda_why_record_call, at the end.
//
// The rare steps are `noinline`, which keeps their events of 256 bytes out of the stack frame of every call.
#include "recorder/fence/calls.hpp"
#include "cuda_libraries/tables/nccl.hpp"
#include "recorder/catch/stops.hpp"
#include "recorder/frameworks/pytorch.hpp"
#include "recorder/intercept/redirect.hpp"
#include "recorder/intercept/thunks.hpp"
#include "recorder/record/collectives.hpp"
#include "recorder/record/creations.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/event.hpp"
#include "recorder/record/kernel_faults.hpp"
#include "recorder/record/kernels.hpp"
#include "recorder/record/library_reasons.hpp"
#include "recorder/record/neighbours.hpp"
#include "recorder/record/notes.hpp"
#include "recorder/record/objects.hpp"
#include "recorder/record/operations.hpp"
#include "recorder/record/tensors.hpp"

namespace cuda_why::recorder {
namespace {

using enum Effect;

constexpr int kOutOfMemory = 2;

constinit thread_local bool is_inside_misuse = false;

// Its success changes no object's life. These are the calls that programs make most.
bool only_uses_objects(const KnownFunction& known) {
  return known.has_effect(uses, polls, starts_collective) || is_operation(known);
}

// Its object should be alive when it is called.
bool takes_existing_object(const KnownFunction& known) { return only_uses_objects(known) || known.effect == destroys; }

// A program cleans up on its way out too, and the runtime looks functions up for itself.
bool success_shows_recovery(const KnownFunction& known) {
  return !known.has_effect(cleans_up, destroys, unmaps, releases_primary, resets_primary, looks_up_function);
}

bool is_allocation(const KnownFunction& known) {
  return is_memory(known.object.kind) && known.has_effect(creates, creates_in_context, creates_from_pool);
}

bool is_failure(const KnownFunction& known, int status) { return status != 0 && status != known.statuses.unfinished; }

// The upper half of the register of an int is undefined.
uint64_t value_of(const Call& call, const Operand& operand) {
  const uint64_t word = call.argument(operand.slot);
  return is_integer_handle(operand.kind) ? static_cast<uint32_t>(word) : word;
}

BadCall* note_if_destroyed(const Call& call, const Operand& operand) {
  if (operand.kind == Kind::unknown) return nullptr;
  const uint64_t address = value_of(call, operand);
  return may_be_dead(operand.kind, address) ? note_misuse(operand.kind, address, call.function()) : nullptr;
}

// The entry that was made if the call has been given a destroyed object, or null.
BadCall* check_for_misuse(const Call& call, const KnownFunction& known) {
  // What a misused handle holds is misused in turn, which is not worth a second entry.
  if (is_inside_misuse) return nullptr;
  BadCall* misuse = takes_existing_object(known) ? note_if_destroyed(call, known.object) : nullptr;
  return misuse != nullptr ? misuse : note_if_destroyed(call, known.also_uses);
}

int pass_on(const Call& call) { return fence::is_on() ? fence::forward(call) : call.forward(); }

// The address is given up before the call, because another thread may be handed it before the call returns.
[[gnu::noinline]] int forward_destruction(const Call& call) {
  const Operand& object = call.known().object;
  const uint64_t address = value_of(call, object);
  const uint64_t serial = address != 0 ? begin_destruction(object.kind, address, event_here(call.function())) : 0;
  if (serial != 0 && object.kind == Kind::device_memory) note_freed_block(address, call.function());
  if (object.kind == Kind::module || object.kind == Kind::library) forget_kernels();
  const int status = pass_on(call);
  if (serial == 0) return status;
  if (is_failure(call.known(), status)) {
    cancel_destruction(address, serial);
  } else {
    finish_destruction(address, serial);
  }
  return status;
}

int forward(const Call& call, Effect effect) {
  if (effect == destroys) return forward_destruction(call);
  if (effect == starts_driver) return start_driver(call);
  if (effect != launches && effect != launches_by_config) return pass_on(call);
  prefetch_for_launch(call);
  return are_neighbours_watched ? launch_and_compare_neighbours(call) : pass_on(call);
}

// What is newer than the call may belong to a context that another thread has started since.
void end_context(const Call& call, uint64_t context, uint64_t serial_before_call) {
  // Only now is it known that this release was the last.
  if (are_calls_checked && call.known().effect == releases_primary)
    stop_if_context_is_watched(call.known().name, context);
  const Event event = event_here(call.function());
  destroy_objects_of(context, serial_before_call, event);
  forget_kernels();
  forget_tensors();
  if (fence::is_on()) fence::forget_context(context);
  note_milestone({.kind = MilestoneKind::reset, .event = event});
}

void forget_what_it_held(const Call& call, uint64_t serial_before_call) {
  const Kind kind = call.known().object.kind;
  if (kind == Kind::module || kind == Kind::library) forget_kernels();
  if (kind == Kind::context) end_context(call, call.object_argument(), serial_before_call);
  if (kind == cuda_libraries::nccl::kCommunicator) forget_communicator(call.object_argument());
}

// cuGetProcAddress(name, &function, ...) is how the runtime reaches the driver, so it is made to hand out thunks.
void intercept_found_function(const Call& call) {
  const KnownFunction* wanted = function_wanted(&at<char>(call.argument(0)));
  if (wanted == nullptr) return;
  auto& function = at<uint64_t>(call.argument(1));
  function = thunk_for(function, *wanted);
}

[[gnu::noinline]] void note_success(const Call& call, uint64_t serial_before_call) {
  const KnownFunction& known = call.known();
  const auto device = static_cast<int>(call.argument(0));  // Only of the calls about a primary context.
  switch (known.effect) {
    case cleans_up:
    case queues_callback: return;
    case looks_up_function: return intercept_found_function(call);
    case starts_driver: return listen_to_driver_log();
    case may_create: return doubt(known.object.kind);
    case destroys: return forget_what_it_held(call, serial_before_call);
    case unmaps:
      note_unmapped_blocks(call.object_argument(), call.argument_after_object(), call.function());
      return destroy_range(call.object_argument(), call.argument_after_object(), event_here(call.function()));
    case releases_primary:
      if (is_primary_context_active(device)) return;  // It has other users.
      return end_context(call, primary_context(device), serial_before_call);
    case resets_primary: return end_context(call, primary_context(device), serial_before_call);
    case adds_node: return note_graph_node(call);
    default: return note_creation(call);
  }
}

[[gnu::noinline]] void note_failure(const Call& call, int status) {
  const KnownFunction& known = call.known();
  if (known.effect == looks_up_function) return;  // The runtime asks for functions that only newer drivers have.
  const uint64_t size_asked_for = is_allocation(known) ? call.argument_after_object() : 0;
  const BadCall failure{.address = size_asked_for, .status = status, .call = event_here(call.function())};
  read_library_reason(known);
  note_error(failure, "", call.arguments());
  if (!known.statuses.are_cuda_errors) return;
  if (is_operation(known)) note_failed_operation(call, status);
  if (is_sticky(status)) note_fault();
  if (is_sticky(status)) wait_for_dump();
  const bool gpu_is_full = status == kOutOfMemory && is_allocation(known) && known.object.kind == Kind::device_memory;
  if (gpu_is_full) note_refused_block(size_asked_for, call.function());
  if (status == kShuttingDown) note_late_call(failure);
}

// PyTorch makes a dozen of these calls for each matrix product, and destroys what it made before it returns.
int forward_unrecorded(const Call& call) {
  const int status = call.forward();
  if (status == 0 && call.known().effect == creates)
    forget_object(call.known().object.kind, at<uint64_t>(call.object_argument()));
  return status;
}

Caller caller_of(const Call& call) { return {call.known().name, call.open.return_address}; }

// A freed allocation's address may lie inside a newer one, so for memory the stop waits for the driver's answer.
[[gnu::noinline]] void stop_before_call(const Call& call, const BadCall* misuse) {
  const KnownFunction& known = call.known();
  if (misuse != nullptr && !is_memory(misuse->kind)) stop_for_misuse(caller_of(call), *misuse);
  if (known.has_effect(destroys, unmaps)) stop_if_watched(known.name, value_of(call, known.object));
  if (known.effect == destroys && known.object.kind == Kind::context)
    stop_if_context_is_watched(known.name, call.object_argument());
  if (known.effect == resets_primary)
    stop_if_context_is_watched(known.name, primary_context(static_cast<int>(call.argument(0))));
}

[[gnu::noinline]] void stop_after_failure(const Call& call, const BadCall* misuse, int status) {
  const KnownFunction& known = call.known();
  if (misuse != nullptr && is_memory(misuse->kind)) stop_for_refused_misuse(caller_of(call), *misuse, status);
  const bool is_shutting_down = known.statuses.are_cuda_errors && status == kShuttingDown;
  if (!is_shutting_down && known.effect != looks_up_function) stop_for_failure(caller_of(call), status);
}

}  // namespace

// Every thunk comes here. It returns what the real function does.
extern "C" [[gnu::used]] int cuda_why_record_call(const Call& call) {
  const KnownFunction& known = call.known();
  if (has_withdrawn() || known.effect == concerns_fence) return pass_on(call);
  if (known.effect == gives_last_error) return forward_last_error(call);
  if (is_descriptor(known.object.kind) && is_in_pytorch(call.open.return_address)) return forward_unrecorded(call);
  if (known.statuses.last_error != cuda_libraries::LastError::none) note_reason("", 0);

  BadCall* misuse = check_for_misuse(call, known);
  if (misuse != nullptr) is_inside_misuse = true;
  if (known.effect == starts_collective) note_collective(call);
  if (known.effect == queues_callback) note_queued_callback(call);
  if (are_calls_checked) stop_before_call(call, misuse);
  const uint64_t serial_before_call = only_uses_objects(known) ? 0 : newest_serial();
  const bool is_wait = known.has_effect(waits_for_gpu, waits_for_event, polls);
  const uint64_t operations_before_call = is_wait ? operations_so_far() : 0;

  const int status = forward(call, known.effect);

  if (misuse != nullptr) {
    is_inside_misuse = false;
    end_misuse(*misuse, status);
  }
  if (is_failure(known, status)) {
    note_failure(call, status);
    if (are_calls_checked) stop_after_failure(call, misuse, status);
    return status;
  }
  if (success_shows_recovery(known)) note_recovery();
  if (known.effect != polls) ++the_record.progress;
  if (is_operation(known) || known.effect == polls) note_operation(call, status, operations_before_call);
  if (!only_uses_objects(known)) note_success(call, serial_before_call);
  return status;
}

}  // namespace cuda_why::recorder
