// The recorder's start, and the process's milestones: fork, dlclose and exit.
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "recorder/catch/stops.hpp"
#include "recorder/crash/call_in.hpp"
#include "recorder/crash/signal_stacks.hpp"
#include "recorder/crash/signals.hpp"
#include "recorder/crash/stop_threads.hpp"
#include "recorder/crash/watcher.hpp"
#include "recorder/crash/ways_out.hpp"
#include "recorder/fence/slots.hpp"
#include "recorder/intercept/functions.hpp"
#include "recorder/intercept/loaded_object.hpp"
#include "recorder/intercept/redirect.hpp"
#include "recorder/intercept/thunks.hpp"
#include "recorder/no_fork.hpp"
#include "recorder/python/uncaught_exception.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/event.hpp"
#include "recorder/record/kernel_faults.hpp"
#include "recorder/record/kernels.hpp"
#include "recorder/record/library_reasons.hpp"
#include "recorder/record/neighbours.hpp"
#include "recorder/record/notes.hpp"
#include "recorder/record/objects.hpp"
#include "recorder/record/operations.hpp"
#include "recorder/record/work.hpp"
#include "recorder/sandbox.hpp"

extern "C" int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, void* library);

// Null in a program without LeakSanitizer.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_disable();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_enable();

namespace cuda_why::recorder {
namespace {

constinit Hidden<int(void*)> real_dlclose("dlclose");
constinit Hidden<void(int)> real_exit("exit");
constinit Hidden<void(int)> real_immediate_exit("_exit");
constinit Hidden<void(int)> real_quick_exit("quick_exit");
constinit bool is_forked = false;
constinit bool has_reporter = false;

// Unwinding may take the loader's lock, which a thread that fork left behind may hold.
Event milestone_event() {
  return is_forked ? Event{.time = now(), .thread = thread_id(), .function = kNoFunction} : event_here();
}

void before_fork() {
  if (uses_cuda() && !has_withdrawn()) note_milestone({.kind = MilestoneKind::fork, .event = milestone_event()});
  NoFork::before_fork();
}

void in_child() {
  NoFork::in_child();
  is_forked = true;
  the_record.pid = process_id();
  forget_thread_id();
  admit_watcher();
  stand_in_for_child();
  the_record.communicators = 0;  // They stay its parent's.
  the_record.fault_time = 0;
  start_notes_of_child();
  start_work_of_child();
  fence::start_in_child();
  forget_refused_launches();
  start_signal_stacks_of_child();
  if (uses_cuda()) unlock_objects();
}

void note_exit(void* /*unused*/) {
  static constinit std::atomic<bool> is_noted = false;
  const bool is_own = process_id() == the_record.pid;  // A child of vfork shares its parent's memory.
  if (!uses_cuda() || !is_own || is_noted.exchange(true)) return;
  wait_for_late_dump(DriverUse::allowed);
  keep_errors_current();
  note_milestone({.kind = MilestoneKind::exit, .event = milestone_event()});
}

// glibc's handle is the library's link_map. Reading that takes no lock, which a forked child might never get.
Milestone describe_library(uint64_t handle) {
  Milestone unload{.kind = MilestoneKind::unload};
  if (!is_readable(handle)) return unload;
  const link_map& map = at<link_map>(handle);
  if (!is_readable(map.l_addr) || std::memcmp(&at<char>(map.l_addr), ELFMAG, SELFMAG) != 0) return unload;
  const auto& header = at<Elf64_Ehdr>(map.l_addr);
  if (header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) > kAlignment) return unload;
  const dl_phdr_info info{map.l_addr, map.l_name, &at<Elf64_Phdr>(map.l_addr + header.e_phoff), header.e_phnum};
  const LoadedObject library(info);
  unload.start = library.start();
  unload.end = library.end();
  std::strncpy(unload.path.data(), map.l_name, unload.path.size() - 1);
  return unload;
}

void at_very_end(int status) {
  wait_if_crashed();
  if (has_reporter && process_id() == the_record.pid) report_exit(status);
  wait_if_crashed();
}

// For the ways out that run no handlers of exit's.
void at_sudden_end(int status) {
  const bool may_miss_dump = the_record.asks_for_dumps != 0 && process_id() == the_record.pid && !has_begun_exit();
  if (may_miss_dump) wait_for_late_dump(DriverUse::forbidden);
  at_very_end(status);
}

// exit runs the calling thread's destructors first, and handlers in reverse: the second of these even after the
// loader's.
void watch_exit() {
  // glibc allocates an entry for the first. If main ends by pthread_exit that is never freed, which is not the
  // program's leak.
  const bool has_leak_checker = __lsan_disable != nullptr && __lsan_enable != nullptr;
  if (has_leak_checker) __lsan_disable();
  __cxa_thread_atexit_impl(note_exit, nullptr, &the_record);
  if (has_leak_checker) __lsan_enable();
  on_exit([](int status, void*) { at_very_end(status); }, nullptr);
}

void start() {
  the_record.version = kVersion;
  real_immediate_exit.find();
  real_quick_exit.find();
  find_signal_functions();
  find_signal_stack_functions();
  find_sandbox_functions();
  find_ways_out();
  if (was_started_in_sandbox()) return make_no_more_system_calls();

  the_record.pid = process_id();
  the_record.open_call_offset = open_call_offset();
  the_record.magic = kMagic;
  the_record.asks_for_dumps = getenv(protocol::kDumpsVariable) != nullptr;
  read_catch_settings();
  fence::start();
  read_neighbour_settings();
  now();
  pthread_atfork(before_fork, NoFork::in_parent, in_child);
  watch_exit();
  has_reporter = find_reporter();
  if (!has_reporter) return;
  allow_questions_about_kernels();
  find_watcher();
  admit_watcher();
  start_signal_stacks();
  start_standing_in();
}

}  // namespace

// The start-up code of the program and of each library calls this, if it exists, after relocation and before any
// constructor. It is meant for gprof.
EXPORTED void __gmon_start__() {
  if (environ == nullptr) return;  // libc has not started yet.
  const int before = errno;
  if (the_record.version == 0) start();
  if (!has_withdrawn()) {
    redirect_new_libraries();
    if (has_reporter) watch_python();
  }
  errno = before;
}

[[gnu::constructor]] static void start_at_the_latest() { __gmon_start__(); }

EXPORTED int dlclose(void* handle) noexcept {
  Milestone unload = describe_library(reinterpret_cast<uint64_t>(handle));
  const int status = real_dlclose(handle);
  if (unload.start == 0 || is_readable(unload.start)) return status;
  forget_unwind_rules();
  forget_driver_between(unload.start, unload.end);
  forget_reason_functions_between(unload.start, unload.end);
  forget_kernels();  // The runtime has unloaded the library's kernels.
  unload.event = milestone_event();
  note_milestone(unload);
  return status;
}

EXPORTED void exit(int status) noexcept {
  note_exit(nullptr);
  real_exit(status);
  __builtin_unreachable();
}

// Python's worker processes end this way.
EXPORTED void _exit(int status) {
  at_sudden_end(status);
  real_immediate_exit(status);
  __builtin_unreachable();
}

EXPORTED void quick_exit(int status) noexcept {
  at_sudden_end(status);
  real_quick_exit(status);
  __builtin_unreachable();
}

EXPORTED void _Exit(int status) noexcept { _exit(status); }

// ASan refuses to start behind a preloaded library, for fear that it replaces malloc.
EXPORTED const char* __asan_default_options() { return "verify_asan_link_order=0"; }

}  // namespace cuda_why::recorder
