#include "capture/work/launch_log.hpp"

#include "capture/work/member_names.hpp"
#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

using record::OperationKind;

constexpr size_t kMostArgumentsShown = 16;
constexpr size_t kLongestKernelName = 2000;
constexpr size_t kLongestTypeName = 60;

std::set<Address> non_blocking_streams(std::span<const RecordedObject> objects) {
  constexpr uint64_t kNonBlocking = 1;  // CU_STREAM_NON_BLOCKING
  std::set<Address> streams;
  for (const RecordedObject& each : objects) {
    if (each.object.kind != record::Kind::stream) continue;
    streams.erase(each.address);  // That was an earlier stream at this address.
    if ((each.object.size & kNonBlocking) != 0) streams.insert(each.address);
  }
  return streams;
}

std::vector<int> as_numbers(const std::array<uint32_t, 3>& sizes) {
  return {static_cast<int>(sizes[0]), static_cast<int>(sizes[1]), static_cast<int>(sizes[2])};
}

bool is_same_tensor(const KernelArgument& one, const KernelArgument& other) {
  return one.tensor && other.tensor && one.tensor->address == other.tensor->address;
}

}  // namespace

bool LaunchLog::Buffer::is_among_arguments_of(const LoggedOperation& operation) const {
  bool is_found = false;
  for_each_entry<Address>(operation.bytes, [&](Address word) { is_found |= word - address < size; });
  return is_found;
}

LaunchLog::LaunchLog(const Process& process, const RecordReader& record, const WorkReader& work,
                     const EventNamer& namer)
    : process_(process),
      work_(work),
      namer_(namer),
      objects_(record.all_objects()),
      order_(order_of_first(work.queued().size())),
      fence_(process, record.record().fence) {
  if (record.record().lost != 0) return;  // A block that seems to be dead may have been made again unseen.
  for (const RecordedObject& each : objects_) {
    const auto lifetime = is_memory(each.object.kind) ? process.get<record::Lifetime>(each.lifetime) : std::nullopt;
    if (lifetime)
      blocks_.push_back({each, lifetime->created.time, each.is_dead() ? lifetime->destroyed.time : UINT64_MAX});
  }
}

StreamOrder LaunchLog::order_of_first(size_t operations) const {
  return {std::span(work_.queued()).first(operations), work_.forgotten_operations(), non_blocking_streams(objects_)};
}

bool LaunchLog::is_users(const LoggedOperation& launch) const {
  const LoggedKernel& kernel = work_.kernel(launch.kernel);
  // PyTorch's own, those that torch.compile and CuPy write, and those of the template libraries that frameworks use.
  if (matches(kernel.symbol, "_ZN2at*|_ZN3c10*|triton_???_*fused*|triton_|cupy_*|*at_cuda_detail*|*pytorch_flash*"))
    return false;
  const record::Event call = work_.site(launch.site).event;
  for (const Address pc : std::span(call.frames).first(std::min<size_t>(call.depth, call.frames.size()))) {
    const Module* module = process_.module_at(pc);
    const Family* family = module != nullptr ? family_of_library(module->path) : nullptr;
    if (module == nullptr || (family != nullptr && is_one_of(family->id, {"driver", "cudart"}))) continue;
    // This is the caller of the runtime. CuPy and Triton launch the user's kernels for them.
    const bool is_frameworks = matches(module->path, "*/libtorch_cuda*|*/libc10_cuda*|*/jax*|*/libtensorflow*");
    return family == nullptr && !is_frameworks;
  }
  return false;
}

std::vector<KernelArgument> LaunchLog::split(const LoggedLaunch& launch) const {
  const LoggedKernel& kernel = kernel_of(launch);
  return gpu::split_arguments(kernel.name, launch.operation.bytes, kernel.parameters);
}

// The driver's allocation that held a pointer then, or else the last that had.
const LaunchLog::Block* LaunchLog::find_block(Address pointer, uint64_t time) const {
  const Block* best = nullptr;
  for (const Block& each : blocks_) {
    if (each.created > time) continue;
    const bool is_alive = each.destroyed > time;
    // A pointer to the end of a buffer may also be one to the start of its dead neighbour.
    const bool is_at_end = is_alive && pointer == each.object.address + each.object.object.size;
    if (is_alive && each.object.is_memory_holding(pointer)) return &each;
    const bool would_hide_live_one = best != nullptr && best->destroyed > time;
    if (is_at_end || (each.object.is_memory_holding(pointer) && !would_hide_live_one)) best = &each;
  }
  return best;
}

