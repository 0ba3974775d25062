#include "run/calling_process.hpp"

#include <unistd.h>

#include "capture/targets/proc_files.hpp"
#include "support/bytes.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

ThreadState calling_thread(const protocol::Greeting& greeting) {
  ThreadState thread{.id = greeting.thread, .thread_pointer = greeting.thread_pointer};
  for (unsigned number = 0; number < arch::kRegisterCount; ++number)
    thread.registers.set(number, static_cast<uint64_t>(greeting.registers[arch::kSignalContextSlots.at(number)]));
  if (greeting.signal != 0) thread.signal = signal_from_info(greeting.signal, greeting.code, greeting.field);
  return thread;
}

}  // namespace

std::unique_ptr<CallingProcess> CallingProcess::greet(File connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  protocol::Greeting greeting{};
  // Anyone can reach the socket, and a caller chooses which files are read.
  if (getsockopt(connection.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != geteuid() && peer.uid != 0))
    return nullptr;
  const ssize_t received = recv(connection.descriptor(), &greeting, sizeof greeting, 0);
  if (received <= 0) return nullptr;
  if (received != sizeof greeting || greeting.version != protocol::kVersion)
    throw Error("process {} has the recorder of another release", peer.pid);
  return std::make_unique<CallingProcess>(std::move(connection), greeting, peer.pid);
}

CallingProcess::CallingProcess(File connection, const protocol::Greeting& greeting, int pid)
    : connection_(std::move(connection)) {
  facts.origin = Origin::process;
  facts.pid = greeting.pid;
  facts.threads.push_back(calling_thread(greeting));
  if (greeting.signal != 0) others_.hold(pid, facts);
  read_proc_files(pid, facts);
  for (const auto& [type, value] : greeting.auxv) facts.auxv.emplace(type, value);
  if (facts.segments.empty()) facts.gaps.emplace_back("The process's mappings could not be read from /proc.");
  options.sysroot = root_of(pid);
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
