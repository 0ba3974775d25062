// The wording of every remedy that a program could act on, or that names a command. Nothing else words these, so a
// front end that needs other commands, as gdb does, has one place to look. Advice that only a person can follow stays
// with its rule.
#pragma once

#include "analysis/words/remedy.hpp"

namespace cuda_why::remedy {

// Each row is an action, its target if that is fixed, and the sentence.
// clang-format off
constexpr Wording kRecordForText{Action::run_under_recorder, "",
    "Text does not show CUDA's handles or the order of libraries. To see those, run it under: cuda-why run -- PROGRAM"};
constexpr Wording kRecordHandles{Action::run_under_recorder, "",
    "Record the lives of its handles, and the calls that fail: cuda-why run -- PROGRAM"};
constexpr Wording kRecordDestroyer{Action::run_under_recorder, "",
    "See who destroyed it: cuda-why run -- PROGRAM"};

constexpr Wording kRecordMemoryHolders{Action::run_under_recorder, "",
    "See how much it held, and which lines allocated that: cuda-why run -- PROGRAM"};
constexpr Wording kRecordFailedCall{Action::run_under_recorder, "",
    "See which call failed first, and the driver's reason: cuda-why run -- PROGRAM"};

constexpr Wording kNameKernelAndLaunch{Action::run_with_kernel_faults, "",
    "Name the kernel and the line that launched it: cuda-why run --kernel-faults -- PROGRAM"};
constexpr Wording kNameEarlierKernel{Action::run_with_kernel_faults, "",
    "Name that kernel: cuda-why run --kernel-faults -- PROGRAM"};
constexpr Wording kFindLaunch{Action::run_with_kernel_faults, "",
    "See the line that launched it, and what it was given: cuda-why run --kernel-faults -- PROGRAM"};

constexpr Wording kWatchForHang{Action::run_with_hang_after, "",
    "A wait may only be long. Look again in a minute, or start the job under: cuda-why run --hang-after SECONDS -- "
    "COMMAND"};
constexpr Wording kWatchEachRank{Action::run_with_hang_after, "",
    "See where each rank is: cuda-why run --hang-after SECONDS --save-dir DIR -- COMMAND"};

constexpr Wording kDumpStuckKernel{Action::dump_stuck_kernel, "",
    "To name it, run with --hang-after SECONDS --dump-stuck-kernel, which ends the process."};

constexpr Wording kNameStuckKernel{Action::dump_stuck_kernel, "",
    "Name that kernel: cuda-why run --hang-after SECONDS --dump-stuck-kernel -- COMMAND"};

constexpr Wording kLookWhileItHangs{Action::look_at_process, "",
    "While it hangs, see who waits for whom: cuda-why --pid PID"};
constexpr Wording kLookAtLockHolder{Action::look_at_process, "",
    "The lock is freed when its holder is done, or ends. See what that is doing, with: cuda-why --pid {}"};
constexpr Wording kLookAtWorkers{Action::look_at_process, "",
    "See the workers too, while they run: cuda-why --pid {}"};
constexpr Wording kLookAtLauncher{Action::look_at_process, "",
    "Look at all the ranks: give their launcher to cuda-why --pid, or the snapshots of every node to cuda-why batch"};

constexpr Wording kGiveSysroot{Action::give_sysroot, "",
    "Give the libraries that the process ran with: cuda-why CORE --sysroot DIR"};

constexpr Wording kGiveLog{Action::give_log, "",
    "Read the last lines that the program printed, or give them to cuda-why: cuda-why LOG"};

constexpr Wording kBatchCoresAndLogs{Action::batch_all_ranks, "",
    "Give the cores and logs of all the ranks to: cuda-why batch DIR"};
constexpr Wording kBatchLogs{Action::batch_all_ranks, "",
    "Give the logs of all the ranks to: cuda-why batch DIR"};

constexpr Wording kCheckMissingLibraries{Action::check_libraries, "",
    "List all that is missing: cuda-why check PROGRAM"};
constexpr Wording kCheckEnvironment{Action::check_libraries, "",
    "List the libraries that do not fit together: cuda-why check --python PYTHON, or cuda-why check PROGRAM"};
constexpr Wording kCheckKernelTargets{Action::check_libraries, "",
    "Find the file that has no code for this GPU: cuda-why check --python PYTHON, or cuda-why check PROGRAM"};

constexpr Wording kTryFixes{Action::run_experiments, "",
    "See whether a fix that changes no file works. This runs the job several times: cuda-why try -- COMMAND"};
constexpr Wording kTryFence{Action::run_experiments, "",
    "See whether that kernel overruns its tensor, by running the job several times: cuda-why try -- COMMAND"};
constexpr Wording kFindOverrunBuffer{Action::run_experiments, "",
    "Find which buffer, and by how much, by running the job several times: cuda-why try -- COMMAND"};
constexpr Wording kFenceWithUsualAlignment{Action::run_with_kernel_faults, "",
    "See whether it is only the fence's doing: cuda-why run --fence --fence-align 256 -- PROGRAM"};
constexpr Wording kTrySerialised{Action::run_experiments, "",
    "Prove the race, by running the job several times with and without serialised launches: cuda-why try -- COMMAND"};

constexpr Wording kAskNccl{Action::set_variable, "NCCL_DEBUG=INFO",
    "Run it again with NCCL_DEBUG=INFO, and give the logs of all the ranks to: cuda-why batch DIR"};
constexpr Wording kTryPlainSockets{Action::set_variable, "NCCL_IB_DISABLE=1",
    "See whether it runs over plain sockets, with NCCL_IB_DISABLE=1"};
constexpr Wording kUseLessSharedMemory{Action::set_variable, "NCCL_SHM_DISABLE=1",
    "Or use less: fewer DataLoader workers, NCCL_SHM_DISABLE=1, and no files left in /dev/shm by earlier runs."};
constexpr Wording kBlockOnLaunches{Action::set_variable, "CUDA_LAUNCH_BLOCKING=1",
    "Watch nvidia-smi while it runs again with CUDA_LAUNCH_BLOCKING=1"};
constexpr Wording kUseExpandableSegments{Action::set_variable, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
    "Let PyTorch join the pieces: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or before 2.1 "
    "max_split_size_mb:128."};
constexpr Wording kRaiseJaxFraction{Action::set_variable, "XLA_PYTHON_CLIENT_MEM_FRACTION=.95",
    "JAX keeps to 75% of the GPU by default. If it is alone there, give it more: XLA_PYTHON_CLIENT_MEM_FRACTION=.95"};
constexpr Wording kStopPreallocation{Action::set_variable, "",
    "If TensorFlow or JAX is on this GPU, stop it taking most of the memory at its start: "
    "TF_FORCE_GPU_ALLOW_GROWTH=true, XLA_PYTHON_CLIENT_PREALLOCATE=false."};
constexpr Wording kStopJaxPreallocation{Action::set_variable, "XLA_PYTHON_CLIENT_PREALLOCATE=false",
    "JAX takes 75% of the GPU at its first array. Make it take only what it uses: XLA_PYTHON_CLIENT_PREALLOCATE=false"};
constexpr Wording kStopTensorFlowPreallocation{Action::set_variable, "TF_FORCE_GPU_ALLOW_GROWTH=true",
    "TensorFlow takes nearly all of the GPU at its start. Make it take only what it uses: "
    "TF_FORCE_GPU_ALLOW_GROWTH=true"};
constexpr Wording kTraceUnloads{Action::set_variable, "LD_DEBUG=files",
    "See what is unloaded before the crash: LD_DEBUG=files PROGRAM 2>&1 | grep 'destroying link map'"};
constexpr Wording kCheckVisibleDevices{Action::set_variable, "CUDA_VISIBLE_DEVICES",
    "Check that CUDA_VISIBLE_DEVICES is not empty, and that nvidia-smi lists a GPU where the job runs."};
constexpr Wording kUseNewerPtxas{Action::set_variable, "PATH",
    "Compare `ptxas --version` with the framework's CUDA release, and put a ptxas that is at least as new first on "
    "PATH."};
constexpr Wording kChooseOtherPort{Action::set_variable, "MASTER_PORT",
    "End that process (`ss -ltnp` shows it), or choose another port, with --master-port or MASTER_PORT."};

constexpr Wording kTakeOffLibraryPath{Action::change_library_path, "",
    "Take {} out of LD_LIBRARY_PATH."};
constexpr Wording kTakeEmptyEntryOff{Action::change_library_path, "",
    "Take the empty entry, which means the current folder, out of LD_LIBRARY_PATH."};
constexpr Wording kTakeOffIfThere{Action::change_library_path, "",
    "If LD_LIBRARY_PATH holds {}, take it out: it outranks the folder of {}."};
constexpr Wording kOneInstallation{Action::change_library_path, "",
    "Take other CUDA installations out of LD_LIBRARY_PATH, which outranks the folders that a wheel or conda package "
    "names."};
constexpr Wording kNoCompat{Action::change_library_path, "",
    "Take any cuda/compat folder off the search path; if the driver was just upgraded, reboot."};
constexpr Wording kNoOldCompat{Action::change_library_path, "",
    "Take {} off the search path: the installed driver is newer."};
constexpr Wording kNoStubs{Action::change_library_path, "",
    "Take the toolkit's stubs folder off LD_LIBRARY_PATH and out of every -rpath."};
constexpr Wording kAvoidDriverFolder{Action::change_library_path, "",
    "Keep {} out of LD_LIBRARY_PATH, every -rpath and /etc/ld.so.conf.d, so that the installed driver's libcuda is "
    "found."};
constexpr Wording kNoLeftOverDriver{Action::change_library_path, "",
    "Remove the left-over libraries of the other driver, or take their folder off the search path."};
constexpr Wording kPutOnLibraryPath{Action::change_library_path, "",
    "Put them on the path: export LD_LIBRARY_PATH={:library_path}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"};

constexpr Wording kPreloadMatchingCopy{Action::preload, "",
    "Load the matching copy first: {:preload}"};
constexpr Wording kPreloadAheadOf{Action::preload, "",
    "Or change no file, and load it ahead of {}: {:preload}"};
constexpr Wording kPreloadForStaticTls{Action::preload, "",
    "Load it first: import its package before the others, or start the program with LD_PRELOAD={:quoted}"};
constexpr Wording kKeepLoaded{Action::preload, "",
    "Or keep it loaded: open it with RTLD_NODELETE, link it with -Wl,-z,nodelete, or name it in LD_PRELOAD."};

constexpr Wording kTakeOutOfPreload{Action::stop_preloading, "",
    "Take {} out of LD_PRELOAD."};

constexpr Wording kRaiseLockedMemory{Action::raise_limit, "memlock",
    "Print `ulimit -l` inside the job, and make it unlimited: docker run --ulimit memlock=-1, or memlock in "
    "/etc/security/limits.conf on each node."};
constexpr Wording kCheckLockedMemoryInRanks{Action::raise_limit, "memlock",
    "Under Slurm or mpirun, check the limit in the ranks themselves: it may not be the shell's."};
constexpr Wording kRaiseOpenFiles{Action::raise_limit, "nofile",
    "Raise `ulimit -n` inside the job: docker run --ulimit nofile=131072, or nofile in /etc/security/limits.conf."};
constexpr Wording kRaiseStack{Action::raise_limit, "stack",
    "Or give it more room: `ulimit -s` for the main thread, pthread_attr_setstacksize or threading.stack_size for "
    "others."};
constexpr Wording kEnlargeSharedMemory{Action::raise_limit, "/dev/shm",
    "Enlarge it: docker run --shm-size=8g (or --ipc=host); in Kubernetes, mount an emptyDir with medium Memory on "
    "/dev/shm."};
constexpr Wording kRaiseMemory{Action::raise_limit, "memory",
    "Give the job more host memory (--mem in Slurm, docker run --memory, limits.memory in Kubernetes), or start fewer "
    "processes on each node."};
constexpr Wording kRaiseMemoryIfShort{Action::raise_limit, "memory",
    "If the kernel's log shows that memory ran out, give the job more of it (--mem in Slurm, docker run --memory)."};
constexpr Wording kRaiseTorchFraction{Action::raise_limit, "GPU memory",
    "Raise the limit of {}, or drop it: look for the call of torch.cuda.set_per_process_memory_fraction."};
constexpr Wording kRaiseCupyLimit{Action::raise_limit, "GPU memory",
    "Raise the limit of {}, or drop it: it comes from CUPY_GPU_MEMORY_LIMIT, or from the pool's set_limit."};
constexpr Wording kRaiseTime{Action::raise_limit, "time",
    "Ask for more time, or save checkpoints and resume. If it had stopped printing long before, it hung."};

constexpr Wording kAskForGpu{Action::change_launch, "",
    "Ask for one: docker run --gpus all, --gres=gpu:1 in Slurm, a nvidia.com/gpu limit in Kubernetes. Docker needs "
    "the NVIDIA Container Toolkit on its host for that."};
constexpr Wording kGiveContainerGpus{Action::change_launch, "",
    "If it fails only in the container, start that with GPU access (--gpus all, or --nv)."};
constexpr Wording kUseTorchrun{Action::change_launch, "",
    "Start it with torchrun, which sets RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, and call init_process_group "
    "before any collective."};
constexpr Wording kAskForSlots{Action::change_launch, "",
    "Ask the scheduler for as many tasks as ranks, give the hosts their slots (--host NODE:N), or pass "
    "--oversubscribe."};
constexpr Wording kDetachFromTerminal{Action::change_launch, "",
    "Start it in tmux, or with setsid. nohup does not help, since torchrun sets its own handler."};
constexpr Wording kStartFewerRanks{Action::change_launch, "",
    "Start no more ranks on a node than it has GPUs, and choose the device by LOCAL_RANK, not RANK."};

constexpr Wording kUseMpisLauncher{Action::change_launch, "",
    "If MPI's message names PMI or srun, the launcher does not fit it: use the mpirun of the MPI that the program is "
    "linked with, or give srun --mpi=pmix or --mpi=pmi2, of those in `srun --mpi=list`."};

// A serving engine fills the GPU with its KV cache on purpose, so its own settings are the cure.
constexpr Wording kSplitVllmWeights{Action::change_launch, "vllm",
    "The weights do not fit, whatever the batch or the context: raise --tensor-parallel-size, serve a quantized "
    "checkpoint, or set --cpu-offload-gb."};
constexpr Wording kLeaveVllmRoom{Action::change_launch, "vllm",
    "Leave room beside vLLM's KV cache with a lower --gpu-memory-utilization, or do less in each step with a lower "
    "--max-num-batched-tokens or --max-num-seqs."};
constexpr Wording kSkipVllmGraphs{Action::change_launch, "vllm",
    "Do without the CUDA graphs that it was capturing, at some cost in speed: --enforce-eager"};
constexpr Wording kSplitSglangWeights{Action::change_launch, "sglang",
    "The weights do not fit, whatever the batch or the context: raise --tp-size, or serve a quantized checkpoint."};
constexpr Wording kLeaveSglangRoom{Action::change_launch, "sglang",
    "Leave room beside SGLang's KV cache with a lower --mem-fraction-static, or do less in each step with a lower "
    "--chunked-prefill-size or --max-running-requests."};
constexpr Wording kSplitTensorRtLlmWeights{Action::change_launch, "tensorrt-llm",
    "The weights do not fit, whatever the batch or the context: raise --tp_size, or serve a quantized checkpoint."};
constexpr Wording kLeaveTensorRtLlmRoom{Action::change_launch, "tensorrt-llm",
    "Leave room beside TensorRT-LLM's KV cache with a lower --kv_cache_free_gpu_memory_fraction, or do less in each "
    "step with a lower --max_num_tokens or --max_batch_size."};
constexpr Wording kSplitTgiWeights{Action::change_launch, "tgi",
    "The weights do not fit, whatever the batch or the context: raise --num-shard, or use --quantize."};
constexpr Wording kLeaveTgiRoom{Action::change_launch, "tgi",
    "Lower TGI's --max-batch-prefill-tokens, or leave room beside its KV cache with a lower --cuda-memory-fraction."};
constexpr Wording kOffloadFewerLayers{Action::change_launch, "llama.cpp",
    "Put fewer layers on the GPU with a lower --n-gpu-layers, or use a smaller quantization of the model."};
constexpr Wording kLeaveLlamaRoom{Action::change_launch, "llama.cpp",
    "Lower llama.cpp's --ctx-size, or put fewer layers on the GPU with a lower --n-gpu-layers."};

constexpr Wording kResumeFromCheckpoint{Action::run_again, "",
    "Run it again from its last checkpoint."};

constexpr Wording kFreeBusyGpu{Action::end_process, "",
    "See in `nvidia-smi` what holds it and what its compute mode is; end that process, or use another GPU."};
constexpr Wording kEndOtherGpuUsers{Action::end_process, "",
    "End the processes that hold those {} (nvidia-smi lists them), or choose a free GPU with CUDA_VISIBLE_DEVICES."};

constexpr Wording kContinueProcess{Action::continue_process, "",
    "Let it go on with kill -CONT. A background job is stopped when it reads from its terminal."};

constexpr Wording kPipInstall{Action::install_package, "",
    "{:install} {:rest}"};
constexpr Wording kPipReplace{Action::install_package, "",
    "{0:uninstall} {1:quoted} && {0:install} {2:quoted}"};
constexpr Wording kPipRestore{Action::install_package, "",
    "Keep only one of the two: {0:uninstall} {1:quoted} && {0:install} --force-reinstall --no-deps {2:quoted}"};
constexpr Wording kInstallWheels{Action::install_package, "",
    "Install the wheels that {} asks for: {:install} {:rest}"};
constexpr Wording kInstallJaxPlugin{Action::install_package, "jax",
    "Add JAX's CUDA plugin: {:install} {:quoted}"};
constexpr Wording kInstallCudaTorch{Action::install_package, "torch",
    "Uninstall torch, and install a CUDA build with the command from https://pytorch.org/get-started/locally/"};
constexpr Wording kInstallCudaTorchForExtension{Action::install_package, "torch",
    "Install a CUDA build of torch, or a CPU build of the extension."};
constexpr Wording kInstallForTorch{Action::install_package, "",
    "Install the {} that was made for {}, from the index that torch came from."};
constexpr Wording kInstallForEnvironment{Action::install_package, "",
    "Install a build of {} that was made for this environment, or build it from source in it."};
constexpr Wording kInstallForGpu{Action::install_package, "",
    "Install a build of {} that supports {}."};
constexpr Wording kInstallForOlderCpu{Action::install_package, "",
    "If you cannot rebuild it, install a build for older CPUs, or run on a CPU with {}. A virtual machine may be "
    "hiding it: see /proc/cpuinfo."};
constexpr Wording kInstallCudaBuild{Action::install_package, "",
    "Install its CUDA build, in the environment that the job really uses."};
constexpr Wording kInstallExtensionsCudaBuild{Action::install_package, "",
    "Install the extension's CUDA build, or build it again where nvcc is found. If it has no such kernel, give that "
    "operator tensors on the CPU."};
constexpr Wording kInstallTool{Action::install_package, "",
    "Install it where the job runs. For nvcc, also set CUDA_HOME."};
constexpr Wording kInstallMissingLibrary{Action::install_package, "",
    "Install it, or add its folder to LD_LIBRARY_PATH."};
constexpr Wording kInstallNamedLibrary{Action::install_package, "",
    "Install {}, or add its folder to LD_LIBRARY_PATH."};
constexpr Wording kInstallMatchingPair{Action::install_package, "",
    "Install {} and {} from one release: {} has no matching pair."};
constexpr Wording kInstallWhatItWasBuiltAgainst{Action::install_package, "",
    "Use the {} that {} was built against."};
constexpr Wording kOneRelease{Action::install_package, "",
    "Install all the CUDA libraries from one release."};
constexpr Wording kOneReleaseOfWheels{Action::install_package, "",
    "Install all the CUDA libraries from one release; `pip list | grep nvidia` shows wheels of two side by side."};
constexpr Wording kInstallMatchingCudnn{Action::install_package, "cudnn",
    "Install the cuDNN that this build of the framework was made for, and a driver that is new enough for it."};
constexpr Wording kUseCudaAwareMpi{Action::install_package, "",
    "Use a CUDA-aware MPI (`ompi_info --parsable --all | grep cuda_support:value`; for MPICH, MPIR_CVAR_ENABLE_GPU=1 "
    "or MPICH_GPU_SUPPORT_ENABLED=1)."};
constexpr Wording kUpgradeLibraryAndCaller{Action::install_package, "",
    "Try the newest release of both, and of the driver. If it stays, report it to the package's makers with this "
    "stack."};
constexpr Wording kUpgradePackage{Action::install_package, "",
    "Try the package's newest release, and check that all the extensions were built for the installed framework."};

constexpr Wording kRebuildLikeProgram{Action::rebuild, "",
    "Rebuild {} with the toolkit and compiler flags of the program that loads it."};
constexpr Wording kRebuildHere{Action::rebuild, "",
    "Rebuild it in this environment, with the toolkit, compiler and _GLIBCXX_USE_CXX11_ABI of the framework that "
    "loads it."};
constexpr Wording kRebuildModule{Action::rebuild, "",
    "Rebuild {} in this environment, against the installed framework and with its _GLIBCXX_USE_CXX11_ABI, or install "
    "a build made for it."};
constexpr Wording kRebuildForCpu{Action::rebuild, "",
    "Rebuild {} for this CPU: drop -march=native and flags such as {}, or build it on this machine."};
constexpr Wording kRebuildForGpu{Action::rebuild, "",
    "Install a build that supports this GPU. If you built it, build it again for this GPU's architecture (nvcc -arch, "
    "CMAKE_CUDA_ARCHITECTURES or TORCH_CUDA_ARCH_LIST)."};
constexpr Wording kBuildForArchitecture{Action::rebuild, "",
    "Build it with nvcc -arch={}; for a PyTorch extension, set TORCH_CUDA_ARCH_LIST={}."};
constexpr Wording kBuildWithNvccOf{Action::rebuild, "",
    "Build with the nvcc of {}: point CUDA_HOME and PATH at that toolkit."};
constexpr Wording kBuildExtensionsWithNvccOf{Action::rebuild, "",
    "Build every extension with the nvcc of the runtime that is loaded, {}."};
constexpr Wording kBuildExtensionsWithOneNvcc{Action::rebuild, "",
    "Build every extension with the nvcc of the runtime that is loaded, and no other."};
constexpr Wording kBuildWithAbi{Action::rebuild, "",
    "Compile {} with -D_GLIBCXX_USE_CXX11_ABI={}."};
constexpr Wording kBuildBothAlike{Action::rebuild, "",
    "Build both with the same compiler and the same _GLIBCXX_USE_CXX11_ABI."};
constexpr Wording kBuildAgainstOneCopy{Action::rebuild, "",
    "Build or install everything against one copy, so that the others are not loaded."};
constexpr Wording kBuildWithLineInfo{Action::rebuild, "-lineinfo",
    "To see its line, build it with -lineinfo, which does not slow it down."};

constexpr Wording kLinkWithProvider{Action::relink, "",
    "The bug is in {}. Link it with -l{}, so that it is finalised first."};
constexpr Wording kAddNeeded{Action::relink, "",
    "If you cannot relink it, add the dependency to the file: patchelf --add-needed {:quoted} {:quoted}"};
constexpr Wording kLinkOrPreload{Action::relink, "",
    "If `readelf -d {0:quoted}` does not list {1}, link it with that library, or load it first: {0:preload}"};
constexpr Wording kDropRpath{Action::relink, "",
    "Relink without the -rpath entry {}, which picked this {}."};
constexpr Wording kLinkWithCudaLibraries{Action::relink, "",
    "Link {} with each CUDA library that it calls, so that the loader initialises those first."};
constexpr Wording kLinkWithOwnCopy{Action::relink, "",
    "Link {} with the one that it was built for, so that all its calls go there."};
constexpr Wording kLinkOneSharedCopy{Action::relink, "",
    "Link every part of the program with one shared copy; `LD_DEBUG=files` shows who brings in each."};
constexpr Wording kLinkSharedRuntime{Action::relink, "",
    "Link everything with the shared runtime (nvcc -cudart shared), or hide the static one with "
    "-Wl,--exclude-libs,ALL."};
constexpr Wording kLinkWithCudart{Action::relink, "",
    "Link that file with -lcudart, which binds it to one release, or build everything against one of them."};
constexpr Wording kLinkSharedCxxRuntime{Action::relink, "",
    "Link {} without -static-libstdc++, or hide that copy with -Wl,--exclude-libs,ALL."};

constexpr Wording kClearBuildCache{Action::clear_cache, "",
    "{} was built on the fly; clear its cache so that it is built again: rm -r {:quoted}"};
constexpr Wording kClearAnyBuildCache{Action::clear_cache, "",
    "If an extension is built on the fly, clear its cache (PyTorch's is ~/.cache/torch_extensions, or "
    "/tmp/torch_extensions)."};

constexpr Wording kInstallDriver{Action::change_driver, "",
    "Install the NVIDIA driver; in a container, start it with GPU access (--gpus all, or --nv)."};
constexpr Wording kLoadDriver{Action::change_driver, "",
    "Run nvidia-smi on the node itself. If it fails there, load the driver (modprobe nvidia), or install it again "
    "for the running kernel."};
constexpr Wording kUpgradeDriver{Action::change_driver, "",
    "Upgrade the driver, or use a build for a CUDA no newer than the one that nvidia-smi shows. In a container, "
    "check that it has GPU access."};
constexpr Wording kUpgradeDriverTo{Action::change_driver, "",
    "Upgrade the driver to {} or later, or use a build for an older CUDA."};
constexpr Wording kUpdateDriverOrFramework{Action::change_driver, "",
    "Update the driver, or install a build of the framework for the CUDA release that nvidia-smi shows."};
constexpr Wording kRebootForDriver{Action::change_driver, "",
    "Reboot if the driver was just upgraded; otherwise remove this libcuda, so that the driver's own is found."};

constexpr Wording kStartFabricManager{Action::start_service, "nvidia-fabricmanager",
    "Start nvidia-fabricmanager on the node, in exactly the driver's version."};
constexpr Wording kCheckMps{Action::start_service, "nvidia-cuda-mps-control",
    "Check that nvidia-cuda-mps-control runs and that CUDA_MPS_PIPE_DIRECTORY is its folder, and read its "
    "server.log. If it is full, start fewer processes on each GPU."};

constexpr Wording kFindXid{Action::check_hardware, "",
    "Look up the Xid number in `dmesg | grep -i xid`, check `nvidia-smi -q -d ECC`, and try another GPU."};
constexpr Wording kCheckCpuExtension{Action::check_hardware, "",
    "Check that the kernel or hypervisor has the extension switched on (/proc/cpuinfo), and that the process did not "
    "move to another machine."};

constexpr Wording kCheckNetworkAndGpus{Action::check_network, "",
    "Every rank has arrived, so look at the network (NCCL_DEBUG=INFO) and the GPUs (dmesg | grep -i xid), or for a "
    "kernel before it that never ends (run --dump-stuck-kernel)."};
constexpr Wording kCheckInfiniband{Action::check_network, "",
    "Check that `ibv_devinfo` shows the ports as active on every node, and NCCL_IB_HCA. On RoCE, check "
    "NCCL_IB_GID_INDEX, which must be unset from NCCL 2.21 on."};
constexpr Wording kCheckRendezvous{Action::check_network, "",
    "Check that every rank started, with one MASTER_ADDR, MASTER_PORT and world size, and that NCCL_SOCKET_IFNAME "
    "names an interface that joins the nodes."};

constexpr Wording kSanitizeBadAccess{Action::run_sanitizer, "address",
    "Find the first bad access: rebuild with -fsanitize=address, and run with ASAN_OPTIONS=protect_shadow_gap=0"};
constexpr Wording kSanitizeBadWrite{Action::run_sanitizer, "address",
    "Find the first bad write or free: rebuild with -fsanitize=address, and run with "
    "ASAN_OPTIONS=protect_shadow_gap=0, which CUDA needs."};
constexpr Wording kSanitizeBadPointer{Action::run_sanitizer, "address",
    "Find where {} got that pointer. -fsanitize=address or valgrind shows it if it was freed or overrun."};
constexpr Wording kSanitizeStackOverrun{Action::run_sanitizer, "address",
    "Look for an overrun of a buffer on the stack, in a function that this one called. Build with -fsanitize=address "
    "to find the write."};
constexpr Wording kUseValgrind{Action::run_sanitizer, "valgrind",
    "Without rebuilding, use valgrind. Suspect a host buffer that is shorter than a copy into it."};
constexpr Wording kBisectThenValgrind{Action::run_sanitizer, "valgrind",
    "Load the libraries above one at a time to find the one that matters, then: valgrind PROGRAM"};
constexpr Wording kSanitizeApiErrors{Action::run_sanitizer, "compute-sanitizer",
    "Find the first CUDA call that fails: compute-sanitizer --report-api-errors all PROGRAM"};
constexpr Wording kSanitizeKernels{Action::run_sanitizer, "compute-sanitizer",
    "The driver wrote no dump of this fault. Find the kernel with: compute-sanitizer PROGRAM"};

constexpr Wording kUseLanguagesDebugger{Action::run_debugger, "",
    "Run it again, with the same input, under the language's own debugger."};
constexpr Wording kShowInstruction{Action::run_debugger, "x/i $pc",
    "See whether it is a trap (ud2, udf) or needs a CPU extension; in gdb, at the crash: x/i $pc"};

constexpr Wording kFindOomKill{Action::run_command, "dmesg",
    "On that machine: dmesg | grep -i 'killed process'"};
constexpr Wording kAskScheduler{Action::run_command, "sacct",
    "Ask the scheduler who did, and why: sacct -j JOB -o State%30,Reason"};
constexpr Wording kListFileLocks{Action::run_command, "lslocks",
    "The lock is freed when its holder is done, or ends. See what that is doing, with: lslocks"};
constexpr Wording kFindLockFileHolder{Action::run_command, "lslocks",
    "Find the process that holds it, with lslocks. If that was killed, delete the file: PyTorch's is called lock, in "
    "the extension's build folder."};
constexpr Wording kCompareCompilers{Action::run_command, "readelf",
    "Compare their compilers: readelf -p .comment {:quoted} {:quoted}"};
constexpr Wording kCompareDriverVersions{Action::run_command, "cat",
    "Compare its version with the kernel module's: cat /proc/driver/nvidia/version"};
constexpr Wording kFindFullDisk{Action::run_command, "df",
    "Find which with `df -h` and `df -i` where the job runs, also for /tmp and /dev/shm. Free space, or write "
    "elsewhere."};
constexpr Wording kCheckDiskAndQuota{Action::run_command, "df",
    "Check `df -h` and the quota for that folder, and do not trust the file."};
constexpr Wording kFindOtherGpuUsers{Action::run_command, "nvidia-smi",
    "This process held little. See in nvidia-smi what else holds the GPU's memory."};
constexpr Wording kFindOtherHolder{Action::run_command, "nvidia-smi",
    "See in nvidia-smi whether another process holds those {}. If so, end it or use another GPU."};
constexpr Wording kFindWhoFilledGpu{Action::run_command, "nvidia-smi",
    "It ran out as it started CUDA, so the GPU was full already. See in nvidia-smi what holds it, and choose a free "
    "one with CUDA_VISIBLE_DEVICES."};
constexpr Wording kCheckGpuWorks{Action::run_command, "nvidia-smi",
    "Run nvidia-smi where the job runs. If it lists the GPU, check that /dev/nvidia-uvm is there too, and that the "
    "process was not forked after CUDA had started."};
// clang-format on

}  // namespace cuda_why::remedy