// It is destroyed only if it was by then.
Life LaunchLog::name_block(const Block& block, uint64_t time) const {
  Life life = namer_.name(block.object);
  if (block.destroyed > time) life.destroyed.reset();
  return life;
}

// Tensors do not overlap while they live, so the newest from before that time is the live one, if there is any.
const LoggedTensor* LaunchLog::tensor_holding(Address pointer, uint64_t time) const {
  const LoggedTensor* newest = nullptr;
  for (const LoggedTensor& each : work_.tensors()) {
    if (each.pool != record::Pool::driver && each.time <= time && each.holds(pointer)) newest = &each;
  }
  if (newest == nullptr || newest->was_alive_at(time)) return newest;
  // The fence gives a freed tensor's pages to whatever is allocated next.
  const Block* block = find_block(pointer, time);
  const bool was_replaced =
      block != nullptr && block->created > newest->time && fence_.buffer_at(block->object.address);
  return was_replaced ? nullptr : newest;
}

std::optional<LaunchLog::Buffer> LaunchLog::buffer_holding(Address pointer, uint64_t time) const {
  if (const LoggedTensor* tensor = tensor_holding(pointer, time))
    return Buffer{tensor->address, tensor->size, tensor->time};
  const Block* block = find_block(pointer, time);
  if (block == nullptr) return std::nullopt;
  return Buffer{block->object.address, block->object.object.size, block->created};
}

// PyTorch's structures have unused slots, which hold whatever was there before. Its real arguments are live tensors.
bool LaunchLog::is_real_argument(const LoggedLaunch& launch, const KernelArgument& argument) const {
  if (!argument.member_offset || !is_pytorchs(launch)) return true;
  const uint64_t time = launch.operation.time;
  if (const LoggedTensor* tensor = tensor_holding(*argument.pointer, time)) return tensor->was_alive_at(time);
  const Block* block = find_block(*argument.pointer, time);  // With another allocator, each tensor is a block.
  return block != nullptr && block->destroyed > time && block->object.address == *argument.pointer;
}

// The fence had taken its memory away before the launch, or before the graph's replay.
bool LaunchLog::is_unmapped_tensor(const LoggedLaunch& launch, Address pointer) const {
  const LoggedTensor* tensor = tensor_holding(pointer, launch.operation.time);
  const auto fenced = tensor != nullptr ? fence_.buffer_at(tensor->address) : std::nullopt;
  return fenced && fenced->is_unmapped && tensor->freed_time <= time_of(launch);
}

bool LaunchLog::was_given_freed_memory(const LoggedLaunch& launch) const {
  if (is_pytorchs(launch) && !launch.is_in_graph) return false;
  return std::ranges::any_of(split(launch), [&](const KernelArgument& argument) {
    if (!argument.pointer) return false;
    const Block* block = find_block(*argument.pointer, time_of(launch));
    const bool is_freed = block != nullptr && block->destroyed <= time_of(launch);
    return (is_freed || is_unmapped_tensor(launch, *argument.pointer)) && is_real_argument(launch, argument);
  });
}

std::optional<size_t> LaunchLog::last_use_of(const Buffer& buffer, size_t before) const {
  const std::vector<LoggedOperation>& log = work_.queued();
  for (size_t index = before; index-- > 0;) {
    if (log[index].time < buffer.time) break;
    if (log[index].is_work() && buffer.is_among_arguments_of(log[index])) return index;
  }
  return std::nullopt;
}

// Nothing says which of its arguments a kernel writes. But the first that is given a new buffer has to fill it.
bool LaunchLog::writes(size_t index, const Buffer& buffer) const {
  const LoggedOperation& use = work_.queued()[index];
  if (use.kind == OperationKind::copy) return load<Address>(use.bytes).value_or(0) - buffer.address < buffer.size;
  const bool is_whole_life_logged = work_.forgotten_operations() == 0 || work_.queued().front().time < buffer.time;
  return contains(work_.kernel(use.kernel).name, "FillFunctor") ||
         (is_whole_life_logged && !last_use_of(buffer, index));
}

