#include "recorder/record/operations.hpp"

#include <algorithm>

#include "recorder/crash/call_in.hpp"
#include "recorder/frameworks/pytorch.hpp"
#include "recorder/intercept/redirect.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/kernels.hpp"
#include "recorder/record/notes.hpp"
#include "recorder/record/tensors.hpp"

namespace cuda_why::recorder {
namespace {

// The start of CUlaunchConfig.
struct LaunchConfig {
  LaunchShape shape;
  uint64_t stream;
};

struct LaunchCall {
  uint64_t kernel;
  LaunchConfig config;
  uint64_t arguments;  // An array of pointers to them, or 0.
};

constinit std::atomic<int> open_captures = 0;
constinit bool has_refusals = false;
constinit thread_local uint64_t last_context = 0;

// cuLaunchKernel(kernel, grid x, y, z, block x, y, z, shared bytes, stream, arguments, extra), or
// cuLaunchKernelEx(&config, kernel, arguments, extra)
LaunchCall read_launch(const Call& call) {
  if (call.known().effect == Effect::launches_by_config)
    return {call.argument(1), at<LaunchConfig>(call.argument(0)), call.argument(2)};
  const auto number = [&](size_t slot) { return static_cast<uint32_t>(call.argument(slot)); };
  const LaunchShape shape{{number(1), number(2), number(3)}, {number(4), number(5), number(6)}, number(7)};
  return {call.argument(0), {shape, call.argument(8)}, call.argument(9)};
}

// The argument of that kind, or 0 if the call takes none.
uint64_t operand_of(const Call& call, Kind kind) {
  for (const Operand& operand : {call.known().object, call.known().also_uses}) {
    if (operand.kind == kind) return call.argument(operand.slot);
  }
  return 0;
}

Operation operation_on(uint64_t stream, OperationKind kind) {
  last_context = current_context();
  return {.context = last_context, .stream = stream, .kind = kind};
}

// `write_parameters` is given room for them.
void add_to_log(auto& log, Operation operation, auto write_parameters) {
  const Lock lock(work_lock);
  if (!lock) return;
  operation.time = next_moment();
  operation.parameters = log.bytes_added;
  write_parameters(&log.bytes[log.bytes_added % log.kBytes]);
  log.bytes_added += operation.parameter_bytes;
  next_of(log.operations) = operation;
}

bool is_captured(uint64_t stream) { return open_captures.load(std::memory_order_relaxed) > 0 && is_capturing(stream); }

void copy_arguments(const KernelSignature& signature, uint64_t arguments, uint8_t* to) {
  for (size_t i = 0; i < signature.count; ++i) {
    const void* argument = at<const void*>(arguments + i * sizeof(void*));
    // Most are one word, and a copy of a fixed size needs no call.
    if (signature.sizes[i] == sizeof(uint64_t)) {
      std::memcpy(to + signature.offsets[i], argument, sizeof(uint64_t));
    } else {
      std::memcpy(to + signature.offsets[i], argument, signature.sizes[i]);
    }
  }
}

// The driver may have refused the launch for one of these.
bool are_readable(const KernelSignature& signature, uint64_t arguments) {
  for (size_t i = 0; i < signature.count; ++i) {
    const uint64_t pointer = arguments + i * sizeof(void*);
    if (!is_readable(pointer) || !is_readable(at<uint64_t>(pointer))) return false;
  }
  return true;
}

bool is_frameworks(const KernelSignature& signature, const Call& launch) {
  return signature.is_pytorchs != 0 || is_in_kernel_library(launch.open.return_address);
}

void note_launch(WorkTables& tables, const Call& call, int status) {
  const LaunchCall launch = read_launch(call);
  Operation operation =
      operation_on(launch.config.stream, status == 0 ? OperationKind::launch : OperationKind::refused_launch);
  operation.shape = launch.config.shape;
  operation.status = static_cast<uint16_t>(status);
  operation.kernel = kernel_of(tables, launch.kernel);
  KernelSignature& signature = tables.kernels.signatures[operation.kernel];
  const NativeStack native = is_frameworks(signature, call) ? NativeStack::only_without_python : NativeStack::wanted;
  operation.site = place_here(tables, call.function(), native).site;
  // Its attention kernels, among others, do not show by their names whose they are.
  const bool may_be_pytorchs = native == NativeStack::wanted && operation.kernel != kUnknownKernel;
  if (may_be_pytorchs && is_launch_by_pytorch(tables.sites[operation.site].event)) signature.is_pytorchs = 1;

  const bool has_arguments = launch.arguments != 0 && (status == 0 || are_readable(signature, launch.arguments));
  operation.parameter_bytes = has_arguments ? signature.bytes : 0;
  const auto write_parameters = [&](uint8_t* to) {
    if (has_arguments) copy_arguments(signature, launch.arguments, to);
  };
  if (status == 0 && is_captured(operation.stream)) return add_to_log(tables.captured, operation, write_parameters);
  add_to_log(tables.queued, operation, write_parameters);
  note_launch_in_pass();
}

// cuGraphLaunch(executable, stream)
void note_replay(WorkTables& tables, const Call& call) {
  Operation operation = operation_on(call.argument(1), OperationKind::replay);
  operation.object = call.argument(0);
  operation.site = place_here(tables, call.function(), NativeStack::wanted).site;
  add_to_log(tables.queued, operation, [](uint8_t* /*to*/) {});
  note_launch_in_pass();
}

void note_copy(WorkTables& tables, const Call& call) {
  Operation operation = operation_on(operand_of(call, Kind::stream), OperationKind::copy);
  if (is_captured(operation.stream)) return;
  const std::array<uint64_t, 2> ends{call.argument(0), call.known().effect != Effect::fills ? call.argument(1) : 0};
  operation.parameter_bytes = sizeof ends;
  operation.site = place_here(tables, call.function(), NativeStack::only_without_python).site;
  add_to_log(tables.queued, operation, [&](uint8_t* to) { std::memcpy(to, ends.data(), sizeof ends); });
}

void add_order(WorkTables& tables, const Operation& operation) {
  add_to_log(tables.queued, operation, [](uint8_t* /*to*/) {});
}

void note_queued_event(WorkTables& tables, const Call& call, OperationKind kind) {
  Operation operation = operation_on(operand_of(call, Kind::stream), kind);
  operation.object = operand_of(call, Kind::event);
  if (!is_captured(operation.stream)) add_order(tables, operation);
}

OperationKind what_finished(const Call& call) {
  switch (call.known().object.kind) {
    case Kind::event: return OperationKind::event_finished;
    case Kind::unknown: return OperationKind::context_finished;
    default: return OperationKind::stream_finished;
  }
}

void note_finished(WorkTables& tables, const Call& call, uint64_t operations_before_call) {
  Operation operation = operation_on(operand_of(call, Kind::stream), what_finished(call));
  const bool is_of_event = operation.kind == OperationKind::event_finished;
  operation.object = is_of_event ? call.object_argument() : operations_before_call;

  // A loop that polls would push everything else out.
  const auto& ring = tables.queued.operations;
  const Operation& last = ring.entries[(ring.added - 1) % ring.entries.size()];
  const bool is_same_wait = last.kind == operation.kind && last.context == operation.context &&
                            last.stream == operation.stream && (!is_of_event || last.object == operation.object);
  if (!is_same_wait) add_order(tables, operation);
}

void for_each_captured_launch(WorkTables& tables, auto visit) {
  const Lock lock(work_lock);
  if (!lock) return;
  auto& ring = tables.captured.operations;
  for (size_t i = 0; i < std::min(ring.added, ring.entries.size()); ++i) visit(ring.entries[i]);
}

// cuStreamEndCapture(stream, &graph). The captured launches that had no graph yet are this one's.
void note_end_of_capture(WorkTables& tables, const Call& call) {
  --open_captures;
  if (call.argument(1) == 0) return;
  const uint64_t graph = at<uint64_t>(call.argument(1));
  for_each_captured_launch(tables, [&](Operation& launch) {
    if (launch.object == 0 && launch.is_instantiated == 0) launch.object = graph;
  });
}

// cuGraphInstantiate(&executable, graph, ...). The graph's launches pass to the executable one.
void note_instantiation(WorkTables& tables, const Call& call) {
  const uint64_t executable = at<uint64_t>(call.argument(0));
  const uint64_t graph = call.argument(1);
  for_each_captured_launch(tables, [&](Operation& launch) {
    if (launch.is_instantiated != 0) {
      if (launch.object == executable) launch.object = 0;  // It was of an earlier graph at the same address.
    } else if (launch.object == graph) {
      launch.object = executable;
      launch.is_instantiated = 1;
    }
  });
}

}  // namespace

uint64_t operations_so_far() { return the_record.work != 0 ? work_tables()->queued.operations.added : 0; }

void note_operation(const Call& call, int status, uint64_t operations_before_call) {
  WorkTables* tables = status == 0 ? work_tables() : nullptr;
  if (tables == nullptr) return;
  switch (call.known().effect) {
    case Effect::launches:
    case Effect::launches_by_config: return note_launch(*tables, call, status);
    case Effect::launches_graph: return note_replay(*tables, call);
    case Effect::copies:
    case Effect::fills: return note_copy(*tables, call);
    case Effect::copies_and_waits:
      note_copy(*tables, call);
      note_wait(call.function());
      return note_finished(*tables, call, operations_so_far());
    case Effect::waits_for_gpu: note_wait(call.function()); [[fallthrough]];
    case Effect::waits_for_event:
    case Effect::polls: return note_finished(*tables, call, operations_before_call);
    case Effect::records_event: return note_queued_event(*tables, call, OperationKind::event_record);
    case Effect::queues_wait: return note_queued_event(*tables, call, OperationKind::event_wait);
    case Effect::begins_capture: ++open_captures; return;
    case Effect::ends_capture: return note_end_of_capture(*tables, call);
    case Effect::instantiates: return note_instantiation(*tables, call);
    default: return;
  }
}

void note_failed_operation(const Call& call, int status) {
  constexpr int kInvalidValue = 1;
  constexpr int kOutOfResources = 701;
  const KnownFunction& known = call.known();
  const bool is_launch = known.has_effect(Effect::launches, Effect::launches_by_config);
  const bool is_new_work = is_launch || known.has_effect(Effect::launches_graph, Effect::copies, Effect::fills);
  if (is_new_work) report_work_after_fault();

  // After any other error the kernel's handle may be bad, and must not be asked about.
  const bool is_refusal = is_launch && (status == kInvalidValue || status == kOutOfResources);
  WorkTables* tables = is_refusal && is_readable(call.argument(0)) ? work_tables() : nullptr;
  if (tables == nullptr) return;
  has_refusals = true;
  note_launch(*tables, call, status);
}

void prefetch_for_launch(const Call& call) {
  if (the_record.work == 0) return;
  WorkTables& tables = *work_tables();
  const uint64_t handle = call.argument(call.known().effect == Effect::launches_by_config ? 1 : 0);
  const KernelSignature& signature = tables.kernels.signatures[tables.kernels_by_handle.find(handle) % kKernels];
  __builtin_prefetch(&signature);
  __builtin_prefetch(&signature.sizes);
  auto& log = tables.queued;
  __builtin_prefetch(&log.operations.entries[(log.operations.added + 1) % log.operations.entries.size()]);
  __builtin_prefetch(&log.bytes[log.bytes_added % log.kBytes]);
}

uint64_t time_of_last_operation() {
  if (operations_so_far() == 0) return 0;
  const auto& ring = work_tables()->queued.operations;
  return ring.entries[(ring.added - 1) % ring.entries.size()].time;
}

void note_overwrite(WorkTables& tables, uint64_t tensor, uint64_t length) {
  Operation operation = operation_on(0, OperationKind::overwrite);
  operation.object = tensor;
  operation.parameter_bytes = sizeof length;
  add_to_log(tables.queued, operation, [&](uint8_t* to) { std::memcpy(to, &length, sizeof length); });
}

std::span<const uint64_t> words_of_users_launch(WorkTables& tables, const Call& call, LaunchWords& room) {
  const LaunchCall launch = read_launch(call);
  if (open_captures > 0 || launch.arguments == 0) return {};
  const KernelSignature& signature = tables.kernels.signatures[kernel_of(tables, launch.kernel)];
  if (is_frameworks(signature, call)) return {};
  room = {};
  copy_arguments(signature, launch.arguments, reinterpret_cast<uint8_t*>(room.data()));
  return std::span(room).first(signature.bytes / sizeof(uint64_t));
}

bool has_refused_launches() { return has_refusals; }

void forget_refused_launches() { has_refusals = false; }

uint64_t last_context_of_thread() { return last_context; }

}  // namespace cuda_why::recorder
