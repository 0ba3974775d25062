#include "report/render.hpp"

#include "report/history_report.hpp"
#include "report/json_report.hpp"
#include "report/library_report.hpp"
#include "report/text_report.hpp"
#include "support/error.hpp"

namespace cuda_why {
namespace {

void write_view(Page& page, const Snapshot& snapshot, View view) {
  const Crash crash(snapshot);
  switch (view) {
    case View::diagnosis:
      if (!snapshot.has_crash()) return write_near_misses(page, snapshot, find_near_misses(snapshot));
      return write_diagnosis(page, crash, diagnose(crash));
    case View::frames:
      return write_threads(page, crash, snapshot.has_crash() ? diagnose(crash).verdict.blame : nullptr);
    case View::libraries: return write_libraries(page, snapshot);
    case View::handles: write_handles(page, crash); return write_timeline(page, snapshot);
  }
}

}  // namespace

std::string render(std::span<const Snapshot> snapshots, View view, Format format) {
  if (view == View::diagnosis && !snapshots.front().has_crash() && find_near_misses(snapshots.front()).empty()) {
    throw Error(
        "the process has not crashed: no thread has a fatal signal. `cuda-why frames`, `libs` and `handles` work "
        "without one");
  }
  if (format.json) return json_report(snapshots);
  Page page(format.colour);
  for (size_t i = 0; i < snapshots.size(); ++i) {
    if (snapshots.size() > 1) page.heading(fmt::format("==== Crash {} of {} ====", i + 1, snapshots.size()));
    write_view(page, snapshots[i], view);
  }
  return page.text();
}

}  // namespace cuda_why
