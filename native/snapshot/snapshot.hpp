// The facts of one process, as plain data. Any fact can be absent (an empty string, list or optional), and absent is
// not false. docs/formats.md describes the JSON form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuda_why {

using Address = uint64_t;
using LibraryIndex = size_t;  // Into Snapshot::libraries.

enum class Origin { core, debugger, process, text, files };  // With `files`, nothing has run.

enum class Architecture { x86_64, aarch64 };

// How the process ended. `unknown` is for text that shows a failure, but not the end that it came to.
enum class Ending { signal, exception, exit, killed, stuck, unknown };

struct Signal {
  int number = 0;
  std::optional<int> code;  // si_code
  std::optional<Address> address;
  std::optional<int> sender;  // The process that sent it, if it was not a fault.
  bool handled = false;       // A handler caught this signal first, and then ended the process.
};

enum class Access { read, write, execute };

struct Instruction {
  std::string text;
  std::string extension;  // The CPU feature that it needs, such as "AVX2"; empty for the baseline.
  bool is_trap = false;   // An instruction whose purpose is to stop the program.
  std::optional<Access> access;
  std::optional<Address> address;  // What it accessed.
  std::string base_register;
  std::optional<Address> base_value;
};

struct Cpu {
  std::string description;
  std::vector<std::string> present;
  std::vector<std::string> absent;
};

enum class RegionKind {
  null_page,
  impossible,  // No process can have this address.
  unmapped,
  released_block,  // Unmapped, and shaped like a large block that malloc has given back.
  unloaded_library,
  past_buffer,
  stack_guard,
  stack,
  device_reservation,
  device_gap,  // Unmapped, at the edge of a device reservation: where managed memory was.
  inaccessible,
  freed_chunk,
  heap,
  shared_memory,
  library,
  mapped_file,
  anonymous,
};

// What an address points into. For `past_buffer` the bounds are those of the memory that it overran.
struct Region {
  RegionKind kind = RegionKind::unmapped;
  std::optional<Address> start;
  std::optional<Address> end;
  std::string path;
};

struct Mapping {
  Address start = 0;
  Address end = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_arena = false;  // The unused tail of one of malloc's arenas.
  std::string path;
};

struct SourceLine {
  std::string function;
  std::string file;
  int line = 0;
};

// How a frame was found, from the most to the least reliable.
enum class Trust { context, unwind_table, return_slot, frame_pointer, reported, scan };

// The function that a frame's call instruction names, where it is not the next frame's: a tail call hid it.
struct Callee {
  std::string function;
  std::optional<LibraryIndex> library;
};

struct Frame {
  std::optional<Address> pc;
  std::optional<LibraryIndex> library;
  std::optional<Address> offset;  // The pc as an address in the library's file: the same in every run.
  std::string function;           // Demangled.
  std::string file;
  int line = 0;
  std::vector<SourceLine> inlined;  // Innermost first.
  std::vector<SourceLine> python;   // The Python calls that this interpreter frame runs, innermost first.
  std::optional<Callee> callee;
  Trust trust = Trust::reported;
  bool is_signal_return = false;
};

enum class WaitKind {
  mutex,
  rwlock,
  gil,
  join,
  futex,         // Any other that only this process can end: a condition, a semaphore, one of Python's locks.
  shared_futex,  // Another process may end it.
  child,
  pipe_read,
  pipe_write,
  socket,
  input,  // It listens: poll, accept, a terminal, a signal.
  sleep,
  file,
  file_lock,
  stopped,  // By a signal, such as SIGSTOP.
  other,
};

// The system call that a thread is blocked in.
struct Wait {
  WaitKind kind = WaitKind::other;
  bool is_endless = false;              // It has no timeout.
  std::optional<Address> object;        // Of a lock,
  std::optional<LibraryIndex> library;  // and the library whose data that lies in.
  std::string name;                     // A lock's symbol, or a file's path.
  std::optional<int> holder;            // The thread that has the lock, or is being joined.
  bool holder_is_gone = false;          // The process has no such thread.
  int readers = 0;                      // That hold a read-write lock. Who they are is not kept.
  std::vector<int> processes;           // The child, or those at the other end of the pipe.
};

// What several samples showed of a thread.
struct Motion {
  bool is_still = false;  // It was in the same call throughout.
  double busy = 0;        // Its share of one CPU.
};

