// The scene is what signs ask their questions of: a snapshot, with its stacks, its errors and where it failed.
#pragma once

#include <span>

#include "analysis/facts/bug_match.hpp"
#include "analysis/facts/failure.hpp"
#include "analysis/facts/history.hpp"
#include "analysis/facts/inventory.hpp"
#include "analysis/facts/memory_verdict.hpp"
#include "analysis/facts/stall.hpp"
#include "knowledge/address_space.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/error_messages.hpp"

namespace cuda_why {

struct SeenError : KnownError {
  bool is_recorded = false;  // The recorder saw it returned; the process did not say it.
};

// What every sign wants to know is worked out once, as it is constructed.
class Scene {
 public:
  enum class View { of_ending, of_waits };  // The second needs `Snapshot::look`, and a thread in focus.

  explicit Scene(Snapshot facts, View view = View::of_ending);
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;

  const Snapshot snapshot;
  const Inventory inventory{snapshot};
  const AddressSpace space = address_space_of(snapshot);
  std::vector<StackView> stacks;  // The first is the thread in focus, and is empty if there is none.
  std::vector<SeenError> errors;  // Those that bear on the ending, oldest first.
  Phase phase = Phase::running;
  std::optional<BugMatch> bug;
  std::optional<FailedCall> failure;              // After a mere exit status, its stack is the one in focus.
  std::optional<Stall> stall;                     // In a view of the waits. Its subject is then in focus.
  std::optional<MemoryVerdict> memory;            // For a leak or fragmentation, the line to change is then in focus.
  const RefusedLaunch* refused_launch = nullptr;  // If it bears on the ending. Its stack is then in focus.
  const Suspect* suspect_of_only_line = nullptr;  // See first_suspect_of_only_line. Its stack is then in focus.
  std::optional<StepKind> recorded_focus;  // What the stack in focus did, if it is one that was recorded earlier.

  const ViewFrame* site = nullptr;          // The innermost frame that is not the system's.
  const ViewFrame* api = nullptr;           // The public CUDA function that the program called to get there.
  const ViewFrame* caller = nullptr;        // The innermost frame of the program or of a library that is not NVIDIA's.
  std::span<const ViewFrame> cuda_frames;   // From `site` out to `caller`, if the fault is inside CUDA.
  std::string call;                         // The name of `api`, without "_v2" and the like.
  std::vector<HandleParameter> parameters;  // The handles that it takes.

  // What is being asked about, when that is not the ending: a library, a need, a package, a mistake or a bug.
  const Library* suspect = nullptr;
  const Package* package = nullptr;
  const std::string* missing = nullptr;
  const UnmetImport* unmet = nullptr;
  const BadCall* misuse = nullptr;
  std::optional<BugMatch> foreseen;
  std::span<const Library> suspects() const { return suspect != nullptr ? std::span(suspect, 1) : snapshot.libraries; }

  const std::vector<ViewFrame>& frames() const { return stacks.front().frames; }
  std::span<const ViewFrame> near_fault() const;
  const ViewFrame* frame_named(std::string_view pattern) const;
  const Library* caller_library() const { return caller != nullptr ? caller->library : nullptr; }
  bool in_cuda() const { return !cuda_frames.empty(); }
  bool in_family(std::string_view id) const { return in_cuda() && site->family->id == id; }
  bool in_callback() const { return stacks.front().is_drivers() && caller != nullptr && !signal_was_sent(); }
  bool is_under(Purpose purpose) const;     // In a system function that `site` called.
  const StackView* exiting_thread() const;  // Other than the one in focus.

  bool has_ending(std::initializer_list<Ending> endings) const { return has(endings, snapshot.ending); }
  bool is_text() const { return snapshot.origin == Origin::text; }
  bool died_of(int signal) const { return snapshot.signal && snapshot.signal->number == signal; }
  bool signal_was_sent() const;  // The signal came from another process.
  bool was_survived(const Message& message) const;
  bool is_waiting() const;  // The thread in focus is in a function that only waits.
  bool is_abort() const;
  bool is_bad_access() const;
  bool is_wild_jump() const;       // It jumped to an address that is not code.
  bool access_was_denied() const;  // The address is mapped, but not for this access.
  std::optional<Access> access() const { return snapshot.instruction ? snapshot.instruction->access : std::nullopt; }
  std::optional<Address> fault_address() const;
  std::optional<RegionKind> region() const;  // Of that address.
  bool faulted_near(std::optional<Address> pointer) const;

  const SeenError* error(std::initializer_list<ErrorKind> kinds) const;
  const Handle* handle_where(auto predicate) const { return find_where(snapshot.handles, predicate); }
  const Life* destroyed_handle() const;  // One given to the failing call, which the recorder saw destroyed.
  const Life* faulted_allocation() const;
  const Launch* launch() const;  // Of the kernel that faulted. Its stack is then the one in focus.

 private:
  void focus_on(const Event& event, StepKind what);
  void focus_on_stall();
  void locate_fault();
  void read_errors();
  void read_failed_call();
  void read_refused_launch();
  void read_memory_verdict();
  void read_kernel_fault();
};

}  // namespace cuda_why
