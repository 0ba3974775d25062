#include "analysis/facts/scene.hpp"

#include <csignal>
#include <functional>

#include "analysis/facts/suspects.hpp"
#include "knowledge/cuda_errors.hpp"
#include "knowledge/memory_guesses.hpp"
#include "knowledge/signals.hpp"

namespace cuda_why {
namespace {

constexpr uint64_t kLargestObject = 1 << 20;
constexpr size_t kFramesNearFault = 12;

void guess_fault_region_again(Snapshot& snapshot) {
  auto& region = snapshot.fault_region;
  const bool is_guess =
      region && has(std::array{RegionKind::device_reservation, RegionKind::inaccessible}, region->kind);
  const bool has_grounds = snapshot.signal && snapshot.signal->address && !snapshot.fault_mappings.empty();
  if (!is_guess || !has_grounds) return;
  const bool is_device =
      snapshot.driver_started != false && is_device_reservation(snapshot.fault_mappings, *snapshot.signal->address);
  region->kind = is_device ? RegionKind::device_reservation : RegionKind::inaccessible;
}

// A debugger stops the process before the recorder's handler can note the time. The last error then stands for it.
void guess_crash_time(Snapshot& snapshot) {
  auto& recording = snapshot.recording;
  const bool lacks_time =
      (snapshot.signal || snapshot.ending == Ending::went_on) && recording && !recording->crash_time;
  if (!lacks_time || recording->errors.empty()) return;
  recording->crash_time = recording->errors.back().call.time;
}

// A saved snapshot holds the guesses of the release that made it, and the facts that they rest on.
Snapshot with_fresh_guesses(Snapshot snapshot) {
  for (Handle& handle : snapshot.handles) judge_by_chunk(handle);
  guess_fault_region_again(snapshot);
  guess_crash_time(snapshot);
  adopt_only_suspect(snapshot);
  return snapshot;
}

}  // namespace

Scene::Scene(Snapshot facts, View view) : snapshot(with_fresh_guesses(std::move(facts))) {
  static const Thread kNoThread;
  stacks.push_back(view_stack(snapshot, snapshot.focus ? snapshot.threads.at(*snapshot.focus) : kNoThread));
  for (const Thread& thread : snapshot.threads) {
    if (&thread != stacks.front().thread) stacks.push_back(view_stack(snapshot, thread));
  }
  if (view == View::of_waits) focus_on_stall();
  locate_fault();
  read_errors();
  if (!stall) read_failed_call();
  if (!stall) read_refused_launch();
  if (!stall) read_memory_verdict();
  if (!stall) read_kernel_fault();
  phase = stacks.front().phase;
  if (phase == Phase::running && snapshot.python && snapshot.python->shutting_down) phase = Phase::python_exit;
  if (snapshot.ending && !stall) bug = match_failure(snapshot, stacks.front());
}

// A program that prints a failed call's status and then aborts or exits leaves no message behind.
void Scene::read_failed_call() {
  const bool is_exit = has_ending({Ending::exit, Ending::went_on});
  const bool is_about_gpu =
      std::ranges::any_of(errors, [](const SeenError& error) { return is_from_cuda(error.kind); }) ||
      std::ranges::any_of(snapshot.messages, [](const Message& it) { return sounds_like_gpu(whole_text(it)); });
  const bool aborted_itself = is_abort() && !signal_was_sent();
  const bool may_be_reaction = is_exit || snapshot.ending == Ending::exception || aborted_itself;
  // Such as that of `assert status == 0`.
  const auto gives_no_reason = [](const Message& it) {
    return it.text.empty() && is_one_of(it.type, {"AssertionError", "RuntimeError"});
  };
  if (!may_be_reaction || (!is_about_gpu && !std::ranges::all_of(snapshot.messages, gives_no_reason))) return;
  std::vector<ErrorKind> complaints;
  complaints.reserve(errors.size());
  for (const SeenError& error : errors) complaints.push_back(error.kind);
  failure = find_failed_call(snapshot, complaints);
  if (!failure) return;
  const auto add = [&](ErrorKind kind) { errors.emplace_back(SeenError{{kind}}).is_recorded = true; };
  if (failure->known != nullptr) add(failure->known->kind);
  if (!failure->error->reason.empty()) add(ErrorKind::driver_reason);
  if (const auto reason = recognise_error(failure->error->reason))
    errors.emplace_back(SeenError{*reason}).is_recorded = true;
  if (is_exit) focus_on(*failure->event, StepKind::failed);
}

// The runtime keeps a launch's error, so the next check of it fails, wherever that is.
void Scene::read_refused_launch() {
  if (!snapshot.gpu_work || !snapshot.gpu_work->refused || !snapshot.recording) return;
  const RefusedLaunch& refused = *snapshot.gpu_work->refused;
  const bool is_the_failure = failure && failure->error->status == refused.status &&
                              failure->event->thread.frames.front().function.starts_with("cuLaunch");
  // A wrong result ends a program by one of its own checks.
  const auto may_be_check = [](const Message& it) {
    return matches(it.type, "|AssertionError|ValueError|RuntimeError");
  };
  const bool may_be_wrong_result =
      errors.empty() && (!snapshot.signal || is_abort()) && std::ranges::all_of(snapshot.messages, may_be_check);
  const bool was_needed = refused.read && !has(refused.kernel.grid_size, 0);
  if (!is_the_failure && !(was_needed && may_be_wrong_result)) return;
  refused_launch = &refused;
  focus_on(refused.call, StepKind::launched);
}

void Scene::read_memory_verdict() {
  memory = judge_memory(*this);
  if (!memory || !has(std::array{MemoryCause::leak, MemoryCause::fragmentation}, memory->cause)) return;
  const Event& made = memory->places.front()->made;
  if (!made.thread.python.empty() || !made.thread.frames.empty()) focus_on(made, StepKind::allocated);
}

// The launch to look at is the one that faulted, unless another was seen to overwrite its input.
void Scene::read_kernel_fault() {
  suspect_of_only_line = first_suspect_of_only_line(snapshot);
  if (const KernelArgument* overwritten = overwritten_argument(snapshot)) {
    focus_on(overwritten->neighbours_use->call, StepKind::launched);
  } else if (launch() != nullptr) {
    focus_on(launch()->call, StepKind::launched);
  } else if (suspect_of_only_line != nullptr) {
    focus_on(suspect_of_only_line->launch.call, StepKind::launched);
  }
}

// A stack's frames stay where they are when it is moved.
void Scene::focus_on_stall() {
  stall.emplace(snapshot, stacks);
  const auto subject = static_cast<size_t>(stall->subject - stall->threads.data());
  std::swap(stacks.front(), stacks[subject]);
  std::swap(stall->threads.front().stack, stall->threads[subject].stack);
}

void Scene::focus_on(const Event& event, StepKind what) {
  stacks.front() = view_stack(snapshot, event.thread);
  recorded_focus = what;
  call.clear();
  parameters.clear();
  site = api = caller = nullptr;
  cuda_frames = {};
  locate_fault();
}

// Older snapshots do not say, and have only the message's own words to go by.
bool Scene::was_survived(const Message& message) const {
  return message.was_survived || (message.origin == MessageOrigin::log && is_warning(message.text));
}

void Scene::read_errors() {
  for (const Message& message : snapshot.messages) {
    auto known = message.was_survived ? std::nullopt : recognise_error(whole_text(message));
    if (!known || (was_survived(message) && !is_gpu_fault(known->kind))) continue;
    errors.push_back({*known});
    if (const auto reason = known->kind == ErrorKind::driver_reason ? recognise_error(known->subject) : std::nullopt)
      errors.push_back({{reason->kind, known->quote}});
  }
  // After a fault on the GPU every CUDA call fails, whatever it says.
  const auto is_fault = [](const SeenError& each) { return is_gpu_fault(each.kind); };
  const auto sticky = std::ranges::find_if(errors, is_fault);
  errors.erase(std::remove_if(sticky, errors.end(), std::not_fn(is_fault)), errors.end());
}

// Where glibc's frames have no names, a call that only waits for other threads says as much.
bool Scene::is_waiting() const {
  if (is_under(Purpose::waiting)) return true;
  const bool is_in_unnamed_system_code = site != nullptr && site != frames().data() && frames().front().name.empty();
  return is_in_unnamed_system_code && frame_named("ncclCommAbort|ncclCommDestroy|cu*Synchronize*") != nullptr;
}

void Scene::locate_fault() {
  const std::span<const ViewFrame> all(frames());
  const auto first = std::ranges::find_if(all, is_outside_system);
  if (first == all.end()) return;
  site = &*first;
  caller = find_where(all, [](const ViewFrame& frame) { return frame.is_program_code(); });
  // Frames beyond a signal handler are what the signal interrupted, not what faulted.
  const bool past_handler = std::any_of(all.begin(), first, [](const ViewFrame& frame) {
    return frame.native != nullptr && frame.native->is_signal_return;
  });
  if (!site->is_cuda() || past_handler || signal_was_sent()) return;
  cuda_frames = {first, std::find_if(first, all.end(), ends_cuda_call)};
  api = outermost_cuda_api(cuda_frames);
  if (api == nullptr) return;
  call = api_name(api->name);
  parameters = handle_parameters(api->name);
}

std::span<const ViewFrame> Scene::near_fault() const { return first_few(frames(), kFramesNearFault); }

bool Scene::is_bad_access() const {
  return snapshot.signal ? is_memory_fault(*snapshot.signal) : error({ErrorKind::host_memory_error}) != nullptr;
}

bool Scene::is_abort() const {
  return snapshot.signal ? died_of(SIGABRT) : is_under(Purpose::raising) || is_under(Purpose::throwing);
}

bool Scene::access_was_denied() const { return died_of(SIGSEGV) && snapshot.signal->code == SEGV_ACCERR; }

bool Scene::is_wild_jump() const {
  if (access()) return access() == Access::execute;
  // Text does not give the kind of access, but its stack then starts in no library, right below real code.
  const bool may_be_fault = is_bad_access() || snapshot.ending == Ending::unknown;
  if (!is_text() || !may_be_fault || frames().size() < 2) return false;
  const ViewFrame& top = frames()[0];
  const bool only_top_is_wild = top.role == Role::wild && frames()[1].role != Role::wild;
  if (!only_top_is_wild || top.native == nullptr) return false;
  return !fault_address() || fault_address() == top.native->pc;
}

bool Scene::signal_was_sent() const {
  const bool has_sender = snapshot.signal && snapshot.signal->sender;
  return has_sender && snapshot.pid && snapshot.signal->sender != snapshot.pid;
}

std::optional<Address> Scene::fault_address() const {
  if (!is_bad_access()) return std::nullopt;
  if (snapshot.signal && snapshot.signal->address) return snapshot.signal->address;
  return snapshot.instruction ? snapshot.instruction->address : std::nullopt;
}

std::optional<RegionKind> Scene::region() const {
  if (snapshot.fault_region) return snapshot.fault_region->kind;
  const auto address = fault_address();
  if (address && *address < kNullPageEnd) return RegionKind::null_page;
  const auto allows = [&](const Processor* each) { return each->is_possible(*address); };
  return address && std::ranges::none_of(processors(), allows) ? std::optional(RegionKind::impossible) : std::nullopt;
}

bool Scene::is_under(Purpose purpose) const {
  for (const ViewFrame& frame : frames()) {
    if (frame.purpose == purpose) return true;
    if (&frame == site) break;
  }
  return false;
}

// The driver rounds some pointers down before it uses them.
bool Scene::faulted_near(std::optional<Address> pointer) const {
  if (!pointer) return false;
  if (snapshot.instruction && snapshot.instruction->base_value == pointer) return true;
  constexpr Address kAlignment = 16;
  const Address start = (*pointer & ~(kAlignment - 1)) - kAlignment;
  const auto address = fault_address();
  return address && *address - start < kLargestObject;
}

const SeenError* Scene::error(std::initializer_list<ErrorKind> kinds) const {
  return find_where(errors, [&](const KnownError& known) { return has(kinds, known.kind); });
}

const Life* Scene::destroyed_handle() const {
  if (!snapshot.recording || signal_was_sent()) return nullptr;
  // An address's later life follows its earlier one.
  for (const Handle& handle : snapshot.handles) {
    const Life* last = nullptr;
    for (const Life& life : snapshot.recording->lives) {
      if (life.kind == handle.kind && life.address == handle.address) last = &life;
    }
    if (last != nullptr && last->destroyed && handle.state == HandleState::freed) return last;
  }
  // Another thread's destroying call may not have returned yet.
  const BadCall* current = find_where(snapshot.recording->misuses, [&](const BadCall& each) {
    const bool is_failing_call = each.is_current && each.call.thread.id == stacks.front().thread->id;
    return is_failing_call && each.life && each.life->destroyed;
  });
  return current != nullptr ? &*current->life : nullptr;
}

const Launch* Scene::launch() const {
  return snapshot.kernel && snapshot.recording && snapshot.recording->launch ? &*snapshot.recording->launch : nullptr;
}

const Life* Scene::faulted_allocation() const {
  const Life* held = snapshot.recording && snapshot.recording->memory ? &*snapshot.recording->memory : nullptr;
  if (held == nullptr || !held->destroyed) return held;
  using enum RegionKind;
  const bool is_still_vacant =
      has(std::array{device_reservation, device_gap, inaccessible, unmapped, released_block}, region());
  return is_still_vacant && held->kind != HandleKind::registered_memory ? held : nullptr;
}

const ViewFrame* Scene::frame_named(std::string_view pattern) const {
  return find_where(frames(),
                    [&](const ViewFrame& frame) { return !frame.name.empty() && matches(frame.name, pattern); });
}

const StackView* Scene::exiting_thread() const {
  if (recorded_focus && recorded_focus != StepKind::failed) return nullptr;  // The stack in focus is from earlier.
  return find_where(std::span(stacks).subspan(1), [](const StackView& stack) {
    return stack.phase == Phase::exit || stack.phase == Phase::python_exit;
  });
}

}  // namespace cuda_why
