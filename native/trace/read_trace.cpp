#include "trace/read_trace.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "trace/assembler.hpp"
#include "trace/crash_list.hpp"
#include "trace/line_source.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostSources = 64;  // Processes whose lines are interleaved at one time.

struct Source {
  Assembler assembler;
  uint64_t last_heard = 0;
};

}  // namespace

std::vector<Snapshot> read_trace(std::unique_ptr<Stream> text) {
  LineSource lines(std::move(text));
  std::map<std::string, Source> sources;
  CrashList crashes;
  std::vector<Draft> done;
  std::string speaker;  // A line with no prefix belongs with the last line that mattered.
  while (const auto raw = lines.next()) {
    const CleanLine line = clean_line(*raw);
    const std::string key = line.source.empty() ? speaker : line.source;
    if (!sources.contains(key) && sources.size() == kMostSources) {
      const auto quietest =
          std::ranges::min_element(sources, {}, [](const auto& entry) { return entry.second.last_heard; });
      quietest->second.assembler.finish(done);
      sources.erase(quietest);
    }
    Source& source = sources[key];
    if (source.assembler.add(line, lines.offset(), done)) {
      lines.keep_reading();
      source.last_heard = lines.offset();
      speaker = key;
    }
    for (Draft& draft : done) crashes.add(std::move(draft));
    done.clear();
  }
  for (auto& [key, source] : sources) source.assembler.finish(done);
  std::ranges::stable_sort(done, {}, &Draft::first_offset);
  for (Draft& draft : done) crashes.add(std::move(draft));

  std::vector<Snapshot> snapshots = crashes.finish();
  if (snapshots.empty())
    throw Error("it is text, but has no crash in it: no signal, no backtrace and no error that cuda-why knows");
  return snapshots;
}

}  // namespace cuda_why
