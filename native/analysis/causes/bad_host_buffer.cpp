#include <csignal>

#include "analysis/causes/causes.hpp"
#include "knowledge/apis.hpp"

namespace cuda_why {
namespace {

std::string_view flaw_of(const Buffer& buffer) {
  switch (buffer.region) {
    case RegionKind::null_page: return "null";
    case RegionKind::released_block:
    case RegionKind::freed_chunk: return "freed";
    case RegionKind::unmapped:
    case RegionKind::impossible: return "not mapped";
    default: return buffer.role == "source" ? "shorter than the copy" : "shorter than the copy, or not writable";
  }
}

}  // namespace

Lead bad_host_buffer(const Crash& crash) {
  const std::string api = crash.api_name();
  if (!crash.in_cuda() || !crash.is_bad_access() || crash.is_wild_jump() ||
      crash.fault_in(RegionKind::device_reservation))
    return std::nullopt;
  const auto address = crash.fault_address();
  const Buffer* buffer = find_where(crash.snapshot.buffers, [&](const Buffer& candidate) {
    return address && candidate.size && *address - candidate.address < *candidate.size;
  });
  const auto access = crash.snapshot.instruction ? crash.snapshot.instruction->access : std::nullopt;
  const auto& handles = crash.snapshot.handles;
  const bool asks_live_handle =
      matches(api, "*Get*|*Count|*ElapsedTime") && access == Access::write && !handles.empty() &&
      std::ranges::all_of(handles, [](const Handle& handle) { return handle.state == HandleState::live; });
  const bool stores_answer = (is_query_api(api) && access != Access::read) || asks_live_handle;
  const bool overruns = crash.fault_in(RegionKind::past_buffer) && crash.api != nullptr;
  if (buffer == nullptr && !stores_answer && !overruns && !is_copy_api(api)) return std::nullopt;

  const std::string caller = capitalised(culprit(crash));
  Finding finding =
      buffer != nullptr ? found(Confidence::certain, "{} gave {} a {} buffer that is {}.", caller, api, buffer->role,
                                flaw_of(*buffer))
      : stores_answer   ? found(crash.site == crash.api || !crash.is_text() ? Confidence::likely : Confidence::possible,
                              "{} gave {} a bad pointer to store its answer through.", caller, api)
                      : found(Confidence::likely,
                              "{} seems to have given {} a host buffer that is null, too short or freed.", caller, api);
  if (buffer != nullptr) {
    finding.evidence.add("The copy is of {} bytes, with its {} at {:#x}; the fault is {} bytes in.", *buffer->size,
                         buffer->role, buffer->address, *address - buffer->address);
  } else {
    finding.evidence.add("The fault is inside {}, which {} host memory for its caller.", api,
                         stores_answer ? "writes" : "reads and writes");
  }
  finding.evidence.add("{}", fault_sentence(crash));
  const auto sized =
      std::ranges::count_if(crash.snapshot.buffers, [](const Buffer& candidate) { return candidate.size.has_value(); });
  if (buffer == nullptr && address && sized == 2 && !overruns)
    finding.against.add("The fault address is in neither the source nor the destination.");
  if (std::ranges::any_of(
          crash.snapshot.handles,
          [](const Handle& h) { return h.state == HandleState::freed || h.state == HandleState::not_a_pointer; }) &&
      buffer == nullptr) {
    finding.against.add("The call was also given a bad handle.");
  }
  finding.fixes.add("{}", stores_answer ? "Pass the address of a variable."
                                        : "Make the host buffer at least as long as the count, which is in bytes, and "
                                          "keep it until the copy is done.");
  if (crash.died_of(SIGBUS))
    finding.fixes.add(
        "SIGBUS suggests that the buffer is a mapped file: check that the file is whole, and its storage readable.");
  return finding;
}

}  // namespace cuda_why