EarlierUse LaunchLog::name_use(size_t index, const Buffer& buffer, size_t later) const {
  const LoggedOperation& use = work_.queued()[index];
  const std::string& name = work_.kernel(use.kernel).name;
  return {.call = event_of(use, index),
          .kernel = use.kind == OperationKind::copy ? "" : abbreviate(name.empty() ? "?" : name, kLongestKernelName),
          .stream = use.stream,
          .is_write = writes(index, buffer),
          .is_unordered = !order_.is_before(index, later)};
}

// A graph's own tensors are freed as it is captured, and their memory stays the graph's.
void LaunchLog::add_memory(const LoggedLaunch& launch, KernelArgument& argument) const {
  const uint64_t time = time_of(launch);
  const LoggedTensor* tensor = tensor_holding(*argument.pointer, launch.operation.time);
  const Block* block = find_block(*argument.pointer, time);
  if (tensor != nullptr) argument.fence = fence_.buffer_at(tensor->address);
  // A fenced tensor is in no block, though one may have been at its address before.
  const bool is_fenced_tensor = argument.fence && (block == nullptr || block->destroyed < tensor->time);
  if (block != nullptr && !is_fenced_tensor) argument.life = name_block(*block, time);
  if (block != nullptr && tensor == nullptr) argument.fence = fence_.buffer_at(block->object.address);

  const bool is_block_gone = argument.life && argument.life->destroyed;
  const bool is_gone = is_block_gone || is_unmapped_tensor(launch, *argument.pointer);
  if (argument.fence) argument.fence->is_unmapped &= is_gone;  // Or else it was freed only after the launch.
  if (tensor == nullptr) return;
  argument.tensor = work_.life_of(*tensor);
  if (tensor->freed_time <= (is_gone ? time : launch.operation.time))
    argument.tensor->destroyed = work_.event_at(tensor->freed_site, tensor->freed_time);
}

void LaunchLog::add_earlier_uses(const LoggedLaunch& launch, KernelArgument& argument) const {
  const auto buffer = buffer_holding(*argument.pointer, launch.operation.time);
  const auto last_use = buffer ? last_use_of(*buffer, launch.index) : std::nullopt;
  if (!last_use) return;
  argument.last_use = name_use(*last_use, *buffer, launch.index);

  const LoggedTensor* below = tensor_holding(buffer->address - 1, launch.operation.time);
  if (below == nullptr || launch.is_in_graph) return;
  const Buffer neighbour{below->address, below->size, below->time};
  for (auto use = last_use_of(neighbour, launch.index); use > last_use; use = last_use_of(neighbour, *use)) {
    const LoggedOperation& operation = work_.queued()[*use];
    if (operation.kind != OperationKind::launch || operation.time > below->freed_time || !is_users(operation)) continue;
    const uint64_t changed = bytes_overwritten_by(*use, buffer->address);
    if (!argument.neighbours_use || changed != 0) argument.neighbours_use = name_use(*use, neighbour, launch.index);
    if (changed == 0) continue;
    argument.overwrite = {.overrun_tensor = work_.life_of(*below), .bytes = changed};
    return;
  }
}

// What a launch was seen to overwrite is logged just before the launch itself.
uint64_t LaunchLog::bytes_overwritten_by(size_t launch, Address tensor) const {
  const std::vector<LoggedOperation>& log = work_.queued();
  for (size_t index = launch; index-- > 0;) {
    if (log[index].kind != OperationKind::overwrite) break;
    if (log[index].object == tensor) return load<uint64_t>(log[index].bytes).value_or(0);
  }
  return 0;
}

