#include "run/calling_process.hpp"

#include <unistd.h>

#include "capture/targets/proc_files.hpp"
#include "support/bytes.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostThreads = 16384;
constexpr int kIdleLooks = 50;  // Of 1 ms; a thread inside the GPU's kernel module may not stop at all.

ThreadState thread_from(const auto& told) {
  const std::string_view words(reinterpret_cast<const char*>(told.registers.data()), sizeof told.registers);
  return {.id = told.thread,
          .registers = registers_in(this_processor(), words, this_processor().signal_frame.slots),
          .thread_pointer = told.thread_pointer};
}

template <size_t Size>
std::string text_of(const std::array<char, Size>& characters) {
  return std::string(c_string({characters.data(), Size}));
}

}  // namespace

template <class T>
std::optional<T> CallingProcess::fetch(Address address) const {
  T value{};
  for (std::span<std::byte> rest = bytes_of(value); !rest.empty();) {
    const size_t size = read(address, rest);
    if (size == 0) return std::nullopt;
    address += size;
    rest = rest.subspan(size);
  }
  return value;
}

CallingProcess::CallingProcess(const Caller& caller) : connection_(caller.connection) {
  using protocol::Occasion;
  const protocol::Greeting& greeting = caller.greeting;
  facts.origin = Origin::process;
  facts.pid = greeting.pid;
  facts.threads.push_back(thread_from(greeting));
  read_proc_files(caller.pid, facts);
  if (greeting.occasion == Occasion::crash) {
    facts.threads.front().signal = signal_from_info(greeting.signal, greeting.code, greeting.field);
    const size_t others = list_directory(fmt::format("/proc/{}/task", caller.pid)).size() - 1;
    std::vector<ThreadState> stopped;
    for (int idle = 0; greeting.detail != 0 && stopped.size() < others && idle < kIdleLooks; ++idle) {
      usleep(1000);
      const size_t known = stopped.size();
      stopped = stopped_threads(greeting.detail);
      if (stopped.size() > known) idle = 0;
    }
    others_.hold(caller.pid, stopped, facts);
  }
  if (greeting.occasion == Occasion::exception) read_exception(greeting.detail);
  if (greeting.occasion == Occasion::exit) facts.exit_status = greeting.exit_status;
  for (const auto& [type, value] : greeting.auxv) facts.auxv.emplace(type, value);
  if (facts.segments.empty()) facts.gaps.emplace_back("The process's mappings could not be read from /proc.");
  options.sysroot = root_of(caller.pid);
}

std::vector<ThreadState> CallingProcess::stopped_threads(Address list) const {
  std::vector<ThreadState> threads;
  for (Address next = fetch<Address>(list).value_or(0); next != 0 && threads.size() < kMostThreads;) {
    const auto stopped = fetch<protocol::StoppedThread>(next);
    if (stopped) threads.push_back(thread_from(*stopped));
    next = stopped ? stopped->next : 0;
  }
  return threads;
}

void CallingProcess::read_exception(Address address) {
  const auto exception = fetch<protocol::PythonException>(address);
  if (!exception) throw Error("its exception could not be read");
  for (const auto& raised : exception->chain) {
    if (raised.type[0] != '\0')
      facts.exceptions.insert(facts.exceptions.begin(), {MessageOrigin::exception, text_of(raised.type),
                                                         std::string(trim(text_of(raised.text)))});
  }
  const size_t room = exception->calls.size();
  for (size_t depth = 1; depth <= std::min(exception->call_count, room); ++depth) {
    const auto& call = exception->calls.at((exception->call_count - depth) % room);
    facts.traceback.push_back({text_of(call.function), text_of(call.file), call.line});
  }
  if (exception->call_count > room)
    facts.gaps.push_back(fmt::format("Only the innermost {} calls of the traceback were kept.", room));
}

size_t CallingProcess::read(Address address, std::span<std::byte> out) const {
  // Cores leave the GPU's mappings out too: reading one reaches the device.
  const bool is_device = std::ranges::any_of(facts.files, [&](const FileMapping& file) {
    return address >= file.start && address < file.end && file.path.starts_with("/dev/nvidia");
  });
  const uint64_t page = round_down(address, protocol::kPageSize);
  std::array<char, protocol::kPageSize> contents{};
  if (is_device || send(connection_.descriptor(), &page, sizeof page, MSG_NOSIGNAL) != sizeof page ||
      recv(connection_.descriptor(), contents.data(), contents.size(), 0) != protocol::kPageSize)
    return 0;
  const size_t size = std::min(out.size(), contents.size() - (address - page));
  std::memcpy(out.data(), &contents[address - page], size);
  return size;
}

}  // namespace cuda_why
