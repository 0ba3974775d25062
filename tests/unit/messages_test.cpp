// Messages whose meaning rests on more than one line, or on more than their row's words.
#include <gtest/gtest.h>

#include "analysis/words/log_lines.hpp"
#include "case.hpp"
#include "knowledge/job_lines.hpp"
#include "knowledge/kernel_faults.hpp"

namespace cuda_why {
namespace {

// What the user is told of a log, as "rule: summary evidence fixes", or why there is no verdict.
std::string told_of(const std::string& text) {
  const Diagnosis diagnosis = diagnose(Case::text(text).snapshot());
  if (!diagnosis.verdict) return "none: " + no_failure_sentences(diagnosis.snapshot());
  const Finding& verdict = *diagnosis.verdict;
  return fmt::format("{}: {} {} {}", verdict.rule, verdict.summary, join(verdict.evidence, " "),
                     join(sentences_of(verdict.fixes), " "));
}

std::string rule_for(const std::string& text) { return std::string(before(told_of(text), ":")); }

TEST(NcclErrors, TheLastErrorDecidesHoweverTheLinesAreKept) {
  const std::pair<const char*, const char*> reasons[] = {
      {"Call to ibv_create_cq failed", "setup/locked-memory"},
      {"Call to accept failed: Too many open files", "setup/open-files"},
      {"Error: failed to extend /dev/shm/nccl-a to 4096 bytes", "shared-memory-exhausted/reported"},
      {"Bootstrap : no socket interface found", "setup/reported"},
      {"Cuda failure 'out of memory'", "out-of-memory/device"},
      {"Cuda failure 1 'invalid argument'", "other/nccl-error"},
      {"Could not find a path for pattern 4", "other/nccl-error"},
  };
  for (const auto& [reason, rule] : reasons) {
    const std::string lines = nccl_system_error(reason);
    for (const char* line_end : {"\n", "\n[rank3]: ", " ", "\\n"})
      EXPECT_EQ(rule_for("[rank3]: " + replace_all(lines, "\n", line_end)), rule) << reason << line_end;
    // Under `run`, and in a core, the lines are the text of one exception.
    EXPECT_EQ(diagnose(Case("app!main").said(lines).snapshot()).verdict.value().rule, rule) << reason;
  }
}

TEST(NcclErrors, AReasonThatIsNotKnownIsRepeated) {
  EXPECT_TRUE(contains(told_of(nccl_system_error("Some new wording")), "gave this reason: Some new wording"));
}

TEST(NcclErrors, AConnectionThatALostPeerRefusesIsNotBlamedOnTheSetup) {
  EXPECT_EQ(rule_for("ncclRemoteError: A call failed possibly due to a network error or a remote process exiting "
                     "prematurely.\nLast error:\nNet : Connect to 10.0.0.2<4000> failed : Connection refused\n"),
            "other/lost-peer");
}

TEST(NcclErrors, TheLineAfterAnEmptyReasonIsNoReason) {
  EXPECT_EQ(rule_for(nccl_system_error("") + "closing the loader\n"), "setup/under-nccl");
  EXPECT_EQ(rule_for(nccl_system_error("Exception raised from check at a.cpp:9")), "setup/under-nccl");
  EXPECT_EQ(rule_for("Last error:\nnone so far\n"), "none");
}

TEST(Messages, AdviceOnAnErrorsOwnLineDoesNotHideIt) {
  EXPECT_EQ(rule_for("RuntimeError: CUDA error: misaligned address CUDA kernel errors might be asynchronously reported "
                     "at some other API call. Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."),
            "gpu-fault/kernel");
  EXPECT_EQ(rule_for("Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."), "none");
}

TEST(Messages, TensorFlowsClassGivesWayToTheLineThatNamesTheMemory) {
  const auto on = [](std::string_view place) {
    return fmt::format(
        "ResourceExhaustedError: Graph execution error:\n\nOOM when allocating tensor with shape[9] and "
        "type float on /job:localhost/replica:0/task:0/device:{}\n",
        place);
  };
  EXPECT_EQ(rule_for(on("GPU:0 by allocator GPU_0_bfc")), "out-of-memory/device");
  EXPECT_EQ(rule_for(on("CPU:0 by allocator mklcpu")), "out-of-memory/host");
  EXPECT_EQ(diagnose(Case("app!main").said(on("CPU:0 by allocator cpu")).snapshot()).verdict.value().rule,
            "out-of-memory/host");
}

TEST(Messages, ACheckpointFromAnotherGpuIsMapped) {
  EXPECT_TRUE(contains(told_of("RuntimeError: Attempting to deserialize object on CUDA device 3 but "
                               "torch.cuda.device_count() is 1."),
                       "map_location"));
  EXPECT_FALSE(contains(told_of("RuntimeError: CUDA error: invalid device ordinal"), "map_location"));
}

TEST(Messages, AShellsWordForASignalIsReadInItsLanguage) {
  EXPECT_EQ(Case::text("Muistialueen ylitys (luotiin core-tiedosto)\n").snapshot().signal.value().number, SIGSEGV);
  EXPECT_EQ(Case::text("Nedovolená instrukce (SIGILL)\n").snapshot().signal.value().number, SIGILL);
  EXPECT_EQ(rule_for("Muistialueen ylitys on vakava asia\n"), "none");
}

TEST(JobLines, EachRowMatchesItsExamplesAndNotItsLookAlikes) {
  const auto kind_of = [](const std::string& text) {
    const auto line = parse_job_line(text);
    return line ? std::string(name_of(line->kind)) : "none";
  };
  for (const DataRow& row : job_rows()) {
    for (const std::string& example : row.all("example")) EXPECT_EQ(kind_of(example), row.get("kind")) << example;
    for (const std::string& other : row.all("look-alike")) EXPECT_NE(kind_of(other), row.get("kind")) << other;
  }
}

TEST(JobLines, ALaunchersLineGivesTheSignal) {
  for (const char* line : {"_pmiu_daemon(SIGCHLD): [NID 00002] PE RANK 3 exit signal Segmentation fault",
                           "n1: rank 3 exited with code 139", "trainer-1 exited with code 139 (restarting)"})
    EXPECT_EQ(Case::text(fmt::format("{}\n", line)).snapshot().signal.value().number, SIGSEGV) << line;
}

TEST(JobLines, PyCharmsMinusOneIsNoSignal) {
  EXPECT_FALSE(Case::text("Process finished with exit code -1\n").snapshot().signal);
  EXPECT_EQ(Case::text("Process finished with exit code 129\n").snapshot().signal.value().number, SIGHUP);
}

TEST(Messages, ABufferThatOpenMpiCannotReadOnlyHintsAtDeviceMemory) {
  const auto confidence = [](const std::string& text) {
    return std::string(name_of(diagnose(Case::text(text).snapshot()).verdict.value().confidence));
  };
  EXPECT_EQ(confidence("[n1:77] Read -1, expected 4000, errno = 14\n"), "possible");
  EXPECT_EQ(confidence("Kokkos::View ERROR: attempt to access inaccessible memory space\n"), "likely");
}

TEST(Endings, WordsThatAlsoFollowAFailureDoNotHideIt) {
  const std::string error = "step 1 loss 0.5\nCUDA error: out of memory\n";
  for (const char* last_line :
       {"INFO:     Application shutdown complete.\n", "Training completed!\n", "Job completed successfully\n",
        "Upload finished successfully\n", "Exit Code:    0\n", "rsync exited with code 0\n"})
    EXPECT_EQ(rule_for(error + last_line), "out-of-memory/device") << last_line;
  for (const char* last_lines : {"step 2 loss 0.4\nTraining completed!\n", "Successfully completed.\n",
                                 "trainer-1 exited with code 0\n", "Process finished with exit code 0\n"})
    EXPECT_EQ(rule_for(error + last_lines), "none") << last_lines;
}

TEST(Endings, ALostPeerIsNoiseOnlyAfterTheWholeWork) {
  const std::string lost = "Connection closed by peer [10.0.0.2]:5310\n";
  EXPECT_EQ(rule_for("Training completed\n" + lost), "none");
  EXPECT_EQ(rule_for("Training completed\n" + lost + "Job finished successfully\n"), "none");
  EXPECT_EQ(rule_for(lost + "Training completed\n"), "other/lost-peer");
  EXPECT_EQ(rule_for("Bootstrap completed successfully\n" + lost), "other/lost-peer");
  EXPECT_EQ(rule_for("Epoch 1 training completed\n" + lost), "other/lost-peer");
}

std::string xid_line(std::string_view rest) { return fmt::format("[ 9.1] NVRM: Xid (PCI:0000:3b:00): {}\n", rest); }
std::string sxid_line(std::string_view rest) {
  return fmt::format("[ 9.1] nvidia-nvswitch0: SXid (PCI:0000:07:00.0): {}\n", rest);
}

TEST(Xids, ANoticeIsNoFailureAndNeverOutranksAFault) {
  const std::string fault = xid_line("31, pid=8, name=app, MMU Fault");
  for (const std::string& notice :
       {xid_line("92, High single-bit ECC error rate"), xid_line("63, Row remapping pending"),
        xid_line("144, SAW_MVB Nonfatal XC0 i0 Link 00"), xid_line("149, NETIR_BER_EVENT Nonfatal XC0 i0 Link 00"),
        xid_line("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
        sxid_line("20001, Non-fatal, Link 04 error"), sxid_line("20034, Severity 1 Engine instance 04")}) {
    EXPECT_EQ(rule_for(notice), "none") << notice;
    EXPECT_EQ(rule_for(notice + fault), "gpu-fault/kernel") << notice;
    EXPECT_EQ(rule_for(fault + notice), "gpu-fault/kernel") << notice;
  }
}

TEST(Xids, TheLineSaysHowGraveItIsAndWhatToDo) {
  const std::string changed = "154, GPU recovery action changed from 0x0 (None) to ";
  const std::array<std::string, 3> cases[] = {
      {xid_line("144, SAW_MVB Fatal XC0 i0 Link 00"), "gpu-fault/hardware", "Reset the GPU"},
      {xid_line("145, RLW_REMAP Nonfatal XC1 i0 Link 00"), "gpu-fault/kernel-or-hardware", "Restart the job"},
      {xid_line("173, link failure"), "gpu-fault/hardware", "Grace CPU"},
      {xid_line(changed + "0x2 (Node Reboot Required)"), "gpu-fault/hardware", "Reboot the node"},
      {xid_line(changed + "0x1 (GPU Reset Required)"), "gpu-fault/hardware", "--gpu-reset"},
      {xid_line("119, Timeout") + xid_line(changed + "0x2 (Node Reboot Required)"), "gpu-fault/firmware",
       "Reboot the node"},
      {sxid_line("20034, Fatal, Link 04 LTSSM Fault Up"), "gpu-fault/nvswitch", "SXid 20034"},
      {sxid_line("12028, Non-fatal, Link 04 egress non-posted PRIV error"), "gpu-fault/kernel-or-hardware", "stalled"},
  };
  for (const auto& [text, rule, words] : cases) {
    EXPECT_EQ(rule_for(text), rule) << text;
    EXPECT_TRUE(contains(told_of(text), words)) << told_of(text);
  }
}

TEST(KernelFaults, EachCodeOfTheDebuggersHeaderHasPlainWords) {
  constexpr int kLastCode = 36;  // CUDBG_EXCEPTION_TMA_SYSCALL, of CUDA 13.3.
  for (int code = 1; code <= kLastCode; ++code) EXPECT_NE(kernel_fault_named(exception_name(code)), nullptr) << code;
}

TEST(KernelFaults, CudaGdbsWordsCountBeforeItsNumber) {
  const auto stopped = [](std::string_view signal) {
    return told_of(
        fmt::format("Thread 1 \"app\" received signal CUDA_EXCEPTION_{}.\n"
                    "0x00007f0000001230 in walk<<<(1,1,1),(32,1,1)>>> (n=9) at tree.cu:12\n",
                    signal));
  };
  EXPECT_TRUE(contains(stopped("2, Lane User Stack Overflow"), "walk (tree.cu:12) overflowed its stack"));
  EXPECT_TRUE(contains(stopped("17, Cluster target block not present"), "a block that had not started"));
  EXPECT_TRUE(contains(stopped("18, Cluster out of range address"), "outside the shared memory of its cluster"));
  EXPECT_TRUE(contains(stopped("36, Words Of A Later Release"), "Tensor Memory Accelerator"));
  EXPECT_FALSE(stopped("15, Invalid Managed Memory Access").starts_with("gpu-fault"));
}

TEST(KernelFaults, ThePythonCallerTellsAnEmbeddingFromAGather) {
  const auto under = [](std::string_view function) {
    return told_of(fmt::format(
        "ScatterGatherKernel.cu:9: operator(): block: [0,0,0], thread: [1,0,0] Assertion `idx_dim >= 0 && idx_dim < "
        "index_size && \"scatter gather kernel index out of bounds\"` failed.\n"
        "Traceback (most recent call last):\n  File \"/srv/model.py\", line 9, in {}\n"
        "RuntimeError: CUDA error: device-side assert triggered\n",
        function));
  };
  EXPECT_TRUE(contains(under("embedding"), "num_embeddings") && !contains(under("embedding"), "-100"));
  EXPECT_TRUE(contains(under("loss"), "embedding, index_select, gather or scatter"));
}

}  // namespace
}  // namespace cuda_why