struct Thread {
  std::optional<int> id;
  std::string name;
  std::vector<Frame> frames;
  size_t omitted_frames = 0;  // A very deep stack keeps its two ends.
  size_t omitted_at = 0;
  bool complete = false;           // The unwinder reached the thread's first function.
  std::vector<SourceLine> python;  // Python calls that could not be matched to an interpreter frame.
  std::optional<Wait> wait;
  std::optional<Motion> motion;
};

enum class InstallKind { other, system, toolkit, conda, pip };

struct Installation {
  InstallKind kind = InstallKind::other;
  std::string root;
};

enum class LoadRule { unknown, preload, rpath, ld_library_path, runpath, cache, default_path, path, dlopen };

struct LoadReason {
  LoadRule rule = LoadRule::unknown;
  std::optional<LibraryIndex> needed_by;
  std::string entry;                                 // The entry of the search path that matched, as written.
  std::optional<std::vector<std::string>> shadowed;  // Other copies, later on the search path.
};

enum class FileState { unchecked, found, missing, differs };
enum class CxxAbi { pre_cxx11, cxx11 };

// How a library or program that is not NVIDIA's uses CUDA.
struct CudaUse {
  std::map<std::string, std::string> imports;  // For each family that it imports from, one of the functions.
  bool registers_kernels = false;
  bool lacks_registration_end = false;  // It registers kernels in the manner of nvcc 10.0 and older.
  bool has_static_runtime = false;
  bool has_unversioned_imports = false;  // Its calls to the runtime go to whichever release is loaded first.
  std::string nvcc;
};

// A symbol that nothing defines or, with no symbol, a version that its provider lacks.
struct UnmetImport {
  std::string symbol;
  std::string version;
  std::optional<LibraryIndex> provider;  // The one that should have it, if that is known.
  bool is_other_abi = false;             // The provider has it for the other C++ ABI.
};

// How a library's imports resolve. Only `check` works this out.
struct Bindings {
  std::vector<std::string> missing;  // Its dependencies that were not found.
  bool is_partial = false;           // Those, or some of theirs, could not be read.
  std::vector<UnmetImport> unmet;
  std::map<std::string, std::string> unlinked;  // For each family that it calls but does not depend on, one function.
  std::vector<LibraryIndex> cxx_providers;      // Those to which it may pass C++ objects, other than the system's.
};

struct Library {
  std::string path;       // As the loader has it.
  std::string real_path;  // With links resolved, if that differs.
  std::string soname;
  std::string build_id;
  std::string version;
  std::string version_source;
  bool is_program = false;
  FileState file = FileState::unchecked;
  std::optional<Installation> installation;
  std::optional<LoadReason> load;
  std::optional<std::vector<std::string>> needs;  // Its dependencies on CUDA libraries.
  std::optional<CudaUse> cuda;
  std::optional<CxxAbi> cxx_abi;
  std::string compiler;
  bool is_stub = false;  // A libcuda that exists only to be linked against.
  std::optional<Bindings> bindings;
};

// The loader's order of running destructors at exit.
struct Finalisation {
  std::vector<LibraryIndex> order;
  std::optional<size_t> current;  // A position in `order`. Those before it have gone.
};

enum class HandleState { unknown, live, freed, null, not_a_pointer };

enum class HandleKind {
  unknown,
  stream,
  event,
  context,
  module,
  library,
  device_memory,
  managed_memory,
  pinned_memory,
  registered_memory,
  callback,
  cublas,
  cublaslt,
  cublaslt_matmul,
  cublaslt_layout,
  cublaslt_preference,
  cublaslt_transform,
  cudnn,
  cudnn_tensor,
  nccl,
  host_memory,
  cusolver,
  cusolver_sparse,
  cusparse,
  cufft,
  curand,
};

enum class FreeList { thread_cache, fast_bin, bin, top };

// What glibc's malloc has at a pointer into its heap.
struct Chunk {
  std::optional<FreeList> list;  // The list of freed blocks that holds it.
  std::optional<uint64_t> size;  // If a plausible header precedes the pointer.
  bool is_marked_free = false;   // By the next header,
  bool has_footer = false;       // which then repeats its size.
  bool lists_are_whole = false;  // Every list that could hold it was read to its end.
};

