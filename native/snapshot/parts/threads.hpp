// Stacks, and what each thread waits for.
#pragma once

#include "snapshot/parts/basics.hpp"

namespace cuda_why {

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
  bool readers_are_threads = false;     // Of this process: the lock is not shared with others.
  std::vector<int> processes;           // The child, those at the other end of the pipe, or the file lock's holders.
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

}  // namespace cuda_why
