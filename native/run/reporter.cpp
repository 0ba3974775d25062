#include "run/reporter.hpp"

#include <chrono>
#include <csignal>

#include "capture/targets/proc_files.hpp"
#include "run/examine_caller.hpp"
#include "run/last_look.hpp"
#include "run/print_reports.hpp"
#include "run/ranks.hpp"
#include "run/timeout_look.hpp"
#include "run/watch.hpp"
#include "run/workers.hpp"
#include "support/text.hpp"
#include "system/terminal.hpp"

namespace cuda_why {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using protocol::Occasion;

constexpr auto kLongestSilence = 60s;  // A job may hang on after a rank has failed.
constexpr auto kAfterLastRank = 5s;    // For its launcher to end.

size_t most_workers() {
  constexpr long kDescriptorsEach = 8;  // Each takes three, and the ranks may take half of all.
  return std::clamp(sysconf(_SC_OPEN_MAX) / kDescriptorsEach, 1L, 32L);
}

class Reporter {
 public:
  Reporter(File listener, int command, const RunOptions& options, std::atomic<bool>& has_near_miss)
      : listener_(std::move(listener)), command_(command), options_(options), has_near_miss_(has_near_miss) {}

  void serve() {
    if (options_.hang_after > 0) start_watching();
    while (!has_command_ended_ || workers_.busy_count() > 0) handle_events();
    if (last_look_) last_look_->report_if_held();  // The command was killed, or it would have called in.
    report_all();
    while (workers_.busy_count() > 0 || printer_.is_busy()) handle_events();
  }

 private:
  void handle_events() {
    const std::set<int> ready = wait();
    const bool has_new_caller = ready.contains(listener_.descriptor());
    try {
      if (ready.empty() && workers_.busy_count() == 0) printer_.let_go_of_closed_pipe();
      if (!has_new_caller && command_end_.has_come(ready)) has_command_ended_ = true;
      // A rank that has vanished must be known before its launcher is heard.
      for (ProcessFailure& rank : ranks_.take_vanished(ready, options_)) add_failure(std::move(rank));
      workers_.collect();
      if (has_new_caller) answer();
      if (deadline_ && Clock::now() > *deadline_) {
        deadline_.reset();
        report_all();
      }
    } catch (const std::exception& error) {
      printer_.add(complaint(error.what()));
    }
    printer_.advance();
  }

  std::set<int> wait() const {
    EventWaits waits;
    if (workers_.busy_count() < most_workers()) waits.add(listener_);
    if (!has_command_ended_) command_end_.add_to(waits);
    if (deadline_) waits.wake_after(250ms);
    ranks_.add_to(waits);
    workers_.add_to(waits);
    printer_.add_to(waits);
    return waits.wait();
  }

  void start_watching() {
    watch_.emplace(command_, options_);
    last_look_.emplace(*watch_, workers_);
    const auto work = [&] {
      watch_->keep_watching();
      return std::string();
    };
    workers_.start({.subject = "a hang", .work = work, .when_done = [](const std::string&) {}, .is_endless = true});
  }

  // A caller that cannot be accepted would wait, and keep this loop spinning. With no listener it is refused at once.
  std::optional<Caller> accept_caller() {
    File connection(accept(listener_.descriptor(), nullptr, nullptr));
    if (connection.descriptor() >= 0 || errno == ECONNABORTED) return Caller::greet(std::move(connection));
    const std::string reason = last_system_error();
    listener_ = File();
    throw Error("no further process will be reported: {}", reason);
  }

  void answer() {
    const std::optional<Caller> caller = accept_caller();
    if (!caller) return;
    if (caller->greeting.occasion == Occasion::start) {
      if (ranks_.watch(caller->pid)) caller->confirm_rank();
      return;
    }
    if (caller->greeting.occasion == Occasion::timeout) return look_for_absent_rank(TimeoutLook::Cue::new_timeout);
    const bool may_live_on = caller->greeting.occasion == Occasion::handled_termination;
    if (may_live_on) ranks_.note_sigterm(caller->pid);
    if (caller->greeting.occasion == Occasion::work_after_fault) return examine(*caller);
    const bool was_watched_rank = !may_live_on && ranks_.forget(caller->pid);
    if (last_look_) {
      answer_ending_after_last_look(*caller, was_watched_rank);
    } else {
      answer_ending(*caller, was_watched_rank);
    }
  }

  // Under --hang-after, a job that gets SIGTERM is looked at once more before any of its processes goes on.
  void answer_ending_after_last_look(const Caller& caller, bool was_watched_rank) {
    if (caller.is_terminating()) note_sigterm(caller);
    // All who end meanwhile wait for the look, since the first to go would set the others free.
    last_look_->afterwards([this, caller, was_watched_rank] {
      if (caller.pid == command_ && caller.has_failed()) last_look_->report_if_held();
      if (caller.pid == command_ && caller.has_succeeded()) last_look_->drop();
      last_look_->afterwards([this, caller, was_watched_rank] { answer_ending(caller, was_watched_rank); });
    });
  }

  void note_sigterm(const Caller& caller) {
    // Once a rank has failed, its launcher ends the others, and where they stand explains nothing.
    if (!failures_.any(&ProcessFailure::has_failed_itself)) last_look_->start();
    // A rank that handles the signal may have been sent it for a reason of its own.
    const bool dies_of_it = caller.greeting.occasion == Occasion::fatal_termination;
    if (caller.pid == command_ || dies_of_it) last_look_->note_job_is_being_ended();
  }