// Triton adds up to two pointers to scratch memory, which the kernel's source does not have and which are mostly null.
void LaunchLog::drop_tritons_arguments(const LoggedLaunch& launch, Kernel& kernel) const {
  constexpr int kMostAdded = 2;
  const record::Event call = work_.site(launch.operation.site).event;
  const Module* launcher = call.depth > 0 ? process_.module_at(call.frames.front()) : nullptr;
  if (launcher == nullptr || !contains(launcher->path, "/__triton_launcher.")) return;
  const std::vector<gpu::ParameterPlace>& parameters = kernel_of(launch).parameters;
  const auto is_added = [&](const KernelArgument& it) {
    const bool is_among_last = it.number > 0 && it.number > std::ssize(parameters) - kMostAdded;
    return is_among_last && it.value == "0" && parameters.at(it.number - 1).size == sizeof(Address);
  };
  while (!kernel.arguments.empty() && is_added(kernel.arguments.back())) kernel.arguments.pop_back();
}

// backward() starts by filling a tensor with ones, on the thread that called it.
Event LaunchLog::event_of(const LoggedOperation& operation, size_t index) const {
  Event event = work_.event_at(operation.site, operation.time);
  if (!event.is_in_backward_pass || !event.thread.python.empty()) return event;
  while (index-- > 0) {
    const LoggedOperation& earlier = work_.queued()[index];
    if (!earlier.is_work() || work_.site(earlier.site).is_in_backward_pass != 0) continue;
    const std::vector<SourceLine> calls = work_.event_at(earlier.site, earlier.time).thread.python;
    if (!calls.empty() && calls.front().function == "_make_grads")
      event.thread.python.assign(calls.begin() + 1, calls.end());
    break;
  }
  return event;
}

Kernel LaunchLog::describe_kernel(const LoggedLaunch& launch) const {
  const record::LaunchShape& shape = launch.operation.shape;
  Kernel kernel{.name = abbreviate(kernel_of(launch).name, kLongestKernelName),
                .grid_size = as_numbers(shape.grid_size),
                .block_size = as_numbers(shape.block_size),
                .shared_bytes = shape.shared_bytes};
  const bool is_users_kernel = is_users(launch.operation);
  const record::Event call = work_.site(launch.operation.site).event;
  for (KernelArgument& argument : split(launch)) {
    if (kernel.arguments.size() == kMostArgumentsShown) break;
    if (argument.pointer) add_memory(launch, argument);
    const auto is_repeated_by_it = [&](const KernelArgument& shown) { return is_same_tensor(shown, argument); };
    const bool is_repeat = !is_users_kernel && std::ranges::any_of(kernel.arguments, is_repeated_by_it);
    const bool is_buffer = (argument.life || argument.tensor) && is_real_argument(launch, argument);
    if (is_repeat || (!is_users_kernel && !is_buffer)) continue;

    if (argument.pointer) add_earlier_uses(launch, argument);
    if (is_users_kernel && !argument.structure.empty())
      argument.member = member_name(process_, call, argument.structure, *argument.member_offset);
    if (argument.structure.size() > kLongestTypeName) argument.structure.clear();
    kernel.arguments.push_back(std::move(argument));
  }
  drop_tritons_arguments(launch, kernel);
  return kernel;
}

Launch LaunchLog::describe_launch(const LoggedLaunch& launch) const {
  const LoggedOperation& queued = work_.queued()[launch.index];
  Launch described{.call = event_of(launch.operation, launch.is_in_graph ? 0 : launch.index),
                   .stream = queued.stream,
                   .is_of_users_kernel = is_users(launch.operation)};
  if (launch.is_in_graph) described.replay = event_of(queued, launch.index);
  return described;
}

std::optional<Event> LaunchLog::first_read_after(const LoggedLaunch& launch) const {
  const std::vector<LoggedOperation>& log = work_.queued();
  for (const KernelArgument& argument : split(launch)) {
    const bool may_be_output = argument.pointer && !contains(argument.type, "const");
    const auto buffer = may_be_output ? buffer_holding(*argument.pointer, launch.operation.time) : std::nullopt;
    for (size_t index = launch.index + 1; buffer && index < log.size(); ++index) {
      if (!log[index].is_work() || !buffer->is_among_arguments_of(log[index])) continue;
      if (log[index].kind == OperationKind::copy && !writes(index, *buffer)) return event_of(log[index], index);
      break;
    }
  }
  return std::nullopt;
}

}  // namespace cuda_why