struct Handle {
  HandleKind kind = HandleKind::unknown;
  std::string api;
  std::optional<Address> address;
  std::string source;  // Where the value was found.
  HandleState state = HandleState::unknown;
  std::string basis;  // How the state is known.
  std::optional<RegionKind> region;
  bool is_reused = false;      // It points into the heap, but to no block that could be a handle.
  std::optional<Chunk> chunk;  // What `state` was judged from.
};

enum class BufferRole { source, destination, callback_data };

// A pointer argument of a copy or a host callback.
struct Buffer {
  BufferRole role = BufferRole::source;
  Address address = 0;
  std::optional<uint64_t> size;
  RegionKind region = RegionKind::unmapped;
};

enum class MessageOrigin { log, abort, exception };

struct Message {
  MessageOrigin origin = MessageOrigin::log;
  std::string type;  // Of an exception.
  std::string text;
  bool was_survived = false;  // It was a warning, or the work went on after it.
};

struct Python {
  std::string version;
  bool shutting_down = false;
};

// Something that the recorder saw. The first frame of a CUDA call is the function that was called.
struct Event {
  double time = 0;  // Seconds since the process started.
  Thread thread;
};

// One handle or allocation.
struct Life {
  HandleKind kind = HandleKind::unknown;
  Address address = 0;
  std::optional<uint64_t> size;
  Event created;
  std::optional<Event> destroyed;
  bool died_with_context = false;
};

// A call that failed, came after shutdown, or was given a destroyed object.
struct Trouble {
  Event call;  // The latest of `count` alike.
  uint64_t count = 0;
  int status = 0;
  bool is_current = false;  // A misuse that had not returned, or an error after which its thread had had no success.
  std::optional<Life> life;
  std::optional<Event> first;    // Of several errors.
  std::optional<uint64_t> size;  // That an allocation asked for.
  std::string reason;            // From the driver's log.
};

// Objects that were made at one place.
struct Holding {
  Life example;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

enum class MilestoneKind { reset, fork, unload, exit };

struct Milestone {
  MilestoneKind kind = MilestoneKind::reset;
  int pid = 0;
  std::string path;  // Of an unloaded library.
  Event event;
};

struct KernelArgument {
  size_t offset = 0;  // In the kernel's parameters.
  std::string type;   // Empty for a word of a structure, or of a kernel whose name has no signature.
  std::string value;
  std::optional<Address> pointer;
  std::optional<Life> life;          // The recorded allocation that it pointed into at the launch.
  std::optional<RegionKind> region;  // Failing that, what the host has there.
};

// The kernel that faulted, from a GPU core dump or from what a tool printed.
struct Kernel {
  std::string name;
  std::string exception;           // A name from kernel_faults.rows. Empty if it had none, or that is not known.
  std::optional<Address> pc;       // Of the faulting instruction.
  std::vector<SourceLine> frames;  // Innermost first, inlined calls included.
  std::vector<int> block;          // These four have x, y and z.
  std::vector<int> thread;
  std::vector<int> grid_size;
  std::vector<int> block_size;
  std::optional<int> host_thread;  // That launched it.
  std::vector<KernelArgument> arguments;
};

// The recorded launch that fits the kernel.
struct Launch {
  Event call;
  std::optional<Event> replay;  // Of the graph, if the call was captured in one.
  size_t other_places = 0;      // From which it was launched in just the same way.
};

struct CollectiveCall {
  std::string name;
  uint64_t elements = 0;
  int type = 0;      // Of an element, as NCCL numbers them.
  size_t place = 0;  // Into `Communicator::places`.
};

struct Communicator {
  Address id = 0;  // The same on all its ranks.
  int size = 0;
  uint64_t count = 0;                  // Of the collectives that this rank has started.
  std::vector<CollectiveCall> latest;  // The last of them.
  std::vector<Event> places;
};

// The part of the recorder's record that bears on this moment. Each list is oldest first.
struct Recording {
  std::optional<double> crash_time;
  std::vector<Life> lives;        // At the addresses of `Snapshot::handles`.
  std::optional<Life> memory;     // The allocation that holds the fault's address, or last did.
  std::optional<Event> callback;  // The call that queued the crashing host callback.
  std::vector<Trouble> errors;
  std::vector<Trouble> misuses;
  std::vector<Milestone> milestones;
  std::optional<Event> last_wait;  // For the GPU, that succeeded.
  std::vector<Holding> holdings;   // The device memory when the latest call failed, largest first.
  uint64_t held_bytes = 0;         // All of it, listed or not.
  bool watched_launches = false;
  std::optional<Launch> launch;
  std::vector<Holding> casualties;  // What resets destroyed, largest first.
  std::vector<Communicator> communicators;
};

// A collective operation, and the ranks that gave up waiting in it.
struct Collective {
  std::string name;
  std::optional<int> number;
  std::optional<int> seconds;
  std::vector<int> waiting;
};

// What keeps a thread from going on, or what it is doing instead.
enum class Obstacle {
  lock,
  gil,
  join,
  condition,
  gpu,
  collective,
  worker,  // Of a DataLoader.
  child,
  full_pipe,
  pipe,
  socket,
  file,
  lock_file,
  stopped,
  sleep,
  input,
  ptx,
  compiling,
  checkpoint,
  work,
};

// Where a process stands, or several that stand alike.
struct Stand {
  std::vector<int> ranks;
  std::optional<int> pid;
  Obstacle obstacle = Obstacle::work;
  bool is_still = false;
  bool is_knotted = false;  // It cannot go on, whatever the other processes do.
  bool is_alone = false;    // It has one thread.
  std::string call;         // That it waits in.
  std::optional<uint64_t> number;
  std::optional<uint64_t> elements;
  std::vector<SourceLine> calls;  // The user's own, outermost first.
  std::vector<int> awaited;       // Processes.
};

// What is known of the job's other processes, from a log or from their snapshots.
struct OtherRanks {
  std::vector<int> alike;      // They failed in the same way.
  std::vector<int> followers;  // They only lost a peer, timed out or were stopped.
  std::vector<Collective> collectives;
  std::vector<int> absent;        // They did not time out in any of those.
  bool absence_is_shown = false;  // They, or the library, said that they had not got there.

