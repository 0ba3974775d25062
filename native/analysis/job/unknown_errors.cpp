#include "analysis/job/unknown_errors.hpp"

#include <csignal>
#include "knowledge/error_shapes.hpp"

#include "analysis/job/survival.hpp"

namespace cuda_why {
namespace {

// How many ordinary lines may stand between an error and what it led to.
constexpr uint64_t kReachOfFatal = 200;
constexpr uint64_t kReachOfError = 40;
constexpr uint64_t kReachOfWording = 6;
constexpr uint64_t kReachWithNoFailure = 8;  // To the log's end. Nothing else then shows that the error mattered.
constexpr uint64_t kGapInBurst = 10;
constexpr uint64_t kGapInAccount = 2;

// What is looked for before a place.
struct Search {
  LogPlace until;
  std::vector<ErrorShape> shapes;  // The best first.
  uint64_t most_progress = 0;
  uint64_t reach_of_error = kReachOfError;
  bool has_task_failed = false;  // A launcher says so.
  bool skips_echoes = false;     // A rank says in several lines that it timed out or lost a peer.
  bool skips_start_up = false;   // Errors from before the first progress count only if they are fatal.
};

uint64_t reach_of(ErrorShape shape, const Search& search) {
  if (shape == ErrorShape::fatal) return std::max(kReachOfFatal, search.reach_of_error);
  return shape == ErrorShape::wording ? kReachOfWording : search.reach_of_error;
}

bool is_echo(const SuspectLine& suspect) {
  return suspect.shape != ErrorShape::warning &&
         has_word(suspect.line.text, {"timeout", "timed out", "watchdog", "collective", "nccl", "peer", "socket",
                                      "connection", "process down", "dump", "heartbeat"});
}

bool is_candidate(const SuspectLine& suspect, ErrorShape shape, const Search& search) {
  const bool is_before = suspect.first.offset <= search.until.offset;
  return suspect.shape == shape && is_before && !(search.skips_echoes && is_echo(suspect));
}

bool is_within_reach(const SuspectLine& suspect, const Search& search) {
  if (search.skips_start_up && suspect.shape != ErrorShape::fatal && suspect.first.progress == 0) return false;
  const bool may_precede_buffer = suspect.shape == ErrorShape::fatal && search.has_task_failed;
  const uint64_t most_progress = may_precede_buffer ? kProgressInFailedJob : search.most_progress;
  return progress_between(suspect.last, search.until) <= most_progress &&
         ordinary_lines_between(suspect.last, search.until) <= reach_of(suspect.shape, search);
}

// One error often takes several lines, each marked as one. The first of the last such run is wanted.
const SuspectLine* start_of_last_burst(ErrorShape shape, const Search& search, const JobLog& log) {
  const SuspectLine* start = nullptr;
  const SuspectLine* previous = nullptr;
  for (const SuspectLine& suspect : log.suspects) {
    if (!is_candidate(suspect, shape, search)) continue;
    const bool goes_on_with_burst = previous != nullptr && previous->last.progress >= suspect.first.progress &&
                                    ordinary_lines_between(previous->last, suspect.first) <= kGapInBurst;
    if (!goes_on_with_burst) start = &suspect;
    previous = &suspect;
  }
  return previous != nullptr && is_within_reach(*previous, search) ? start : nullptr;
}

bool says_what_failed(const SuspectLine& fatal) { return !shape_of(fatal.line.text).is_only_closing; }

// "Fatal error" often only closes an account that the lines just before it have given.
const SuspectLine* start_of_account(const SuspectLine* last, const JobLog& log) {
  const SuspectLine* start = last;
  for (size_t index = last - log.suspects.data(); index-- > 0;) {
    const SuspectLine& earlier = log.suspects[index];
    const bool is_adjacent = earlier.line.number + kGapInAccount >= start->line.number &&
                             earlier.first.progress == start->first.progress && earlier.line.rank == start->line.rank;
    if (!is_adjacent) break;
    const bool is_only_reason = earlier.shape == ErrorShape::wording && start == last && !says_what_failed(*last);
    if (earlier.shape == ErrorShape::error || is_only_reason) start = &earlier;
  }
  return start;
}

const SuspectLine* find_suspect(const Search& search, const JobLog& log) {
  for (const ErrorShape shape : search.shapes) {
    const SuspectLine* found = shape == ErrorShape::error ? start_of_last_burst(shape, search, log) : nullptr;
    if (shape != ErrorShape::error) {
      found = find_where(log.suspects, [&](const SuspectLine& it) {
        return is_candidate(it, shape, search) && is_within_reach(it, search);
      });
    }
    if (found != nullptr) return shape == ErrorShape::fatal ? start_of_account(found, log) : found;
  }
  return nullptr;
}

// It aborted, or met errors that a process meets while it exits, and says nothing more.
bool is_only_way_out(const LogFailure& failure) {
  if (failure.summary.names_error || failure.is_uncaught) return false;
  return failure.says(is_typical_of_way_out) || failure.kind() == FailureKind::vague;
}

std::optional<Search> search_before(const LogFailure& failure) {
  using enum ErrorShape;
  const LogPlace& until = failure.first;
  switch (failure.kind()) {
    // The other ranks work on until the launcher stops them.
    case FailureKind::passed_on:
      return Search{.until = until,
                    .shapes = {fatal, error, warning, wording},
                    .most_progress = kProgressAfterUncaught,
                    .has_task_failed = true};
    case FailureKind::lost_peer:
      return Search{.until = until,
                    .shapes = {fatal, error, warning},
                    .most_progress = kProgressAfterError,
                    .skips_echoes = true};
    // These say nothing of an error, so the noise of a start must not be blamed for them.
    case FailureKind::timed_out:
      return Search{.until = until, .shapes = {fatal, error}, .skips_echoes = true, .skips_start_up = true};
    case FailureKind::stopped: {
      const bool was_cancelled = failure.says([](ErrorKind it) { return it == ErrorKind::cancelled; });
      if (!was_cancelled) return Search{.until = until, .shapes = {fatal}};
      return Search{.until = until, .shapes = {fatal, warning}};
    }
    default: return is_only_way_out(failure) ? std::optional(Search{.until = until, .shapes = {fatal}}) : std::nullopt;
  }
}

LogFailure failure_of(const SuspectLine& suspect, const JobLog& log) {
  Snapshot snapshot = log.common;
  snapshot.ending = Ending::unknown;
  snapshot.host = suspect.line.host;
  if (suspect.line.rank) snapshot.environment["RANK"] = std::to_string(*suspect.line.rank);
  snapshot.messages.push_back({.text = suspect.line.text});
  snapshot.threads.emplace_back();
  snapshot.focus = 0;
  LogFailure failure({.snapshot = std::move(snapshot),
                      .line = suspect.line,
                      .first = suspect.first,
                      .last = suspect.last,
                      .ranks = suspect.ranks});
  if (suspect.shape == ErrorShape::warning) failure.basis = ErrorBasis::warning;
  return failure;
}

// The launcher's word is about the process that printed the error.
void take_over_ending(const LogFailure& passed_on, LogFailure& error) {
  const bool is_other_rank =
      error.summary.rank && passed_on.summary.rank && error.summary.rank != passed_on.summary.rank;
  if (!passed_on.end || is_other_rank) return;
  Snapshot& snapshot = error.snapshot;
  snapshot.ending = passed_on.snapshot.ending;
  snapshot.exit_status = passed_on.snapshot.exit_status;
  snapshot.signal = passed_on.snapshot.signal;
  if (snapshot.host.empty()) snapshot.host = passed_on.snapshot.host;
  if (passed_on.summary.rank) snapshot.environment["RANK"] = std::to_string(*passed_on.summary.rank);
  error.ranks.insert(passed_on.ranks.begin(), passed_on.ranks.end());
  error.end = passed_on.end;
  error.summarise();
}

bool is_only_noise_of_good_end(const SuspectLine& suspect, const JobLog& log) {
  const std::optional<PlacedLine> good_end = good_end_of(log);
  if (!good_end) return false;
  const bool is_fatal = suspect.shape == ErrorShape::fatal;
  // A batch script may claim success after an error.
  if (suspect.first.offset < good_end->place.offset) return log.finished || !is_fatal;
  // Just after the end it is of the clearing up. Later it is of the next program.
  const uint64_t lines_between =
      progress_between(good_end->place, suspect.first) + ordinary_lines_between(good_end->place, suspect.first);
  return !is_fatal && lines_between <= kReachOfWording;
}

// A program prints what is wrong, and then stops itself by assert(0), or by an exception with no text.
bool only_stopped_itself(const LogFailure& failure) {
  const auto gives_no_reason = [](const Message& it) {
    return (it.text.empty() && contains(it.type, "::")) ||
           contains_any(it.text, {"Assertion `0' failed", "Assertion `false' failed"});
  };
  const std::vector<Message>& messages = failure.snapshot.messages;
  return messages.size() == 1 && gives_no_reason(messages.front()) && !failure.summary.names_error;
}

void quote_line_before(LogFailure& failure, const JobLog& log) {
  const SuspectLine* reason = find_where(log.suspects, [&](const SuspectLine& it) {
    return it.line.number + 1 == failure.line.number && it.shape != ErrorShape::warning;
  });
  if (reason == nullptr) return;
  failure.line = reason->line;
  failure.first = reason->first;
  failure.snapshot.messages.insert(failure.snapshot.messages.begin(), {.text = reason->line.text});
}

// A line from before the work began is no last word of a process that then worked.
bool are_last_words(const PlacedLine& words, const LogFailure& failure) {
  const uint64_t progress = progress_between(words.place, failure.first);
  const bool is_recent = progress == 0 || (words.place.progress > 0 && progress <= kProgressAfterUncaught);
  return is_recent && ordinary_lines_between(words.place, failure.first) <= kReachOfError;
}

}  // namespace

std::optional<LogFailure> error_behind(const LogFailure& failure, const JobLog& log) {
  const std::optional<Search> search = search_before(failure);
  const SuspectLine* suspect = search ? find_suspect(*search, log) : nullptr;
  if (suspect == nullptr) return std::nullopt;
  LogFailure error = failure_of(*suspect, log);
  if (failure.kind() == FailureKind::passed_on) take_over_ending(failure, error);
  return error;
}

void quote_what_came_before(LogFailure& failure, const JobLog& log) {
  if (only_stopped_itself(failure)) return quote_line_before(failure, log);
  if (!failure.snapshot.messages.empty() || failure.snapshot.quoted) return;
  if (failure.kind() == FailureKind::passed_on) {
    const auto words = failure.end ? failure.end->last_words : nullptr;
    if (!words || !are_last_words(*words, failure)) return;
    failure.line = words->line;
    failure.first = words->place;
    failure.basis = ErrorBasis::last_words;
    return;
  }
  const bool crashed = failure.summary.signal != SIGKILL && !is_consequence(failure.kind());
  const Search search{
      .until = failure.first, .shapes = {ErrorShape::fatal, ErrorShape::error}, .reach_of_error = kReachOfWording};
  if (const SuspectLine* suspect = crashed ? find_suspect(search, log) : nullptr) {
    failure.line = suspect->line;
    failure.first = suspect->first;
    failure.snapshot.messages.push_back({.text = suspect->line.text});
  }
}

std::optional<LogFailure> error_at_end(const JobLog& log) {
  const Search search{
      .until = log.end, .shapes = {ErrorShape::fatal, ErrorShape::error}, .reach_of_error = kReachWithNoFailure};
  const SuspectLine* suspect = find_suspect(search, log);
  if (suspect == nullptr) return std::nullopt;
  return is_only_noise_of_good_end(*suspect, log) ? std::nullopt : std::optional(failure_of(*suspect, log));
}

const SuspectLine* unanswered_error(const JobLog& log) {
  using enum ErrorShape;
  return find_suspect({.until = log.end, .shapes = {fatal, error, wording}, .reach_of_error = UINT64_MAX}, log);
}

}  // namespace cuda_why
