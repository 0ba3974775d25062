// How the job of a log ended: what came first, what followed, and what was survived. Each case has its look-alike.
#include <gtest/gtest.h>

#include "analysis/job/first_failure.hpp"
#include "case.hpp"
#include "knowledge/error_shapes.hpp"
#include "knowledge/log_time.hpp"
#include "report/render.hpp"

namespace cuda_why {
namespace {

std::string steps(int count, std::string_view prefix = "") {
  std::string text;
  for (int step = 0; step < count; ++step) text += fmt::format("{}step {} loss 0.5\n", prefix, step);
  return text;
}

std::string uploads(int count) {
  std::string text;
  for (int part = 0; part < count; ++part) text += fmt::format("uploading part {:07} of the run, please wait\n", part);
  return text;
}

std::string traceback(std::string_view error, std::string_view prefix = "", std::string_view top = "<module>") {
  return fmt::format("{0}Traceback (most recent call last):\n{0}  File \"/a/train.py\", line 7, in {2}\n{0}{1}\n",
                     prefix, error, top);
}

std::string cancelled(std::string_view why = "") {
  return fmt::format("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-03-01T12:00:00{} ***\n", why);
}

std::string timeout_of(int rank) {
  return fmt::format(
      "[rank{0}]: [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4, "
      "OpType=ALLREDUCE, Timeout(ms)=12000) ran for 12090 milliseconds\n",
      rank);
}

constexpr const char* kTaskFailed = "srun: error: n2: task 2: Exited with exit code 3\n";
constexpr const char* kLostPeer = "RuntimeError: Connection closed by peer [10.0.0.2]:5310";
constexpr const char* kNoMemory = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.";

std::vector<Snapshot> snapshots_of(const std::string& text) { return analyse_log(read_trace(stream_of(text))); }
Snapshot job_in(const std::string& text) { return snapshots_of(text).front(); }

std::string cause_in(const std::string& text) { return std::string(before(verdict_of(job_in(text)), " ")); }

std::string first_error_in(const std::string& text) {
  const Snapshot snapshot = job_in(text);
  return snapshot.ending ? snapshot.log.value().first_error.value().text : "no failure";
}

TEST(FirstError, IsQuotedWithItsLineRankAndHost) {
  const Snapshot job = job_in(steps(20) + "2: ERROR in solver: the mesh folds over\n" + kTaskFailed + cancelled());
  const LogLine line = job.log.value().first_error.value();
  EXPECT_EQ(std::tie(line.number, line.text, line.rank, line.host),
            std::tuple(21, "ERROR in solver: the mesh folds over", 2, "n2"));
  EXPECT_EQ(std::pair(verdict_of(job), job.exit_status), std::pair(std::string("unknown"), std::optional(3)));
  EXPECT_EQ(job.log->last_progress.value().number, 20);
  EXPECT_EQ(job.log->afterwards.size(), 2);
}

TEST(FirstError, KeepsItsLineNumberWhereMostOfTheLogIsSkimmed) {
  const std::string bar = "10%|#| 1/10 [00:01<00:09, 1.0it/s]\r20%|##| 2/10 [00:02<00:08, 1.0it/s]\n";
  const Snapshot job = job_in(bar + steps(90'000) + "Error: the mesh folds over\n" + kTaskFailed + uploads(9000));
  EXPECT_EQ(job.log.value().first_error.value().number, 90'002);
  EXPECT_EQ(job.log->last_progress.value().text, "step 89999 loss 0.5");
}

TEST(FirstError, NeedsNoWordOfFailureIfALauncherSaysThatTheTaskFailed) {
  const Snapshot job =
      job_in("reading the mesh\n" + steps(20) + "cell 17 has a negative volume\n" + steps(2) + kTaskFailed);
  EXPECT_EQ(job.log.value().first_error.value().text, "cell 17 has a negative volume");
  EXPECT_EQ(job.log->basis, ErrorBasis::last_words);
  EXPECT_EQ(first_error_in("reading the mesh\n" + steps(5) + kTaskFailed), trim(kTaskFailed));
}

TEST(FirstError, OfSeveralLinesIsTheFirstAndAHeadingTakesItsText) {
  EXPECT_EQ(first_error_in(steps(3) + "Error: bad grid\nError: giving the grid back\n"), "Error: bad grid");
  EXPECT_EQ(first_error_in(steps(3) + "Fatal error:\nNo decomposition for 7 ranks\n"),
            "Fatal error: No decomposition for 7 ranks");
}

TEST(FirstError, OfAnAccountThatEndsInAFatalErrorIsItsStart) {
  const std::string reason = "Libomptarget error: a call returned a null pointer\n";
  const std::string fatal = "Libomptarget fatal error 1: failure of target construct\n";
  EXPECT_EQ(first_error_in(reason + fatal), trim(reason));
  EXPECT_EQ(first_error_in(reason + uploads(5) + fatal), trim(fatal));
}

TEST(FirstError, IsTheLineBeforeAnAssertionThatGivesNoReason) {
  const std::string reason = "the copy to cData failed\n";
  const auto assertion = [](std::string_view of) {
    return fmt::format("app: a.cpp:7: void f(): Assertion `{}' failed.", of);
  };
  EXPECT_EQ(first_error_in(reason + assertion("0")), trim(reason));
  EXPECT_EQ(first_error_in(reason + assertion("n > 0")), assertion("n > 0"));
  EXPECT_EQ(first_error_in(reason + uploads(2) + assertion("0")), assertion("0"));
}

TEST(FirstError, IsFoundBehindThePrefixesOfLogrusUcxAndGcc) {
  const auto logrus = [](std::string_view level) {
    return fmt::format("time=\"2026-07-19T14:22:41Z\" level={} msg=\"no bus id\"\n", level);
  };
  EXPECT_EQ(first_error_in(logrus("fatal")), "\"no bus id\"");
  EXPECT_EQ(first_error_in(logrus("info")), "no failure");
  EXPECT_EQ(cause_in("[n1:7:0] md.c:165 UCX ERROR cuMemHostRegister() failed: context is destroyed\n"), "stale-handle");
  EXPECT_EQ(cause_in("[n1:7:0] init.c:89 UCX DEBUG /a/libucs.so.0 loaded at 0x2aabf26a6000\n" + cancelled()), "killed");
  EXPECT_EQ(job_in("collect2: error: ld returned 1 exit status\n").host, "");
}

TEST(FirstError, MayBeInATracebackThatAnExceptionQuotes) {
  EXPECT_EQ(cause_in(traceback("RuntimeError: the actor failed:") + "\n" + traceback(kNoMemory)), "out-of-memory");
  EXPECT_EQ(cause_in(traceback("KeyError: 7") + "\n" + traceback("RuntimeError: the actor failed", "", "main")),
            "not-cuda");
}

TEST(FirstError, MayEndATracebackThatLacksItsHeading) {
  EXPECT_EQ(
      cause_in("  File \"/a/train.py\", line 7, in step\n    raise Exception(why)\nException: no scale is left\n"),
      "not-cuda");
  EXPECT_EQ(cause_in("Exception: no scale is left\n" + uploads(20)), "none");
}

TEST(PastedStack, OfAProcessThatGdbAttachedToIsNoCrashWithoutASignal) {
  const std::string attached = "Attaching to process 7\n";
  const std::string stack =
      "#0  0x00007f0000001000 in ?? () from /lib/libcuda.so.1\n"
      "#1  0x00007f0000002000 in cudaStreamSynchronize () from /lib/libcudart.so.12\n"
      "#2  0x0000550000003000 in main () at app.cpp:7\n";
  EXPECT_EQ(cause_in(attached + stack), "hang");
  EXPECT_EQ(job_in(attached + "Program received signal SIGSEGV, Segmentation fault.\n" + stack).ending, Ending::signal);
}

TEST(FirstError, IsNotTheNoiseOfAStart) {
  const std::string noise = "Error: the licence server is slow\n";
  EXPECT_EQ(first_error_in(noise + steps(30) + traceback("KeyError: 7")), "KeyError: 7");
  EXPECT_EQ(first_error_in(noise + steps(30)), "no failure");
  EXPECT_EQ(first_error_in(noise + uploads(30)), "no failure");
  EXPECT_EQ(cause_in(noise + cancelled(" DUE TO TIME LIMIT")), "killed");
  EXPECT_EQ(first_error_in("Error: 1.02e-01, GPU time: 26\nTest error: 0.25\n"), "no failure");
  EXPECT_EQ(first_error_in(steps(30) + noise), trim(noise));
}

TEST(Consequence, ACancellationIsTheCauseOnlyIfNothingCameBefore) {
  EXPECT_EQ(cause_in(steps(20) + cancelled()), "killed");
  EXPECT_EQ(cause_in(steps(20) + traceback(kNoMemory) + cancelled()), "out-of-memory");
  EXPECT_EQ(cause_in(steps(20) + traceback(kLostPeer) + cancelled()), "other");
  EXPECT_EQ(cause_in(steps(20) + kTaskFailed + cancelled(" DUE TO TIME LIMIT")), "other");
  EXPECT_EQ(cause_in("#1 of 4\n" + steps(20) + kTaskFailed + cancelled()), "other");
  EXPECT_EQ(cause_in(steps(20) + cancelled() + traceback(kLostPeer) + kTaskFailed), "killed");
  EXPECT_EQ(cause_in(steps(20) + traceback(kLostPeer) + cancelled(" DUE TO NODE FAILURE")), "killed");
}

TEST(Consequence, ACaughtErrorCountsIfTheJobNeverGotPastIt) {
  const std::string caught = "INFO - CUDA out of memory. Tried to allocate 62.24 GiB.\n";
  EXPECT_EQ(verdict_of(job_in(steps(5) + caught + traceback(kLostPeer, "[rank1]: "))), "out-of-memory possible");
  EXPECT_EQ(cause_in(caught + steps(5) + traceback(kLostPeer, "[rank1]: ")), "other");
  EXPECT_EQ(cause_in(steps(5) + caught), "none");
}

TEST(Consequence, AnAbortOnTheWayOutIsTheCauseOnlyIfNothingCameBefore) {
  const std::string abort = "malloc_consolidate(): invalid chunk size\nAborted (core dumped)\n";
  EXPECT_EQ(cause_in(abort), "heap-corruption");
  EXPECT_EQ(first_error_in("ValueError: no such unit\n" + abort), "ValueError: no such unit");
  EXPECT_EQ(cause_in("ValueError: no such unit\n" + abort), "not-cuda");
  EXPECT_EQ(cause_in("ValueError: no such unit\n" + steps(20) + abort), "heap-corruption");
  const std::string shutting_down = "CUDA error: driver shutting down\n";
  EXPECT_EQ(cause_in(shutting_down), "teardown-order");
  EXPECT_EQ(first_error_in("Fatal error in solve: no mesh\n" + shutting_down), "Fatal error in solve: no mesh");
}

TEST(Consequence, ACrashAfterATracebackIsOneFailureThatBeginsWithIt) {
  const std::string crash = gdb("SIGSEGV", "/a/libcache.so!release app!main");
  const auto job = snapshots_of(steps(5) + traceback("AssertionError: too long", "", "forward") + crash);
  EXPECT_EQ(std::pair(job.size(), job[0].log.value().first_error.value().text),
            std::pair(size_t{1}, std::string("AssertionError: too long")));
  EXPECT_EQ(job_in(traceback("AssertionError: too long", "", "forward") + steps(5) + crash).ending, Ending::signal);
}

TEST(Consequence, ATimeoutIsTheCauseOnlyIfNoRankSaidWhatStoppedIt) {
  const std::string waiters = timeout_of(0) + timeout_of(2);
  EXPECT_EQ(rank_to_blame(job_in(steps(5, "[rank1]: ") + waiters)), 1);
  EXPECT_EQ(first_error_in(steps(5) + "[rank1]: ERROR: the shard is unreadable\n" + waiters),
            "the shard is unreadable");
  EXPECT_EQ(cause_in(steps(5) + "[rank0]: ERROR: Timeout at NCCL work: 4\n" + waiters), "hang");
  EXPECT_EQ(cause_in("[rank1]: ERROR: the shard is unreadable\n" + waiters), "hang");
}

TEST(Survival, OnlyLinesOfProgressAreProgress) {
  const std::string failure = steps(20'000) + traceback(kNoMemory, "", "main");
  EXPECT_EQ(cause_in(failure + uploads(30'000)), "out-of-memory");
  EXPECT_EQ(cause_in(failure + steps(60'000)), "none");
  EXPECT_EQ(cause_in(failure + uploads(500) + steps(20) + uploads(30'000)), "none");
}

TEST(Survival, EndedWellNeedsALineThatSaysSo) {
  EXPECT_FALSE(job_in(steps(20)).log.value().good_end);
  EXPECT_FALSE(job_in(steps(20) + "INFO:     Application shutdown complete.\n").log.value().good_end);
  EXPECT_FALSE(job_in("Training completed\n" + steps(200)).log.value().good_end);
  EXPECT_EQ(job_in(steps(20) + "Training completed\n").log.value().good_end.value().number, 21);
}

TEST(Survival, AHelperThatTheScriptStopsIsNoFailure) {
  const std::string stopped = "job.sh: line 40: 41234 Terminated              watch_gpu\n";
  EXPECT_EQ(cause_in(stopped + "All runs finished successfully\n"), "none");
  EXPECT_EQ(cause_in(steps(5) + stopped), "killed");
}

TEST(Survival, AnEarlierAttemptIsNotHowTheJobEnded) {
  const std::string attempt = traceback("KeyError: 7") + kTaskFailed + cancelled(" DUE TO JOB REQUEUE");
  EXPECT_EQ(cause_in(attempt + steps(20) + "Training completed\n"), "none");
  EXPECT_EQ(first_error_in(attempt), "KeyError: 7");
}

TEST(Survival, ADebuggersOwnComplaintIsNotTheProgramsError) {
  const std::string crash = gdb("SIGSEGV", "app!f app!main");
  EXPECT_EQ(job_in(traceback("ImportError: no helper") + "Starting program: /a/app\n" + crash).ending, Ending::signal);
  EXPECT_EQ(job_in("Starting program: /a/app\n" + traceback("ImportError: no helper") + crash).ending,
            Ending::exception);
}

TEST(Survival, OutputThatIsFlushedAfterTheErrorIsNoProgress) {
  EXPECT_EQ(cause_in(traceback(kNoMemory) + steps(150) + kTaskFailed), "out-of-memory");
  EXPECT_EQ(cause_in(traceback(kNoMemory) + steps(600) + kTaskFailed), "other");
  EXPECT_EQ(first_error_in("Fortran runtime error: End of file\n" + steps(20) + kTaskFailed),
            "Fortran runtime error: End of file");
  EXPECT_EQ(cause_in("terminate called after throwing an instance of 'std::bad_alloc'\n" + steps(120)),
            "out-of-memory");
  EXPECT_EQ(cause_in("Check failed: size > 0\n" + steps(120)), "none");
}

TEST(Survival, AGoodEndIsNotThatOfTheNextProgram) {
  const std::string done = steps(5) + "Total wall time: 0:10:00\n";
  EXPECT_EQ(first_error_in(done + "Fatal error: no restart file\n"), "Fatal error: no restart file");
  EXPECT_EQ(first_error_in(done + steps(7) + "Error: lost atoms\n"), "Error: lost atoms");
  EXPECT_EQ(first_error_in(done + "Error: the scratch folder is gone\n"), "no failure");
  EXPECT_EQ(cause_in(done + steps(50) + traceback(kLostPeer, "", "main")), "other");
  EXPECT_EQ(cause_in(done + traceback(kLostPeer, "", "main")), "none");
}

TEST(Survival, AnErrorIsLeftBehindIfTheProcessPrintsOnUntilSomethingElseEndsIt) {
  const std::string logged = traceback("KeyError: 7", "", "load");
  EXPECT_EQ(cause_in(logged + uploads(300) + cancelled(" DUE TO TIME LIMIT")), "killed");
  EXPECT_EQ(cause_in(logged + uploads(3) + cancelled(" DUE TO TIME LIMIT")), "not-cuda");
  EXPECT_EQ(first_error_in("CUDA error: out of memory\n" + uploads(30) + traceback("KeyError: 7")), "KeyError: 7");
  EXPECT_EQ(cause_in("CUDA error: out of memory\n" + traceback("KeyError: 7")), "out-of-memory");
}

TEST(Survival, ARequeuedJobMayFailAtItsStart) {
  const std::string preempted = steps(20) + cancelled(" DUE TO PREEMPTION");
  EXPECT_EQ(cause_in(preempted + traceback("FileNotFoundError: No such file or directory: 'last.pt'")), "not-cuda");
  EXPECT_EQ(cause_in(preempted + traceback("RuntimeError: the loader was closed")), "killed");
}

TEST(FirstError, MayHaveTheFormOfProgress) {
  EXPECT_EQ(first_error_in(steps(20) + "step 20: the solver failed\n" + kTaskFailed), "step 20: the solver failed");
  EXPECT_EQ(first_error_in(steps(50, "invalid cells 3, ") + kTaskFailed), trim(kTaskFailed));
}

TEST(NotCuda, NeedsACauseThatIsPlainlyElsewhere) {
  EXPECT_EQ(cause_in("job.sh: line 3: ./solver: No such file or directory\n"), "not-cuda");
  EXPECT_EQ(cause_in("Error: the residual is not finite\n"), "unknown");
  EXPECT_EQ(cause_in(traceback("RuntimeError: nvshmem is in a bad mood")), "unknown");
  EXPECT_EQ(cause_in(gdb("SIGSEGV", "/a/nvshmem_transport.so! /a/libx.so!start")), "unknown");
  EXPECT_EQ(cause_in(gdb("SIGSEGV", "/a/other_transport.so! /a/libx.so!start")), "not-cuda");
}

TEST(NotCuda, IsInDoubtIfTheReasonIsOnLaterLinesOrInAnotherProcess) {
  EXPECT_EQ(verdict_of(job_in(traceback("ValueError: 7 is too many"))), "not-cuda likely");
  EXPECT_EQ(verdict_of(job_in(traceback("ValueError: no operator for these inputs:"))), "not-cuda possible");
  EXPECT_EQ(cause_in(traceback("ray.exceptions.ActorUnavailableError: it is unavailable") +
                     "A worker died or was killed while executing a task\n"),
            "other");
}

TEST(NotCuda, IsInDoubtIfAPackageMayHaveWrappedAnyFailure) {
  EXPECT_EQ(verdict_of(job_in(traceback("solver.errors.InternalError: the graph did not run"))), "not-cuda possible");
  EXPECT_EQ(verdict_of(job_in(traceback("json.decoder.JSONDecodeError: Expecting value"))), "not-cuda likely");
  EXPECT_EQ(verdict_of(job_in(traceback("solver.errors.InputError: a.h5 does not exist"))), "not-cuda likely");
}

TEST(FirstError, MayStandOnTheLineOfACutTracebacksHeading) {
  const auto cut = [](std::string_view level) {
    return fmt::format(
        "{0} 01-19 03:55:24 worker.py:233] In init: {1}, Traceback (most recent call last):\n"
        "{0} 01-19 03:55:24 worker.py:233]   File \"/a/worker.py\", line 226, in run\n",
        level, "Cannot re-initialize CUDA in forked subprocess");
  };
  EXPECT_EQ(cause_in(cut("ERROR")), "fork-after-init");
  EXPECT_EQ(cause_in(cut("WARNING") + steps(3)), "none");
}

TEST(FirstError, IsTheReasonAndNotTheWordsRoundIt) {
  EXPECT_EQ(first_error_in("Inconsistency in user input:\nThe box is too small\n"),
            "Inconsistency in user input: The box is too small");
  const std::string reason = "could not create plan\n\n";
  EXPECT_EQ(first_error_in(reason + "---->  I REFUSE TO CONTINUE WITH THIS SICK JOB ... BYE!!! <----\n"),
            "could not create plan");
  EXPECT_EQ(first_error_in(reason + "Fatal error: no mesh\n"), "Fatal error: no mesh");
}

TEST(Crashes, AnAbortJustAfterAnErrorsOwnStackIsNoSecondCrash) {
  const auto then_dies_of = [](std::string_view signal) {
    return fmt::format(
        "View::modify ERROR: both sides changed\nBacktrace:\n [0x55e549926209]\n [0x55e54991ab1e]\n"
        "[n1:64683] *** Process received signal ***\n[n1:64683] Signal: {}\n"
        "[n1:64683] [ 0] /a/app(+0x31cbb54)[0x55e54991ab54]\n",
        signal);
  };
  EXPECT_EQ(snapshots_of(then_dies_of("Aborted (6)")).size(), 1);
  EXPECT_EQ(snapshots_of(then_dies_of("Segmentation fault (11)")).size(), 2);
}

TEST(OwnReport, IsKnownByItsMarkAndNotByItsWords) {
  const Diagnosis own =
      diagnose(Case(DESTROY "app!main").handle(HandleKind::stream, "cudaStreamDestroy", HandleState::freed).snapshot());
  const std::string report = render({&own, 1}, View::diagnosis, {});
  const std::string translated = replace_all(replace_all(report, "Cause", "Ursache"), "Fix", "Abhilfe");
  for (const std::string& text : {report, translated}) {
    const Diagnosis quoted = diagnose(job_in(steps(3) + text));
    EXPECT_EQ(std::tie(quoted.verdict->rule, quoted.verdict->confidence, quoted.verdict->retry, quoted.group),
              std::tie(own.verdict->rule, own.verdict->confidence, own.verdict->retry, own.group));
    EXPECT_EQ(sentences_of(quoted.verdict->fixes), sentences_of(own.verdict->fixes));
  }
  EXPECT_EQ(diagnose(job_in("Status: unknown\nwaiting\n" + report)).verdict->summary, own.verdict->summary);
  EXPECT_EQ(cause_in("{\n\"schema\": 1,\n\"cut\": {\n" + traceback(kNoMemory)), "out-of-memory");
  EXPECT_EQ(cause_in("Cause: setup (certain)\n  the printer is out of paper\n" + steps(3)), "none");
}

TEST(Frames, AFunctionNamedLikeANumberIsKeptAndAHandlerIsNot) {
  EXPECT_EQ(job_in(traceback("KeyError: 7", "", "add")).threads[0].python.at(0).function, "add");
  const Snapshot paddle = job_in(
      "C++ Traceback (most recent call last):\n0   app::Profile()\n1   cuptiActivityFlushAll\n"
      "2   app::SignalHandle(char const*, int)\n3   app::GetTrace()\n");
  EXPECT_EQ(paddle.threads[0].frames.at(0).function, "cuptiActivityFlushAll");
}

TEST(LogTime, TakesItsYearFromTheLogAndNotFromALaterCopy) {
  const double noon = parse_log_time("2024-03-01T12:00:00", "", 0).value();
  EXPECT_EQ(noon, 1'709'294'400);
  constexpr double kHour = 3600;
  EXPECT_EQ(parse_log_time("0301 12:00:00", "2024-02-28 01:00:00", noon + 20'000 * kHour), noon);
  EXPECT_EQ(parse_log_time("Mar  1 12:00:00", "", noon + kHour), noon);
  EXPECT_EQ(parse_log_time("03-01 12:00:00", "", noon + 20'000 * kHour), std::nullopt);
}

TEST(Data, EachShapeMatchesItsExamplesAndNotItsLookAlikes) {
  const auto is_of_kind = [](const std::string& line, const std::string& kind) {
    const LineShape shape = shape_of(line);
    const std::map<std::string, bool> kinds{{"harmless", shape.is_harmless},
                                            {"measure", !shape.error && !shape.is_harmless},
                                            {"host-only", shape.is_host_only},
                                            {"fatal", shape.error == ErrorShape::fatal},
                                            {"error", shape.error == ErrorShape::error},
                                            {"closing", shape.is_only_closing},
                                            {"wording", shape.error == ErrorShape::wording}};
    return kinds.at(kind);
  };
  for (const DataRow& row : error_shape_rows()) {
    EXPECT_FALSE(row.all("example").empty() || row.all("look-alike").empty()) << row.get("kind");
    for (const std::string& line : row.all("example")) EXPECT_TRUE(is_of_kind(line, row.get("kind"))) << line;
    for (const std::string& line : row.all("look-alike")) EXPECT_FALSE(is_of_kind(line, row.get("kind"))) << line;
  }
}

}  // namespace
}  // namespace cuda_why