  std::vector<Stand> stands;        // Of all the ranks that were seen, the most first.
  std::vector<int> unseen;          // The ranks that were not.
  std::vector<Stand> disagreement;  // Ranks that made different collectives at one point.
  std::vector<Stand> waiters;       // The processes that wait for this one, each for the next.
};

// A report of cuda-why's own that a log holds.
struct QuotedReport {
  std::string headline;
  std::string cause;
  std::string rule;
  std::string confidence;
  std::string responsible;
  std::string group;
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> fixes;
};

// A look at what the threads wait for.
struct Look {
  double seconds = 0;  // From the first sample to the last; 0 if there was one.
  std::optional<int> parent;
  bool is_quiet = false;            // No progress was seen meanwhile, or just before.
  std::optional<double> quiet_for;  // Seconds, if the whole job was being watched.
  bool is_overdue = false;          // That is longer than the user allows.
};

struct Snapshot {
  Origin origin = Origin::core;
  std::optional<int> pid;
  std::string host;
  std::optional<Architecture> processor;
  std::optional<uint64_t> page_size;
  std::optional<double> time;  // Seconds since 1970.
  std::map<std::string, std::string> environment;
  std::optional<bool> forked;          // A child that has not called exec.
  std::optional<bool> driver_started;  // The process has GPU device files mapped.
  std::string allocator;               // The library that replaces glibc's malloc, if any.
  std::string kernel_driver;           // The version of NVIDIA's kernel module.
  std::optional<Python> python;
  std::string gpu;                              // Its model.
  std::map<std::string, std::string> packages;  // The versions of those that a known bug is about.

  std::optional<Ending> ending;  // Absent while the process runs on.
  std::optional<int> exit_status;
  std::optional<Signal> signal;
  std::optional<Instruction> instruction;
  std::optional<Region> fault_region;
  std::vector<Mapping> fault_mappings;  // At and beside the fault: what `fault_region` was judged from.
  std::optional<Cpu> cpu;
  std::vector<Message> messages;

  std::vector<Thread> threads;
  std::optional<size_t> focus;     // The thread that failed or was being looked at, if there is one.
  std::vector<Library> libraries;  // In load order, if `load_order_known`.
  bool load_order_known = false;
  std::optional<Finalisation> finalisation;
  std::optional<Frame> dying_object;  // The static object that exit is destroying: `function` is its name.
  std::vector<Handle> handles;
  std::vector<Buffer> buffers;
  std::optional<Recording> recording;
  std::optional<Kernel> kernel;
  std::optional<Look> look;
  std::optional<OtherRanks> others;
  std::optional<QuotedReport> quoted;

  std::vector<std::string> gaps;  // What could not be read, as sentences.
};

}  // namespace cuda_why
