#include "case.hpp"

namespace cuda_why {
namespace {

using enum Confidence;
using K = HandleKind;
using R = RegionKind;

constexpr Address kAddress = 0x7f00'0000'0040;

Case log(const std::string& text) { return Case::text(text); }
Case pasted(std::string_view signal, std::string_view frames) { return log(gdb(signal, frames)); }
Case segv(std::string_view frames) { return pasted("SIGSEGV", frames); }
Case segv_at(std::string_view code, Address address, std::string_view frames) {
  return log(
      fmt::format("Signal: Segmentation fault (11)\nSignal code: {}\nFailing at address: {:#x}\n", code, address) +
      gdb("", frames));
}
Case refused(std::string_view frames) { return segv_at("Invalid permissions (2)", kAddress, frames); }
Case unmapped(Address address, std::string_view frames) { return segv_at("Address not mapped (1)", address, frames); }

const std::string kOldDriver =
    "x.py:9: UserWarning: The NVIDIA driver on your system is too old (found version 11040).\n";
const std::string kWatchdog =
    "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4, OpType=ALLREDUCE, NumelIn=1, "
    "NumelOut=1, Timeout(ms)=12000) ran for 12090 milliseconds before timing out.";

Case xid(int number) { return log(fmt::format("NVRM: Xid (PCI:0000:3b:00): {}, pid=8, name=app", number)); }
Case nccl(std::string_view last_error) { return log(nccl_system_error(last_error)); }
Case no_kernel_for(std::string_view name) {
  return log(fmt::format("NotImplementedError: Could not run '{}' with arguments from the 'CUDA' backend.", name));
}
Case illegal_value(std::string_view parameter, std::string_view why) {
  return log(
      fmt::format(" ** On entry to cusparseSpMV() parameter number {} had an illegal value: {}", parameter, why));
}
Case no_cudnn_handle(uint64_t free) {
  return log(
      fmt::format("Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR\nMemory usage: {} bytes free, "
                  "16000000000 bytes total.\n",
                  free));
}
Case slurm(std::string_view why) {
  return log(fmt::format("slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-03-01T12:00:00{} ***", why));
}
// A step each second, for a minute. Its time runs out at noon.
Case stepping_until(std::string_view minute) {
  std::string text;
  for (int step = 0; step < 60; ++step) text += fmt::format("2026-03-01 {}:{:02} step {}\n", minute, step, step);
  return log(text + slurm(" DUE TO TIME LIMIT").source);
}
Case on_h20(const std::string& version) {
  return log("nvidia-cublas-cu12==" + version + "\nGPU 0: NVIDIA H20\n" + gdb("SIGFPE", "libcublasLt.so.12! app!main"));
}
Case installed_for(const char* gpu) {
  return Case("app!main").library("libcublas.so.12.1.3.1").with([&](Snapshot& s) { s.gpu = gpu, s.ending.reset(); });
}
Case python_fault(std::string_view file) {
  return log(
      fmt::format("Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f1 (most recent call first):\n  "
                  "File \"{}\", line 1 in f\n",
                  file));
}

Case dumped(const char* exception) {
  return Case("").with([&](Snapshot& s) {
    s.ending = *exception == '\0' ? Ending::stuck : Ending::unknown, s.signal.reset();
    s.kernel = Kernel{.name = "spin()", .exception = exception};
  });
}

Event call(const char* api, double time) { return {time, {.frames = {{.function = api}, {.function = "main"}}}}; }

Life destroyed(K kind, const char* by = "cudaStreamDestroy") {
  return {kind, is_memory(kind) ? kAddress : 0x5000'0000, 4096, call("cudaStreamCreate", 1), call(by, 3)};
}

Case recorded(Case base, Recording recording) {
  return base.with([&](Snapshot& s) { s.recording = std::move(recording); });
}

Case stream_query(HandleState state) {
  return Case("libcudart.so!cudaStreamQuery app!main").handle(K::stream, "cudaStreamQuery", state);
}

Case after_release(double exit_time) {
  Life life = destroyed(K::stream);
  life.destroyed = Event{3, {.frames = {{.function = "cuDevicePrimaryCtxRelease"}}}};
  life.died_with_context = true;
  return recorded(stream_query(HandleState::freed),
                  {.lives = {life}, .milestones = {{MilestoneKind::exit, 100, "", {exit_time}}}});
}

Case survived(const char* api, std::optional<Life> life) {
  return recorded(Case("app!main").at_null(),
                  {.misuses = {{.call = call(api, 4), .count = 1, .life = std::move(life)}}});
}

Case python_thread(int id) {
  return Case("libtorch.so!f python!_PyEval_EvalFrameDefault").at_null().with([&](Snapshot& s) {
    s.python = Python{"3.12", true}, s.threads[0].id = id;
  });
}

Case gave_up(int status, bool is_current) {
  const BadCall error{.call = call("cudaMemcpy", 4), .count = 1, .status = status, .is_current = is_current};
  return recorded(Case("app!main"), {.crash_time = 4.1, .errors = {error}}).with([](Snapshot& s) {
    s.signal.reset(), s.ending = Ending::exit, s.exit_status = 1;
  });
}

Case refused_after_free(int status) {
  return gave_up(1, true).with([&](Snapshot& s) {
    s.recording->misuses = {
        {.call = call("cudaMemcpy", 4), .count = 1, .status = status, .life = destroyed(K::device_memory, "cudaFree")}};
  });
}

Case after_reset(int status) {
  const auto in = [](std::string_view package) {
    return SourceLine{"f", fmt::format("/site-packages/{}/a.py", package), 1};
  };
  return gave_up(status, true).with([&](Snapshot& s) {
    Life life = destroyed(K::device_memory, "cuDevicePrimaryCtxReset");
    for (Event* event : {&life.created, &*life.destroyed, &s.recording->errors[0].call}) {
      event->thread.frames.pop_back();
      event->thread.python = {in(event == &*life.destroyed ? "numba" : "torch")};
    }
    s.recording->casualties = {{life, 1, 4096}};
  });
}

Case given_by(std::string_view caller) {
  return Case(fmt::format("libcudart.so!cudaStreamQuery {}", caller))
      .at(0x5000'0000, R::unmapped)
      .handle(K::stream, "cudaStreamQuery", HandleState::not_a_pointer);
}

const std::string kAsserted = "Loss.cu:250: forward: block: [0,0,0], thread: [3,0,0] Assertion ";

Case dumped(KernelArgument argument, const char* exception = "illegal-address") {
  argument.type = "float*";
  argument.pointer = kAddress;
  return recorded(Case(ABORT "libcuda.so.1!").signal(SIGABRT), {}).with([&](Snapshot& s) {
    s.kernel = Kernel{.name = "scale(float*)", .exception = exception, .arguments = {argument}};
  });
}

Case child(Case base, bool is_forked = true) {
  return base.with(
      [&](Snapshot& s) { s.forked = is_forked, s.driver_started = true, s.libraries.back().cuda.emplace(); });
}

Case copying(Address source) {
  return Case("libcuda.so! libcudart.so!cudaMemcpy app!main").at(kAddress, R::unmapped).with([&](Snapshot& s) {
    s.buffers = {{BufferRole::source, source, 4096}, {BufferRole::destination, 0x1000'0000, 4096}};
  });
}

Case extension(std::string_view frames, const char* runtime) {
  return Case(frames).library(runtime).library("ext.so", [](Library& library) {
    library.cuda = CudaUse{.imports = {{"cudart", "cudaFree"}}, .registers_kernels = true, .nvcc = "11.3.109"};
  });
}

Case two_abis(std::string_view frames, CxxAbi program = CxxAbi::cxx11) {
  return Case(frames).library("p.so", [](Library& l) { l.cxx_abi = CxxAbi::pre_cxx11; }).with([&](Snapshot& s) {
    find_where(s.libraries, [](const Library& l) { return l.is_program; })->cxx_abi = program;
  });
}

Case on_cpu(Instruction instruction) {
  return Case("app!f").signal(SIGILL).instruction(std::move(instruction)).with([](Snapshot& s) {
    s.cpu = Cpu{"", {"AVX"}, {"AVX2"}};
  });
}

Case program() { return Case("app!main").at_null(); }
Case lacks_symbol_of(const char* provider) {
  return program().library(provider).needs("app", {.unmet = {{"f", "V2", 1}}});
}
Case lacks_library(const char* name) { return program().needs("app", {.missing = {name}}); }

Case two_runtimes(bool is_unversioned) {
  return program().library("/a/libcudart.so.11.0").library("/b/libcudart.so.13").with([&](Snapshot& s) {
    s.libraries[0].cuda = CudaUse{.has_unversioned_imports = is_unversioned};
  });
}

std::string repeated(std::string_view frame, size_t count) {
  std::string frames;
  while (count-- > 0) frames += fmt::format("{} ", frame);
  return frames;
}

#define GEMM "libcublas.so.12! libcublas.so.12!cublasSgemm_v2 app!main"
#define EXITING " libc.so.6!__run_exit_handlers libc.so.6!exit"

std::vector<RuleCase> all_cases() {
  const auto pool = [] { return Case(DESTROY "libpool.so!~Pool" AT_EXIT); };
  const std::string worker = "File \"/usr/lib/python3.12/multiprocessing/popen_fork.py\", line 71 in _launch\n";
  return {
      {"teardown-order/after-finalisation", certain, pool().finalising({"libcudart.so", "libpool.so"}, 1),
       pool().finalising({"libpool.so", "libcudart.so"}, 0)},
      {"teardown-order/recorded", certain, after_release(2), after_release(4)},
      {"teardown-order/refused", likely, log("CUDA error: driver shutting down"),
       log("Check failed: server shutting down")},
      {"teardown-order/other-thread-exits", likely, Case(GEMM).thread(EXITING), Case(GEMM).thread("app!main")},
      {"teardown-order/other-thread-exits", likely,
       log("Thread 2 (LWP 2):\n" + gdb("", EXITING) + "Thread 1 (LWP 1):\n" + gdb("", GEMM)),
       log("Thread 2 (LWP 2):\n" + gdb("", "app!idle") + "Thread 1 (LWP 1):\n" + gdb("", GEMM))},
      {"teardown-order/own-exit-handler", possible, segv("libcudart.so! libcudart.so!" EXITING),
       segv("libcudart.so! libcudart.so! libc.so.6!start_thread")},
      {"teardown-order/called-while-ending", likely, segv(DESTROY "libpool.so!~Pool" EXITING),
       segv("libcudart.so!cudaRuntimeGetVersion libpool.so!~Pool" EXITING)},
      {"teardown-order/gpu-code-while-ending", possible, segv("libx.so!CudaPool::~CudaPool" EXITING),
       segv("libx.so!Barracuda::~Barracuda" EXITING)},
      {"teardown-order/unlinked", likely, program().needs("libpool.so", {.unlinked = {{"cudart", "cudaFree"}}}),
       program().needs("app", {.unlinked = {{"cudart", "cudaFree"}}})},
      {"teardown-order/after-shutdown", certain, survived("cudaFree", {}),
       survived("cudaStreamQuery", destroyed(K::stream))},
      {"init-order/static-initialiser", likely,
       segv("libcuda.so! libcuda.so!cuInit libx.so!setup ld-linux.so!call_init"),
       segv("libcudart.so!__cudaRegisterFunction libx.so!setup ld-linux.so!call_init")},

      {"fork-after-init/stated", likely, log("RuntimeError: Cannot re-initialize CUDA in forked subprocess."),
       log("RuntimeError: CUDA error: initialization error")},
      {"fork-after-init/not-initialised", certain,
       child(Case(ABORT "app!work").said("CUDA error: initialization error")),
       child(Case(ABORT "app!work").said("CUDA error: initialization error"), false)},
      {"fork-after-init/not-initialised", possible, log("CUDA error: initialization error"),
       log("Check failed: database initialization error")},
      {"fork-after-init/parents-memory", likely, child(Case("app!work").at(kAddress, R::device_gap)),
       child(Case("app!work").at_null())},
      {"fork-after-init/lost-threads", likely, child(Case("libcuda.so!cuInit app!work")),
       child(Case("libcuda.so!cuInit app!work").thread("libcuda.so! libc.so.6!"))},
      {"fork-after-init/in-worker", likely, log(gdb("SIGSEGV", "libcuda.so!cuInit") + worker),
       segv("libcuda.so!cuInit app!work")},

      {"unloaded-library/by-address", certain,
       Case("! app!main").instruction({.access = Access::execute}).at(kAddress, R::unloaded_library),
       Case("app!main").at(kAddress, R::unmapped)},
      {"unloaded-library/wild-jump", possible, segv("! libc.so.6!start_thread"),
       segv("libx.so! libc.so.6!start_thread")},
      {"unloaded-library/during-dlclose", possible, segv("libx.so!~Cache libc.so.6!__cxa_finalize libc.so.6!dlclose"),
       segv("libx.so!~Cache" EXITING)},

      {"stale-handle/recorded", certain, after_release(4), after_release(2)},
      {"stale-handle/recorded-memory", certain,
       recorded(Case("app!main").at(kAddress, R::device_reservation), {.memory = destroyed(K::pinned_memory)}),
       recorded(Case("app!main").at(kAddress, R::library), {.memory = destroyed(K::pinned_memory)})},
      {"stale-handle/freed", certain, stream_query(HandleState::freed), stream_query(HandleState::live)},
      {"stale-handle/reported", likely, log("CUDA error: context is destroyed"),
       log("Check failed: the window's context is destroyed")},
      {"stale-handle/parent-destroyed", likely,
       log("Destroying a runtime before destroying deserialized engines leads to undefined behavior."),
       log("Check failed: Destroying a runtime before exit")},
      {"stale-handle/double-free", likely,
       log("free(): double free detected in tcache 2\n" +
           gdb("SIGABRT", ABORT "libcublas.so!cublasDestroy_v2 app!main")),
       log("free(): double free detected in tcache 2\n" + gdb("SIGABRT", ABORT "app!main"))},
      {"stale-handle/by-traces", likely, unmapped(0x5579c90e5, GEMM), unmapped(0x5579c90e5010, GEMM)},
      {"stale-handle/context-gone", likely, segv("libcuda.so! libcublas.so!cublasDestroy_v2 app!main"),
       segv("libcublas.so! libcublas.so!cublasDestroy_v2 app!main")},
      {"stale-handle/by-call", likely, segv(DESTROY "app!main"),
       segv("libcublas.so! libcublas.so!cublasSgemm app!main")},
      {"stale-handle/tensorrt-teardown", possible, segv("libnvinfer.so.8! app!Engine::~Engine"),
       segv("libnvinfer.so.8! app!Engine::undeleted")},
      {"stale-handle/destroyed-twice", certain, survived("cudaStreamDestroy", destroyed(K::stream)),
       survived("cudaStreamQuery", destroyed(K::stream))},
      {"stale-handle/used-after-destroy", certain, survived("cudaStreamQuery", destroyed(K::stream)),
       survived("cudaFree", {})},
      {"invalid-handle/garbage", likely, stream_query(HandleState::not_a_pointer),
       stream_query(HandleState::null).at_null()},
      {"invalid-handle/by-address", likely, unmapped(0xdeadbeef, GEMM), unmapped(0x5579c90e5010, GEMM)},
      {"invalid-handle/refused", possible, log("CUDA error: invalid resource handle"),
       log("CUDA error: invalid argument")},

      {"device-pointer-on-host/mpi", likely, refused("libc.so.6!memcpy libmpi.so!MPI_Send app!main"),
       refused("libc.so.6!memcpy app!MPIDomain::setName app!main")},
      {"device-pointer-on-host/scalar", likely, refused(GEMM), unmapped(kAddress, GEMM)},
      {"device-pointer-on-host/argument", likely,
       Case("libcuda.so! libcudart.so!cudaMemcpy app!main").at(kAddress, R::device_reservation),
       refused("libcuda.so! libcudart.so!cudaMemcpy app!main")},
      {"device-pointer-on-host/argument", possible, refused("libcufft.so! libcufft.so!cufftPlanMany app!main"),
       unmapped(kAddress, "libcufft.so! libcufft.so!cufftPlanMany app!main")},
      {"device-pointer-on-host/dereferenced", likely, segv_at("Invalid permissions (2)", 0x703e40000, "app!main"),
       unmapped(0x703e40000, "app!main")},
      {"bad-host-buffer/in-copy", certain, copying(kAddress - 64), copying(0x2000'0000)},
      {"bad-host-buffer/output-pointer", likely, segv("libcudart.so!cudaRuntimeGetVersion app!main"),
       pasted("SIGABRT", ABORT "libcudart.so!cudaRuntimeGetVersion app!main")},
      {"bad-host-buffer/by-call", likely, segv("libcuda.so! libcudart.so!cudaMemcpy app!main"),
       pasted("SIGINT", "libcuda.so! libcudart.so!cudaMemcpy app!main")},
      {"async-lifetime/host-callback", likely, segv(CALLBACK), segv("app!sum_rows app!main")},
      {"async-lifetime/driver-thread", possible, segv("libcuda.so.1! libc.so.6!start_thread"), segv("libcuda.so.1!")},
      {"heap-corruption/damaged", likely, log("malloc(): corrupted top size"),
       log("CUDA error: cudaMalloc(): failed with code 1")},
      {"heap-corruption/bad-free", possible, log("munmap_chunk(): invalid pointer"),
       log("CUDA error: cudaFree(): invalid pointer")},
      {"stack-overflow/guard-page", likely,
       log("app[8]: segfault at 7ffc00000ff8 ip 0000555500001234 sp 00007ffc00001000 error 6 in app[5555+1000]"),
       log("app[8]: segfault at 18 ip 0000555500001234 sp 00007ffc00001000 error 6 in app[5555+1000]")},
      {"stack-overflow/reported", likely, log("ERROR: AddressSanitizer: stack-overflow on address 0x7ffc00000ff8"),
       log("ERROR: AddressSanitizer: stack-buffer-overflow on address 0x7ffc00000ff8")},
      {"stack-overflow/deep", likely, segv(repeated("app!walk", 1200)), segv(repeated("app!walk", 3) + "app!main")},
      {"shared-memory-exhausted/reported", likely,
       log("RuntimeError: unable to write to file </torch_1_2>: No space left on device"),
       log("Check failed: hashmap.bin: No space left on device")},
      {"shared-memory-exhausted/bus-error", likely, pasted("SIGBUS", "app!ShmQueue::push app!main"),
       pasted("SIGBUS", "app!HashMap::push app!main")},
      {"out-of-memory/device", likely, log("RuntimeError: CUDA out of memory."),
       log("terminate called after throwing an instance of 'std::bad_alloc'\nwhat():  std::bad_alloc")},
      {"out-of-memory/host", likely, log("Out of memory: Killed process 8 (python)"),
       log("torch.OutOfMemoryError: CUDA out of memory.")},
      {"out-of-memory/sigkill", possible, log("Killed"), log("Aborted (core dumped)")},
      {"gpu-fault/kernel", likely, log("CUDA error: an illegal instruction was encountered"),
       log("Illegal instruction (core dumped)")},
      {"gpu-fault/firmware", likely, xid(119), xid(79)},
      {"gpu-fault/nvswitch", likely, log("nvidia-nvswitch0: SXid (PCI:0000:07:00.0): 22003, Fatal, Link 04 error"),
       xid(74)},
      {"gpu-fault/uncorrectable", likely, log("CUDA Exception: Warp Shared Memory Issue"),
       log("CUDA Exception: Warp Out of range Address")},
      {"gpu-fault/kernel-or-hardware", likely, xid(109), xid(79)},
      {"gpu-fault/library-launch", possible, log("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"),
       log("CUDA error: CUBLAS_STATUS_INVALID_VALUE")},
      {"out-of-memory/library-start", possible,
       log("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"),
       log("CUDA error: CUBLAS_STATUS_INVALID_VALUE")},
      {"library-bug/known", likely, on_h20("12.1.3.1"), on_h20("12.4.5.8")},
      {"library-bug/known", possible, pasted("SIGFPE", "libcublasLt.so! app!main"),
       pasted("SIGFPE", "libcufft.so! app!main")},
      {"library-bug/foreseen", likely, installed_for("NVIDIA H20"), installed_for("NVIDIA H200")},
      {"library-bug/inside-cuda", possible, segv("libcufft.so! /env/site-packages/x/libx.so!run"),
       segv("libcufft.so! app!main")},
      {"library-bug/under-framework", possible, python_fault("/env/site-packages/x/ops.py"),
       python_fault("/srv/train.py")},
      {"duplicate-library/shared-registry", possible,
       segv("libx.so!llvm::cl::Option::addArgument ld-linux.so!call_init"),
       segv("libx.so!llvm::cl::Option::addArgument app!main")},
      {"driver-mismatch/hid-the-gpu", likely, log(kOldDriver + "RuntimeError: No CUDA GPUs are available"),
       log("RuntimeError: No CUDA GPUs are available")},
      {"driver-mismatch/warned", possible, log(kOldDriver + gdb("SIGSEGV", "libcuda.so.1! app!main")),
       log(kOldDriver + gdb("SIGSEGV", "app!main"))},
      {"setup/no-gpu", likely, log("RuntimeError: No CUDA GPUs are available"),
       log(kOldDriver + "RuntimeError: No CUDA GPUs are available")},
      {"setup/cpu-build", likely, log("AssertionError: Torch not compiled with CUDA enabled"),
       log("AssertionError: Torch not compiled with MKL")},
      {"setup/device-number", likely, log("CUDA error: invalid device ordinal"),
       log("CUDA error: invalid device function")},
      {"setup/shared-gpu", likely,
       log("RuntimeError: Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1000"),
       log("RuntimeError: Duplicate key detected")},
      {"setup/gpu-busy", likely, log("CUDA error: cudaErrorDevicesUnavailable"),
       log("OSError: Device or resource busy")},
      {"setup/no-fabric", likely, log("CUDA error: cudaErrorSystemNotReady"), log("CUDA error: cudaErrorUnknown")},
      {"setup/port-taken", likely,
       log("RuntimeError: The server socket has failed to listen on any local network address. name: EADDRINUSE"),
       log("ValueError: bad address")},
      {"setup/missing-tool", likely, log("OSError: CUDA_HOME environment variable is not set."),
       log("OSError: DATA_HOME environment variable is not set.")},
      {"setup/missing-library", likely,
       log("ImportError: libGL.so.1: cannot open shared object file: No such file or directory"),
       log("ImportError: libcudnn.so.8: cannot open shared object file: No such file or directory")},
      {"setup/no-rendezvous", possible,
       log("torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined."),
       log("ValueError: 2 clients joined")},
      {"setup/no-driver", likely, nccl("nvmlInit_v2() failed: Driver Not Loaded"),
       nccl("nvmlInit_v2() failed: Driver/library version mismatch")},
      {"setup/cpu-extension", possible, no_kernel_for("mine::blur"), no_kernel_for("quantized::add")},
      {"setup/mps", likely, log("CUDA error: cudaErrorMpsConnectionFailed"), log("RuntimeError: MPS backend failed")},
      {"setup/static-tls", likely, log("ImportError: libgomp.so.1: cannot allocate memory in static TLS block"),
       log("OSError: [Errno 12] Cannot allocate memory")},
      {"setup/locked-memory", likely, nccl("Call to ibv_reg_mr failed with error Cannot allocate memory"),
       nccl("Call to ibv_reg_mr failed with error Bad address")},
      {"setup/open-files", likely, nccl("Call to socket failed: Too many open files"),
       nccl("Call to open failed: Permission denied")},
      {"setup/no-launcher", likely, log("ValueError: environment variable RANK expected, but not set"),
       log("KeyError: 'DATA_ROOT'")},
      {"setup/too-few-slots", likely, log("There are not enough slots available in the system to satisfy the 8"),
       log("ValueError: not enough slots available in the pool")},
      {"setup/mpi-start", likely, log("Fatal error in PMPI_Init_thread: Other MPI error, error stack:"),
       log("RuntimeError: Fatal error in PMPI_Send: Invalid rank")},
      {"setup/scheduler", likely,
       log("srun: error: Unable to create step for job 7: More processors requested than permitted"),
       log("RuntimeError: Unable to create step for job 7: Job/step already completing or completed")},
      {"setup/reported", likely,
       log("ValueError: Total number of attention heads (32) must be divisible by tensor parallel size (3)."),
       log("ValueError: embed_dim must be divisible by num_heads")},
      {"setup/cuda-start", possible, log("CUDA error 3 in file AMReX_GpuDevice.cpp line 164: initialization error"),
       log("CUDA error 3 in file solver.cpp line 164: initialization error")},
      {"toolchain-mismatch/other-build", likely,
       log("ERROR: CUDA kernel mul_mat has no device code compatible with CUDA arch 750.\n"
           "CUDA error: unspecified launch failure"),
       log("CUDA error: unspecified launch failure")},
      {"invalid-handle/null", likely, illegal_value("1 (handle)", "NULL pointer"),
       illegal_value("3 (alpha)", "NULL pointer")},
      {"other/bad-argument", likely, illegal_value("3 (alpha)", "NULL pointer"),
       illegal_value("1 (handle)", "bad initialization or already destroyed")},
      {"other/cuda-error", possible, log("CUDA error: invalid argument"), log("CUDA error: out of memory")},
      {"library-mismatch/no-handle", possible, no_cudnn_handle(8'000'000'000), no_cudnn_handle(8'000'000)},
      {"out-of-memory/library-start", possible, no_cudnn_handle(8'000'000), no_cudnn_handle(8'000'000'000)},
      {"gpu-fault/bad-access", likely, log("========= Invalid __global__ read of size 4 bytes"),
       log("CUDA Exception: Warp Illegal Address")},
      {"setup/rdma", possible, nccl("Call to ibv_modify_qp failed with error Invalid argument"),
       nccl("Call to ibv_create_cq failed with error Cannot allocate memory")},
      {"setup/under-nccl", possible, nccl(""), nccl("Call to open failed: Permission denied")},
      {"other/nccl-error", possible, nccl("Call to open failed: Permission denied"),
       nccl("Call to open failed: Too many open files")},
      {"other/launch-resources", likely, log("CUDA error: too many resources requested for launch"),
       log("CUDA error: invalid configuration argument")},
      {"other/no-cuda-operator", likely, no_kernel_for("quantized::add"), no_kernel_for("aten::empty_strided")},
      {"other/collective-mismatch", likely, log("RuntimeError: Detected mismatch between collectives on ranks."),
       log("RuntimeError: Detected mismatch between shapes")},
      {"toolchain-mismatch/old-ptxas", likely, log("ptxas k.ptx, line 5; fatal : Unsupported .version 8.3"),
       log("ptxas application ptx input, line 5; fatal : Unsupported .version 8.3")},
      {"other/write-failed", possible, log("RuntimeError: PytorchStreamWriter failed writing file data/1"),
       log("RuntimeError: PytorchStreamReader failed reading zip archive")},
      {"other/disk-full", possible, log("tee: a.log: No space left on device\nKeyError: 'shard'"),
       log("KeyError: 'space'")},
      {"other/disk-full", likely, log("ResourceExhaustedError: /out/a; No space left on device [Op:SaveV2]"),
       log("RuntimeError: unable to write to file </torch_1_2>: No space left on device")},
      {"out-of-memory/host-or-device", likely, log("ResourceExhaustedError: failed to allocate memory [Op:Mul]"),
       log("ResourceExhaustedError: /out/a; Disk quota exceeded")},
      {"out-of-memory/some-resource", possible, log("ResourceExhaustedError: Graph execution error:"),
       log("ResourceExhaustedError: Graph execution error:\n/data/a; Too many open files")},
      {"gpu-fault/watchdog", likely, log("CUDA error: the launch timed out and was terminated"),
       log("CUDA error: unspecified launch failure")},
      {"killed/hung-up", likely, log("SignalException: Process 9 got signal: 1"),
       log("SignalException: Process 9 got signal: 15")},
      {"other/failed-task", possible, slurm(" DUE TO TASK FAILURE"), slurm(" DUE to SIGNAL Terminated")},
      {"killed/time-limit", likely, slurm(" DUE TO TIME LIMIT"), slurm("")},
      {"killed/preempted", likely, slurm(" DUE TO PREEMPTION"), slurm(" DUE TO TIME LIMIT")},
      {"killed/cancelled", likely, slurm(""), slurm(" DUE TO PREEMPTION")},
      {"killed/from-outside", possible, pasted("SIGTERM", "app!main"), segv("app!main")},
      {"hang/collective", likely, log("[rank0]: " + kWatchdog),
       log("[rank0]: RuntimeError: NCCL error: invalid usage")},
      {"hang/timed-out", likely, log("RuntimeError: DataLoader timed out after 60 seconds"),
       log("TimeoutError: The read operation timed out")},
      {"hang/waiting", possible, pasted("", "libc.so.6!sched_yield libcuda.so.1!cuStreamSynchronize app!main"),
       segv("libcuda.so.1!cuStreamSynchronize app!main")},
      {"hang/running-kernel", possible, dumped(""), dumped("illegal-address")},
      {"other/launch-limits", likely, log("CUDA error: invalid configuration argument"),
       log("CUDA error: invalid argument")},
      {"other/graph-capture", likely, log("CUDA error: operation not permitted when stream is capturing"),
       log("PermissionError: Operation not permitted")},
      {"other/refused-call", possible, log("[1402][CUDA][E] Pitch must be a multiple of 512"),
       log("CUDA error: invalid argument")},
      {"not-cuda/exception", likely, log("KeyError: 'shard'"), log("RuntimeError: CUDA error: out of memory")},
      {"gpu-fault/hardware", likely, log("CUDA error: uncorrectable ECC error encountered"),
       log("CUDA error: misaligned address")},

      {"library-mismatch/mixed-parts", likely,
       segv("/b/libcublasLt.so.11! /a/libcublas.so.11!cublasCreate_v2 app!main"),
       segv("/a/libcublasLt.so.11! /a/libcublas.so.11!cublasCreate_v2 app!main")},
      {"library-mismatch/reported", likely, log("RuntimeError: cuDNN version incompatibility: compiled against (8, 9)"),
       log("RuntimeError: cuDNN error: CUDNN_STATUS_BAD_PARAM")},
      {"library-mismatch/loader", likely,
       log("ImportError: /a/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1"),
       log("ImportError: /a/libx.so: undefined symbol: png_read_info")},
      {"library-mismatch/two-installations", possible,
       segv("/usr/local/cuda/lib64/libcublas.so.12! /opt/conda/lib/libcusolver.so.11!cusolverDnSgetrf app!main"),
       segv("/opt/conda/lib/libcublas.so.12! /opt/conda/lib/libcusolver.so.11!cusolverDnSgetrf app!main")},
      {"library-mismatch/parts", likely,
       program().library("/a/libcublas.so.11.2.0").library("/b/libcublasLt.so.11.4.0"),
       program().library("/a/libcublas.so.11.2.0").library("/b/libcublasLt.so.11.2.0")},
      {"library-mismatch/unmet-need", certain, lacks_library("libcufft.so.11"), lacks_library("libpng.so.16")},
      {"driver-mismatch/reported", likely,
       log("CUDA error: CUDA driver version is insufficient for CUDA runtime version"),
       log("ImportError: libcudnn.so.8: cannot open shared object file")},
      {"driver-mismatch/bad-driver-failed", likely, segv("/c/stubs/libcuda.so!cuInit app!main"),
       segv("/c/lib/libcuda.so!cuInit app!main")},
      {"driver-mismatch/compat", possible, segv("/c/compat/libcuda.so.1! app!main"),
       segv("/c/incompatible/libcuda.so.1! app!main")},
      {"driver-mismatch/bad-driver", certain, program().library("libcuda.so.470.1").library("libcudart.so.12"),
       program().library("libcuda.so.535.1").library("libcudart.so.12")},
      {"driver-mismatch/unmet-need", certain, lacks_symbol_of("libcuda.so.1"), lacks_symbol_of("libcudart.so.12")},
      {"duplicate-library/reported", likely, log("OMP: Error #15: Initializing libiomp5.so"),
       log("Check failed: OMP: Error #150")},
      {"duplicate-library/private-libstdc++", likely, segv("libx.so!std::locale::~locale libx.so!f"),
       segv("libstdc++.so.6!std::locale::~locale libx.so!f")},
      {"duplicate-library/static-and-shared", likely, segv("libcudart.so! libx.so!cudaMalloc libx.so!f"),
       segv("libcudart.so! libcudart.so!cudaMalloc libx.so!f")},
      {"duplicate-library/in-one-copy", likely, segv("/a/libomp.so!__kmp_suspend /b/libiomp5.so!f app!main"),
       segv("/a/libomp.so!__kmp_suspend app!main")},
      {"duplicate-library/unversioned-runtimes", likely, two_runtimes(true), two_runtimes(false)},
      {"duplicate-library/several-runtimes", possible, two_runtimes(false), program().library("/b/libcudart.so.13")},

      {"toolchain-mismatch/other-runtime", likely, extension("libcudart.so.10.1!" EXITING, "libcudart.so.10.1"),
       extension("libcudart.so.11.8!" EXITING, "libcudart.so.11.8")},
      {"toolchain-mismatch/no-kernel", likely, log("CUDA error: invalid device function"),
       log("CUDA error: invalid device function\n" + gdb("SIGABRT", ABORT "libx.so!f ld-linux.so!call_init"))},
      {"toolchain-mismatch/reported", likely, log("ImportError: /a/ext.so: undefined symbol: _ZN3c105ErrorC1ESs"),
       log("ImportError: /a/libx.so: undefined symbol: png_read_info")},
      {"toolchain-mismatch/string-layout", likely,
       two_abis("libstdc++.so.6!std::string::assign p.so!configure app!main"),
       two_abis("libstdc++.so.6!std::string::assign p.so!configure app!main", CxxAbi::pre_cxx11)},
      {"toolchain-mismatch/between-builds", possible, segv("liba.so!std::vector::push_back libb.so!f"),
       segv("libb.so!std::vector::push_back libb.so!f")},
      {"toolchain-mismatch/registering-kernels", possible, segv("libcudart.so!__cudaRegisterFunction libx.so!setup"),
       segv("libcudart.so!cudaMalloc libx.so!setup")},
      {"toolchain-mismatch/while-loading", possible, segv("x.so!pybind11::detail::make_type x.so!PyInit_x"),
       segv("x.so!pybind11::detail::make_type x.so!run")},
      {"toolchain-mismatch/nvcc", likely, extension("app!main", "libcudart.so.12"),
       extension("app!main", "libcudart.so.11.8")},
      {"toolchain-mismatch/cxx-abi", possible, two_abis("app!main").needs("app", {.cxx_providers = {1}}),
       two_abis("app!main").needs("app", {})},
      {"toolchain-mismatch/unmet-need", certain, lacks_symbol_of("libstdc++.so.6"), lacks_library("libpng.so.16")},
      {"unsupported-instruction/extension", certain, on_cpu({.text = "vpaddd", .extension = "AVX2"}),
       on_cpu({.text = "vaddps", .extension = "AVX"})},
      {"unsupported-instruction/extension", likely, pasted("SIGILL", "libx.so!trapezoid app!main"),
       pasted("SIGILL", "libx.so!rust_panic app!main")},

      {"other/extension-switched-off", likely, on_cpu({.text = "vaddps", .extension = "AVX"}),
       on_cpu({.text = "vpaddd", .extension = "AVX2"})},
      {"other/return-address", likely, on_cpu({.text = "autiasp"}), on_cpu({.text = "ptrue p0.s", .extension = "SVE"})},
      {"other/return-address", likely, log(gdb("SIGILL", "app!f") + "=> 0x7f0000001234 <f+4>: autiasp"),
       log(gdb("SIGILL", "app!f") + "=> 0x7f0000001234 <f+4>: ptrue p0.s")},
      {"other/trap", likely, log(gdb("SIGILL", "app!f") + "=> 0x7f0000001234 <f+4>: ud2"),
       log(gdb("SIGILL", "app!f") + "=> 0x7f0000001234 <f+4>: vpaddd %ymm0,%ymm1,%ymm2")},
      {"teardown-order/daemon-thread", likely,
       pasted("SIGABRT", ABORT "libc.so.6!pthread_exit python!PyEval_RestoreThread libtorch.so!f"),
       pasted("SIGABRT", ABORT "libc.so.6!pthread_exit app!worker")},
      {"teardown-order/daemon-thread", likely, python_thread(101), python_thread(100)},
      {"teardown-order/outlived-python", possible,
       segv("python!_Py_Dealloc libc.so.6!__run_exit_handlers libc.so.6!exit"),
       segv("python!_Py_Dealloc python!Py_FinalizeEx libc.so.6!__run_exit_handlers libc.so.6!exit")},
      {"stale-handle/reset", certain, after_reset(700), after_reset(2)},
      {"stale-handle/refused", certain, refused_after_free(1), refused_after_free(0)},
      {"invalid-handle/cut-by-ctypes", certain, given_by("libffi.so!ffi_call"), given_by("app!main")},
      {"device-pointer-on-host/host-generator", likely,
       Case("libcurand.so!curandGenerateUniform app!main").at(kAddress, R::device_reservation),
       Case("libcurand.so!curandGenerateUniform app!main").at_null()},
      {"device-pointer-on-host/host-generator", likely,
       segv_at("Invalid permissions (2)", 0x7'0000'0000, "libcurand.so!curandGenerateUniform app!main"),
       unmapped(8, "libcurand.so!curandGenerateUniform app!main")},
      {"other/failed-call", possible, gave_up(1, true), gave_up(1, false)},
      {"not-cuda/own-exit", possible, gave_up(2, false), gave_up(2, true)},
      {"gpu-fault/freed-argument", certain, dumped({.life = destroyed(K::device_memory, "cudaFree")}),
       dumped({.life = destroyed(K::device_memory, "cudaFree")}, "misaligned-address")},
      {"gpu-fault/host-argument", certain, dumped({.region = R::heap}), dumped({.region = R::device_reservation})},
      {"gpu-fault/assertion", likely, log(kAsserted + "`t >= 0 && t < n_classes` failed."),
       log(kAsserted + "`n > 0` failed.")},
      {"gpu-fault/exception", likely, log("CUDA Exception: Warp Misaligned Address"),
       log("CUDA error: misaligned address")},
      {"other/division-in-cuda", possible, pasted("SIGFPE", "libcufft.so! libcufft.so!cufftPlan1d app!main"),
       pasted("SIGFPE", "app!main")},
      {"other/shrunken-file", likely, Case("app!fill").signal(SIGBUS).at(kAddress, R::mapped_file),
       Case("app!fill").at(kAddress, R::mapped_file)},
      {"other/lost-peer", possible, log("RuntimeError: Connection closed by peer [10.0.0.2]:5310"),
       log("Connection closed by peer\n" + gdb("SIGSEGV", "app!main"))},
      {"not-cuda/sent", likely, Case(GEMM).with([](Snapshot& s) { s.signal = Signal{.number = SIGABRT, .sender = 7}; }),
       Case(GEMM).with([](Snapshot& s) { s.signal = Signal{.number = SIGABRT, .sender = 100}; })},
      {"not-cuda/unjoined-thread", likely, pasted("SIGABRT", ABORT "app!std::thread::~thread app!main"),
       segv("app!std::thread::~thread app!main")},
      {"not-cuda/unjoined-thread", certain, Case(ABORT "app!std::thread::~thread app!main").signal(SIGABRT),
       Case("app!std::thread::~thread app!main")},
      {"not-cuda/ordinary-fault", likely, unmapped(8, "app!f app!main"), unmapped(8, "app!cuda_f app!main")},
      {"not-cuda/own-complaint", possible, log("Error: in.dat: No such file or directory"),
       log("Check failed: size > 0")},
      {"unknown/first-error", possible, log("Check failed: size > 0"), log("Segmentation fault (core dumped)")},
      {"unknown/exception", possible, log("RuntimeError: the CUDA plan is odd"), log("RuntimeError: the plan is odd")},
      {"hang/silent-until-ended", possible, stepping_until("11:10"), stepping_until("11:59")},
      {"not-cuda/unmet-need", certain, lacks_library("libpng.so.16"), lacks_library("libcuda.so.1")},
      {"unknown/inside-cuda", possible, pasted("SIGABRT", ABORT "libcufft.so!cufftPlan1d app!main"),
       pasted("SIGABRT", ABORT "app!main")},
      {"unknown/too-little", possible, log("Segmentation fault (core dumped)"),
       program().with([](Snapshot& s) { s.ending.reset(); })},
  };
}

}  // namespace

const std::vector<RuleCase>& rule_cases() {
  static const std::vector<RuleCase> cases = [] {
    std::vector<RuleCase> all = all_cases();
    std::ranges::move(package_cases(), std::back_inserter(all));
    std::ranges::move(host_cases(), std::back_inserter(all));
    std::ranges::move(gpu_work_cases(), std::back_inserter(all));
    std::ranges::move(stall_cases(), std::back_inserter(all));
    return all;
  }();
  return cases;
}

}  // namespace cuda_why
