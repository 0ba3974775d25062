#pragma once

#include <csignal>

#include "analysis/job/log_job.hpp"
#include "analysis/verdict/diagnosis.hpp"
#include "trace/read_trace.hpp"

namespace cuda_why {

inline std::string verdict_of(const Snapshot& snapshot) {
  const auto verdict = diagnose(snapshot).verdict;
  if (!verdict) return "none";
  return verdict->cause == Cause::unknown ? "unknown"
                                          : fmt::format("{} {}", name_of(verdict->cause), name_of(verdict->confidence));
}

// Builds a snapshot from frames written as "library!function", innermost first and separated by spaces.
class Case {
 public:
  explicit Case(std::string_view frames) {
    facts_.pid = 100;
    facts_.ending = Ending::signal;
    facts_.focus = 0;
    facts_.driver_started = false;
    facts_.signal = Signal{.number = SIGSEGV, .code = SEGV_MAPERR};
    thread(frames);
  }

  // As the reader of logs makes it.
  static Case text(const std::string& text) {
    Case result("");
    result.facts_ = analyse_log(read_trace(stream_of(text))).front();
    result.source = text;
    return result;
  }
  std::string source;

  Case& thread(std::string_view frames) {
    Thread built{.complete = true};
    for (const std::string_view frame : split(frames, " ")) {
      const std::string_view path = before(frame, "!");
      built.frames.push_back({.pc = 0x7f0000001000,
                              .library = path.empty() ? std::nullopt : std::optional(index_of(path)),
                              .function = std::string(after(frame, "!")),
                              .trust = Trust::unwind_table});
    }
    facts_.threads.push_back(built);
    return *this;
  }
  Case& signal(int number) {
    return with([&](Snapshot& s) { s.signal = Signal{.number = number}; });
  }
  Case& at(Address address, RegionKind kind) {
    facts_.signal->address = address;
    facts_.fault_region = Region{kind};
    return *this;
  }
  Case& at_null() { return at(0x18, RegionKind::null_page); }
  Case& instruction(Instruction value) {
    return with([&](Snapshot& s) { s.instruction = value; });
  }
  Case& handle(HandleKind kind, const std::string& api, HandleState state, Address value = 0x5000'0000) {
    facts_.handles.push_back({.kind = kind, .api = api, .address = value, .state = state});
    return *this;
  }
  Case& said(const std::string& text) {
    facts_.messages.push_back({.origin = MessageOrigin::abort, .text = text});
    return signal(SIGABRT);
  }
  Case& library(
      std::string_view path, void (*change)(Library&) = [](Library&) {}) {
    change(facts_.libraries[index_of(path)]);
    return *this;
  }
  Case& finalising(Words order, size_t current) {
    facts_.finalisation = Finalisation{.current = current};
    for (const std::string_view path : order) facts_.finalisation->order.push_back(index_of(path));
    return *this;
  }
  Case& with(auto change) {
    change(facts_);
    return *this;
  }

  Case& needs(std::string_view path, Bindings bindings) {
    facts_.origin = Origin::files;
    facts_.libraries[index_of(path)].bindings = std::move(bindings);
    return *this;
  }

  const Snapshot& snapshot() const { return facts_; }
  std::string verdict() const { return verdict_of(facts_); }

 private:
  LibraryIndex index_of(std::string_view path) {
    auto& libraries = facts_.libraries;
    const auto known = std::ranges::find(libraries, path, &Library::path);
    if (known != libraries.end()) return static_cast<LibraryIndex>(known - libraries.begin());
    libraries.push_back({.path = std::string(path), .version = version_in_name(path), .is_program = path == "app"});
    return libraries.size() - 1;
  }

  Snapshot facts_;
};

#define DESTROY "libcudart.so! libcudart.so!cudaStreamDestroy "
#define AT_EXIT " libc.so.6!__cxa_finalize ld-linux.so! libc.so.6! libc.so.6!exit"
#define ABORT "libc.so.6!raise libc.so.6!abort "
#define CALLBACK "app!sum_rows libcuda.so.1! libc.so.6!"

// The same frames as gdb prints them, after a line for the signal if there is one.
inline std::string gdb(std::string_view signal, std::string_view frames) {
  std::string text = signal.empty() ? "" : fmt::format("Program received signal {}, x.\n", signal);
  size_t number = 0;
  for (const std::string_view frame : split(frames, " ")) {
    const std::string_view library = before(frame, "!");
    const std::string_view function = after(frame, "!");
    text += fmt::format("#{}  {:#018x} in {} (){}\n", number, 0x7f0000001234 + number * 0x1111,
                        function.empty() ? "??" : function,
                        is_one_of(library, {"", "app"}) ? "" : fmt::format(" from {}", library));
    ++number;
  }
  return text;
}

// As PyTorch raises it.
inline std::string nccl_system_error(std::string_view last_error) {
  return fmt::format(
      "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:9, unhandled system error\n"
      "ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.\n"
      "Last error:\n{}\n",
      last_error);
}

// For each rule: an input that it must decide, and a look-alike to which it must not apply.
struct RuleCase {
  std::string_view rule;
  Confidence confidence;
  Case fires;
  Case look_alike;
};

const std::vector<RuleCase>& rule_cases();
std::vector<RuleCase> package_cases();  // These four are among those.
std::vector<RuleCase> host_cases();
std::vector<RuleCase> gpu_work_cases();
std::vector<RuleCase> stall_cases();

}  // namespace cuda_why
