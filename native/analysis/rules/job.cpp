// A job that was set up wrongly, ended from outside or timed out, and calls that CUDA refused.
#include "analysis/signs/job.hpp"
#include "analysis/rules/follow_message.hpp"
#include "analysis/rules/rule.hpp"
#include "analysis/signs/memory.hpp"
#include "analysis/signs/recorded.hpp"

namespace cuda_why {
namespace {

using enum Cause;
using E = ErrorKind;

void blame_own_kernel(const std::string& collective, Advice& advice) {
  advice.summary = fmt::format(
      "The job has one rank, so {} waited for no other. Work that was queued on the GPU before it did not end in time.",
      collective);
  advice.fixes.change_code(
      "Look for a loop that never ends in a kernel launched just before that collective. If the kernel is only slow, "
      "raise the timeout of init_process_group.");
  advice.next_step = remedy::kNameStuckKernel;
}

void name_the_absent(const Scene& scene, Advice& advice) {
  advice.blame = nullptr;
  const OtherRanks& others = *scene.snapshot.others;
  const std::string& name = others.collectives.front().name;
  if (is_only_rank(scene).is_yes()) return blame_own_kernel(name, advice);
  advice.summary = others.absent.empty()
                       ? fmt::format("The job hung in {}, and the log shows no rank that stayed away.", name)
                       : fmt::format("The job hung in {}, which {} {}. The ranks that timed out only waited.", name,
                                     rank_list(others.absent),
                                     others.absence_is_shown ? "never reached" : "seems never to have reached");
  if (others.absent.empty()) {
    advice.fixes.investigate(
        "Look in the logs of the other ranks. If every rank timed out, check that all of them make the same collective "
        "calls in one order, then for a kernel before it that never ends, and then the network.");
  } else {
    advice.fixes.investigate(
        "Find what {} did instead: a branch that skips the collective, fewer batches than the others, or slow work "
        "such as saving a checkpoint.",
        rank_list(others.absent));
  }
}

void repeat_the_reason(const Scene& scene, Advice& advice) {
  const std::string_view giver = scene.failure ? giver_of_reason(*scene.failure->error) : "the driver";
  if (giver == "the driver") {
    advice.summary = "The driver refused a call, and its log says why.";
    return advice.fixes.change_code("Correct the argument that the driver names.");
  }
  const std::string& reason = scene.failure->error->reason;
  const HistoryStep call(scene.snapshot, *scene.failure->event, StepKind::failed);
  advice.summary = fmt::format("{} failed {}, and {} says why: {}", call.api, line_phrase(call), giver, reason);
  if (giver == "cuDNN")
    advice.fixes.change_code("Change the arguments that this condition is about, so that it is false.");
}

void map_checkpoint(const Scene& scene, Advice& advice) {
  if (!was_loading_checkpoint(scene)) return;
  advice.fixes.insert(
      advice.fixes.begin(),
      Remedy::from_sentence(Action::change_code,
                            "The checkpoint was saved from a GPU that is not here. Load it with torch.load(..., "
                            "map_location=\"cpu\"), and then move it."));
}

template <ErrorKind kind>
void find_a_gpu(const Scene& scene, Advice& advice) {
  follow_message<kind>(scene, advice);
  map_checkpoint(scene, advice);
}

void explain_rdma_failure(const Scene& scene, Advice& advice) {
  follow_message<E::rdma_failed>(scene, advice);
  advice.fixes.add(remedy::kCheckInfiniband);
}

void preload_library(const Scene& scene, Advice& advice) {
  const std::string& library = scene.error({E::static_tls})->subject;
  advice.fixes.add(remedy::kPreloadForStaticTls, library.empty() ? "LIBRARY" : library);
}

void name_the_operator(const Scene& scene, Advice& advice) {
  advice.summary =
      fmt::format("PyTorch has no CUDA kernel for the operator {} on such tensors, in any build of this release.",
                  scene.error({E::no_operator})->subject);
}

void name_the_extensions_operator(const Scene& scene, Advice& advice) {
  advice.summary = fmt::format(
      "The extension that defines {} has no CUDA kernel for it: it was built without CUDA, or never had one.",
      scene.error({E::no_extension_operator})->subject);
}

void repeat_nccls_reason(const Scene& scene, Advice& advice) {
  advice.summary = fmt::format("NCCL failed, and gave this reason: {}", error_with_nccl_reason(scene)->nccl_reason);
}

void repeat_the_status(const Scene& scene, Advice& advice) {
  const std::string status = status_words_in(scene.error({E::other_cuda})->quote);
  advice.summary = fmt::format("A CUDA call failed{}. Its status alone does not say why.",
                               status.empty() ? "" : fmt::format(" with \"{}\"", status));
}

void suspect_kept_batches(const Scene& scene, Advice& advice) {
  if (!is_in_data_loader(scene)) return;
  advice.fixes.change_code(
      "Each tensor from a DataLoader's worker holds a descriptor for as long as it lives. If batches or their labels "
      "are kept, keep a .clone() instead.");
}

// clang-format off
constexpr auto kJobRules = std::to_array<Rule>({
    {.id = {driver_mismatch, "hid-the-gpu"}, .needs = SIGNS(said<E::no_gpu>, warned_of_old_driver),
     .suggests = SIGNS(warned_of_old_driver),
     .summary = "The program found no GPU, because the driver does not fit its CUDA runtime.",
     .fixes = {remedy::kUpdateDriverOrFramework}},
    {.id = {driver_mismatch, "warned"}, .needs = SIGNS(warned_of_old_driver, either<faulted, said_cuda_error>, in_cuda),
     .summary = "{Call} failed in a process that had warned that its driver does not fit.",
     .fixes = {remedy::kUpdateDriverOrFramework}},

    {.id = {toolchain_mismatch, "old-ptxas"}, .suggests = SIGNS(said<E::old_ptxas>),
     .summary = "The ptxas that was run is older than the compiler that made its PTX.",
     .fixes = {remedy::kUseNewerPtxas}},
    {.id = {toolchain_mismatch, "other-build"}, .suggests = SIGNS(said<E::wrong_build>),
     .advise = follow_message<E::wrong_build>},

    {.id = {invalid_handle, "null"}, .suggests = SIGNS(said<E::null_handle>), .advise = follow_message<E::null_handle>},

    {.id = {setup, "no-gpu"}, .unless = SIGNS(warned_of_old_driver), .suggests = SIGNS(said<E::no_gpu>),
     .retry = Retry::elsewhere,
     .summary = "The process could see no GPU.",
     .fixes = {remedy::kAskForGpu, remedy::kCheckVisibleDevices},
     .advise = find_a_gpu<E::no_gpu>},
    {.id = {setup, "no-driver"}, .suggests = SIGNS(said<E::no_driver>), .retry = Retry::elsewhere,
     .summary = "The NVIDIA driver is not loaded on this node, or its devices are hidden from the job.",
     .fixes = {remedy::kLoadDriver, remedy::kGiveContainerGpus}},
    {.id = {setup, "cpu-build"}, .suggests = SIGNS(said<E::cpu_build>),
     .summary = "The installed build of the framework or library has no CUDA support.",
     .fixes = {remedy::kInstallCudaBuild}, .advise = follow_message<E::cpu_build>},
    {.id = {setup, "cpu-extension"}, .needs = SIGNS(said<E::no_extension_operator>),
     .fixes = {remedy::kInstallExtensionsCudaBuild}, .advise = name_the_extensions_operator},
    {.id = {setup, "device-number"}, .suggests = SIGNS(said<E::bad_device_number>),
     .summary = "The process asked for a GPU by a number that it does not have.",
     .fixes = {remedy::kStartFewerRanks,
               change_code("Number the GPUs from 0, whatever CUDA_VISIBLE_DEVICES lists.")},
     .advise = find_a_gpu<E::bad_device_number>},
    {.id = {setup, "shared-gpu"}, .suggests = SIGNS(said<E::shared_gpu>),
     .summary = "Two ranks were given the same GPU, which NCCL refuses.",
     .fixes = {change_code("Start one rank for each GPU, and call torch.cuda.set_device(LOCAL_RANK) or "
                           "cudaSetDevice before the first collective.")}},
    {.id = {setup, "gpu-busy"}, .suggests = SIGNS(said<E::gpu_busy>), .retry = Retry::elsewhere,
     .summary = "The GPU would not take another process. Most often it is in exclusive mode and in use; it may also "
                "be full, or set to refuse all work.",
     .fixes = {remedy::kFreeBusyGpu}},
    {.id = {setup, "mps"}, .suggests = SIGNS(said<E::mps_refused>), .retry = Retry::elsewhere,
     .summary = "The node's Multi-Process Service (MPS) could not be reached, or would not take another client.",
     .fixes = {remedy::kCheckMps}},
    {.id = {setup, "no-fabric"}, .suggests = SIGNS(said<E::no_fabric>), .retry = Retry::elsewhere,
     .summary = "The node's NVSwitch fabric is not up, so CUDA cannot start.",
     .fixes = {remedy::kStartFabricManager}},
    {.id = {setup, "port-taken"}, .suggests = SIGNS(said<E::port_taken>), .retry = Retry::elsewhere,
     .summary = "The port that the job listens on is taken, often by an earlier run that is still alive.",
     .fixes = {remedy::kChooseOtherPort}},
    {.id = {setup, "missing-tool"}, .suggests = SIGNS(said<E::missing_tool>),
     .summary = "A compiler or command that the job needs is not installed, or not on its PATH.",
     .fixes = {remedy::kInstallTool}, .advise = follow_message<E::missing_tool>},
    {.id = {setup, "missing-library"}, .needs = SIGNS(loader_missed_other_library),
     .suggests = SIGNS(loader_missed_other_library),
     .summary = "A shared library that the program needs is not installed, or not where the loader looks.",
     .fixes = {remedy::kInstallMissingLibrary},
     .next_step = remedy::kCheckMissingLibraries},
    {.id = {setup, "static-tls"}, .suggests = SIGNS(said<E::static_tls>),
     .summary = "A library was loaded too late to get room for its thread-local variables. Memory did not run out.",
     .advise = preload_library},
    {.id = {setup, "locked-memory"}, .suggests = SIGNS(said<E::locked_memory>),
     .against = SIGNS(ended_with_later_error),
     .summary = "The network card could not pin its buffers: the job's limit on locked memory is too low.",
     .fixes = {remedy::kRaiseLockedMemory, remedy::kCheckLockedMemoryInRanks}},
    {.id = {setup, "open-files"}, .suggests = SIGNS(said<E::open_files>), .against = SIGNS(ended_with_later_error),
     .summary = "The process reached its limit on open files, which also counts sockets and shared memory.",
     .fixes = {remedy::kRaiseOpenFiles,
               investigate("If `ls /proc/PID/fd` keeps growing as the job runs, find what it does not close.")},
     .advise = suspect_kept_batches},
    {.id = {setup, "no-launcher"}, .suggests = SIGNS(said<E::no_launcher>),
     .summary = "The program uses torch.distributed, but was not set up as a rank of a job.",
     .fixes = {remedy::kUseTorchrun}},
    {.id = {setup, "too-few-slots"}, .suggests = SIGNS(said<E::too_few_slots>),
     .summary = "mpirun was asked for more ranks than the job has slots for.",
     .fixes = {remedy::kAskForSlots}},
    {.id = {setup, "mpi-start"}, .suggests = SIGNS(said<E::mpi_start>),
     .summary = "MPI could not start, so none of the program's own work had begun.",
     .fixes = {remedy::kUseMpisLauncher}, .advise = follow_message<E::mpi_start>},
    {.id = {setup, "scheduler"}, .suggests = SIGNS(said<E::scheduler_refused>), .against = SIGNS(ended_with_later_error),
     .advise = follow_message<E::scheduler_refused>},
    {.id = {setup, "reported"}, .suggests = SIGNS(said<E::bad_setting>),
     .advise = follow_message<E::bad_setting>},
    {.id = {setup, "cuda-start"}, .needs = SIGNS(said<E::cuda_start>),
     .summary = "CUDA could not start in this process, and gives no reason.",
     .fixes = {remedy::kCheckGpuWorks}},
    {.id = {setup, "rdma"}, .needs = SIGNS(said<E::rdma_failed>),
     .summary = "NCCL could not set up its InfiniBand or RoCE connection.",
     .next_step = remedy::kTryPlainSockets, .advise = explain_rdma_failure},
    {.id = {setup, "no-rendezvous"}, .needs = SIGNS(said<E::no_rendezvous>), .unless = SIGNS(faulted),
     .summary = "The ranks could not find or reach each other.",
     .fixes = {remedy::kCheckRendezvous},
     .next_step = remedy::kAskNccl},
    {.id = {setup, "under-nccl"}, .needs = SIGNS(said<E::nccl_system>),
     .unless = SIGNS(faulted, nccl_gave_reason, said_specific_error),
     .summary = "A system call or a library under NCCL failed, and nothing here says which.",
     .fixes = {investigate("Find the first line with NCCL WARN. Usual causes: the network interface, a small "
                           "/dev/shm, and the limits on locked memory and open files.")},
     .next_step = remedy::kAskNccl},

    {.id = {killed, "time-limit"}, .unless = SIGNS(faulted, fell_silent),
     .suggests = SIGNS(said<E::time_limit>), .retry = Retry::no,
     .summary = "The job reached its time limit, and was ended.",
     .fixes = {remedy::kRaiseTime},
     .advise = blame_nobody},
    {.id = {killed, "preempted"}, .unless = SIGNS(faulted), .suggests = SIGNS(said<E::preempted>), .retry = Retry::yes,
     .summary = "The job lost its node: it was pre-empted, evicted or requeued, or the node failed.",
     .fixes = {remedy::kResumeFromCheckpoint}, .advise = blame_nobody},
    {.id = {killed, "hung-up"}, .unless = SIGNS(faulted), .suggests = SIGNS(said<E::hung_up>), .retry = Retry::yes,
     .summary = "torchrun got SIGHUP, as when its terminal or SSH connection closes, and stopped the ranks.",
     .fixes = {remedy::kDetachFromTerminal},
     .advise = blame_nobody},
    {.id = {killed, "cancelled"}, .unless = SIGNS(faulted, fell_silent),
     .suggests = SIGNS(said<E::cancelled>), .retry = Retry::yes,
     .summary = "Someone, or the scheduler, cancelled the job.",
     .fixes = {remedy::kAskScheduler}, .advise = blame_nobody},
    {.id = {killed, "from-outside"}, .needs = SIGNS(was_killed), .unless = SIGNS(said<E::host_memory>, fell_silent),
     .summary = "The process was ended from outside, and nothing here says by whom or why.",
     .fixes = {investigate("Look in the log of the scheduler or the launcher. After SIGKILL, first rule out that "
                           "the node ran out of memory.")},
     .next_step = remedy::kFindOomKill, .advise = blame_nobody},

    {.id = {hang, "collective"}, .needs = SIGNS(collective_timed_out), .suggests = SIGNS(collective_timed_out),
     .notes = SIGNS(said<E::timed_out>, is_only_rank),
     .next_step = remedy::kWatchEachRank,
     .advise = name_the_absent},
    {.id = {hang, "timed-out"}, .unless = SIGNS(faulted), .suggests = SIGNS(said<E::timed_out>),
     .summary = "The process gave up waiting for another, which had hung, died or was too slow.",
     .fixes = {investigate("Find what the one that it waited for was doing. A longer timeout helps only if that "
                           "was real work.")},
     .next_step = remedy::kLookWhileItHangs},
    {.id = {hang, "silent-until-ended"}, .needs = SIGNS(fell_silent),
     .unless = SIGNS(faulted), .suggests = SIGNS(fell_silent),
     .summary = "The job had stopped making progress long before it was ended, so more time would not have helped.",
     .fixes = {investigate("Find what it does after that step. If its output is buffered, the log may be behind: "
                           "rule that out with `python -u` or `stdbuf -oL`.")},
     .next_step = remedy::kWatchEachRank, .advise = blame_nobody},
    {.id = {hang, "waiting"}, .needs = SIGNS(either<watchdog_fired, was_caught_waiting>), .unless = SIGNS(faulted),
     .notes = SIGNS(waits_in_cuda),
     .summary = "The process was still running or waiting when this stack was taken.",
     .fixes = {investigate("Find what it waits for: a kernel that never ends, a rank that has not made the same "
                           "collective call, or a lock that another thread holds.")},
     .next_step = remedy::kLookWhileItHangs},

    {.id = {other, "launch-limits"}, .suggests = SIGNS(said<E::bad_launch>), .notes = SIGNS(said<E::driver_reason>),
     .responsible = Responsible::program,
     .summary = "A kernel was launched with a grid, a block or shared memory that is empty or beyond the GPU's "
                "limits.",
     .fixes = {change_code("Check the launch's sizes: no dimension may be 0, a block has at most 1,024 threads, "
                           "and a grid at most 65,535 blocks in y and z.")},
     .advise = follow_message<E::bad_launch>},
    {.id = {other, "launch-resources"}, .suggests = SIGNS(said<E::launch_resources>),
     .notes = SIGNS(said<E::driver_reason>),
     .responsible = Responsible::program,
     .summary = "A kernel's launch needs more registers or shared memory than this GPU has for it.",
     .fixes = {change_code("Use smaller blocks or tiles (in Triton, also fewer stages), or cap the registers with "
                           "__launch_bounds__.")},
     .advise = follow_message<E::launch_resources>},
    {.id = {other, "no-cuda-operator"}, .suggests = SIGNS(said<E::no_operator>), .responsible = Responsible::program,
     .retry = Retry::no,
     .fixes = {change_code("Run that step on the CPU, or give it ordinary tensors that are neither quantized nor "
                           "sparse. Installing PyTorch again will not help.")}, .advise = name_the_operator},
    {.id = {other, "collective-mismatch"}, .suggests = SIGNS(said<E::collective_mismatch>),
     .notes = SIGNS(check_gave_values),
     .responsible = Responsible::program,
     .summary = "The ranks did not make the same collective call, or made it with different sizes.",
     .fixes = {change_code("Make every rank call the same collectives in one order, with the same counts and "
                           "types, and give them all the same NCCL_ settings.")},
     .advise = follow_message<E::collective_mismatch>},
    {.id = {other, "bad-argument"}, .suggests = SIGNS(said<E::bad_argument>), .against = SIGNS(ended_with_later_error),
     .responsible = Responsible::program, .retry = Retry::no, .advise = follow_message<E::bad_argument>},
    {.id = {other, "disk-full"}, .suggests = SIGNS(said<E::disk_full>), .against = SIGNS(ended_with_later_error),
     .responsible = Responsible::environment, .retry = Retry::no,
     .summary = "A disk that the job writes to is full, or its quota there is used up.",
     .fixes = {remedy::kFindFullDisk,
               investigate("Do not trust the file that was being written, such as the last checkpoint.")}},
    {.id = {other, "write-failed"}, .needs = SIGNS(said<E::write_failed>), .unless = SIGNS(said<E::disk_full>),
     .responsible = Responsible::environment,
     .summary = "PyTorch could not write a file, and does not say why. Most often the disk or the quota is full.",
     .fixes = {remedy::kCheckDiskAndQuota}},
    {.id = {other, "graph-capture"}, .suggests = SIGNS(said<E::bad_capture>), .responsible = Responsible::program,
     .summary = "A call that is not allowed while a CUDA graph is captured was made during a capture.",
     .fixes = {change_code("Move synchronisation, copies to the host (.item(), .cpu()) and first-time allocation "
                           "out of the capture, and warm up before it."),
               change_code("Other streams must branch from the capturing stream, and join it again before the "
                           "capture ends.")}},
    {.id = {other, "refused-call"}, .needs = SIGNS(said<E::driver_reason>), .unless = SIGNS(faulted, said<E::kernel_fault>),
     .suggests = SIGNS(call_failed),
     .against = SIGNS(said_error_with_own_rule),
     .responsible = Responsible::program,
     .advise = repeat_the_reason},
    {.id = {other, "nccl-error"}, .needs = SIGNS(nccl_gave_reason), .unless = SIGNS(faulted, said_specific_error),
     .next_step = remedy::kAskNccl, .advise = repeat_nccls_reason},
    {.id = {other, "failed-call"}, .needs = SIGNS(call_failed), .unless = SIGNS(said_error_with_own_rule),
     .summary = "A CUDA call failed, and the program gave up."},
    {.id = {other, "cuda-error"}, .needs = SIGNS(input_is_text, said_only_error_class),
     .unless = SIGNS(faulted, nccl_gave_reason), .notes = SIGNS(check_gave_values),
     .next_step = remedy::kRecordFailedCall, .advise = repeat_the_status},
});
// clang-format on

}  // namespace

std::span<const Rule> job_rules() { return kJobRules; }

}  // namespace cuda_why