  void answer_ending(const Caller& caller, bool was_watched_rank) {
    const protocol::Greeting& greeting = caller.greeting;
    if (greeting.occasion == Occasion::withdrawal || greeting.occasion == Occasion::handled_termination) return;
    if (greeting.occasion == Occasion::fatal_termination) return printer_.release_when_printed(caller);
    if (greeting.occasion != Occasion::exit) return examine(caller);

    const bool is_failing_rank = was_watched_rank && greeting.exit_status != 0;
    const bool may_have_failed = greeting.has_notes != 0 || is_failing_rank;
    // A Python exception calls in before the exit that follows it.
    const bool was_examined = failures_.any(
        [&](const ProcessFailure& it) { return it.pid == caller.pid && !it.has_vanished && !it.was_only_looked_at; });
    if (may_have_failed && !was_examined) {
      examine(caller);
    } else {
      report_at_end_of(caller);
    }
  }

  void examine(const Caller& caller) {
    const auto work = [&] {
      const std::optional<ProcessFailure> failure = examine_caller(caller, failures_, options_);
      return failure ? encode({*failure}) : "";
    };
    const auto when_done = [this, caller](const std::string& result) {
      for (ProcessFailure& failure : decode_failures(result)) add_failure(std::move(failure));
      // These reports wait for the exit, after whatever else the program prints.
      const bool is_ending =
          !has(std::array{Occasion::exception, Occasion::work_after_fault}, caller.greeting.occasion);
      timeout_look_.afterwards([this, caller, is_ending] {
        ancestors_of_examined_.erase(caller.pid);
        if (is_ending) report_at_end_of(caller);
        for (const Caller& launcher : std::exchange(waiting_launchers_, {})) report_at_end_of(launcher);
      });
    };
    ancestors_of_examined_[caller.pid] = caller.ancestors;
    workers_.start({.subject = fmt::format("process {}", caller.pid),
                    .work = work,
                    .when_done = when_done,
                    .descriptor = caller.connection->descriptor()});
  }

  // A rank's failure waits for its launcher's end, when all that followed it are known.
  void report_at_end_of(const Caller& caller) {
    // A launcher may kill a rank that is being read, and end before that is done.
    const auto is_its_rank = [&](const auto& examined) { return has(examined.second, caller.pid); };
    if (std::ranges::any_of(ancestors_of_examined_, is_its_rank)) return waiting_launchers_.push_back(caller);

    const auto is_descendant = [&](const ProcessFailure& it) { return has(it.ancestors, caller.pid); };
    // An ancestor that ends well has coped with the processes that vanished under it.
    if (caller.has_succeeded())
      failures_.drop([&](const ProcessFailure& it) { return it.has_vanished && is_descendant(it); });
    const bool is_rank = is_launched_rank(environment_of(caller.pid));
    const auto is_due = [&](const ProcessFailure& it) {
      const bool is_callers_own = it.pid == caller.pid && !it.was_only_looked_at;
      if (is_callers_own) return !it.is_rank || caller.has_succeeded();
      return !is_rank && is_descendant(it);
    };
    report(is_due, caller);
  }

  void report_all() {
    report([](const ProcessFailure&) { return true; });
  }

  // The caller that is `waiting` is kept from ending until the reports have been printed.
  void report(const Failures::Test& is_due, const std::optional<Caller>& waiting = std::nullopt) {
    const auto release = [this, waiting](const std::string& /*result*/) {
      if (waiting) printer_.release_when_printed(*waiting);
    };
    const std::vector<ProcessFailure> due = failures_.take_for_report(is_due);
    if (due.empty()) return release("");
    const auto work = [&] {
      print_failures(due, options_);
      return std::string();
    };
    workers_.start({.subject = fmt::format("process {}", due.front().pid), .work = work, .when_done = release});
  }

  void look_for_absent_rank(TimeoutLook::Cue cue) {
    if (!watch_ || !watch_->has_reported_stall()) timeout_look_.start(ranks_.processes(), cue);
  }

  void add_failure(ProcessFailure failure) {
    if (failure.has_near_miss || failure.went_on) has_near_miss_ = true;
    if (failure.has_timed_out) {
      const bool has_aborted = failure.signal == SIGABRT;
      look_for_absent_rank(has_aborted ? TimeoutLook::Cue::watchdogs_abort : TimeoutLook::Cue::new_timeout);
    }
    if (!failure.has_vanished)
      failures_.drop([&](const ProcessFailure& it) { return it.pid == failure.pid && it.went_on && !it.is_reported; });
    failures_.add(std::move(failure));
    const auto latest = Clock::now() + (ranks_.is_empty() ? kAfterLastRank : kLongestSilence);
    deadline_ = std::min(deadline_.value_or(latest), latest);
  }

  File listener_;
  const int command_;
  const RunOptions& options_;
  std::atomic<bool>& has_near_miss_;
  const ProcessEnd command_end_{command_};
  bool has_command_ended_ = false;

  Printer printer_{command_};
  Workers workers_{printer_};
  Ranks ranks_;
  Failures failures_;
  std::map<int, std::vector<int>> ancestors_of_examined_;  // Of each process that a worker is reading.
  std::vector<Caller> waiting_launchers_;
  TimeoutLook timeout_look_{command_, options_, workers_, failures_};
  std::optional<Clock::time_point> deadline_;  // By which the failures are reported, if no ending has made them due.
  std::optional<Watch> watch_;
  std::optional<LastLook> last_look_;
};

}  // namespace

void be_reporter(File listener, int command, const RunOptions& options, std::atomic<bool>& has_near_miss) {
  try {
    Reporter(std::move(listener), command, options, has_near_miss).serve();
  } catch (const std::exception& error) {
    complain(error.what());
  }
}

}  // namespace cuda_why
