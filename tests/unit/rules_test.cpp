// For each rule: a crash where it must fire, and a look-alike where it must not.
#include <gtest/gtest.h>

#include <csignal>

#include "analysis/diagnosis.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// Builds a snapshot from frames written as "library!function", innermost first and separated by spaces.
class Case {
 public:
  explicit Case(std::string_view frames) {
    facts_.pid = 100;
    facts_.signal = Signal{.number = SIGSEGV, .code = SEGV_MAPERR};
    thread(frames);
  }

  Case& thread(std::string_view frames) {
    Thread built{.complete = true};
    for (const std::string_view frame : split(frames, " ")) {
      const std::string_view path = before(frame, "!");
      built.frames.push_back({.pc = 0x7f0000001000,
                              .library = path.empty() ? std::nullopt : std::optional(index_of(path)),
                              .function = std::string(after(frame, "!")),
                              .trust = Trust::unwind_table});
    }
    facts_.threads.push_back(built);
    return *this;
  }
  Case& signal(int number) {
    return with([&](Snapshot& s) { s.signal = Signal{.number = number}; });
  }
  Case& at(Address address, RegionKind kind) {
    facts_.signal->address = address;
    facts_.fault_region = Region{kind};
    return *this;
  }
  Case& at_null() { return at(0x18, RegionKind::null_page); }
  Case& instruction(Instruction value) {
    return with([&](Snapshot& s) { s.instruction = value; });
  }
  Case& handle(const std::string& kind, const std::string& api, HandleState state, Address value = 0x5000'0000) {
    facts_.handles.push_back({.kind = kind, .api = api, .address = value, .state = state});
    return *this;
  }
  Case& said(const std::string& text) {
    facts_.messages.push_back({.origin = MessageOrigin::abort, .text = text});
    return signal(SIGABRT);
  }
  Case& library(
      std::string_view path, void (*change)(Library&) = [](Library&) {}) {
    change(facts_.libraries[index_of(path)]);
    return *this;
  }
  Case& finalising(Words order, size_t current) {
    facts_.finalisation = Finalisation{.current = current};
    for (const std::string_view path : order) facts_.finalisation->order.push_back(index_of(path));
    return *this;
  }
  Case& with(auto change) {
    change(facts_);
    return *this;
  }

  std::string verdict() const {
    const Crash crash(facts_);
    const Finding finding = diagnose(crash).verdict;
    return finding.cause == "unknown" ? "unknown" : fmt::format("{} {}", finding.cause, name_of(finding.confidence));
  }

 private:
  LibraryIndex index_of(std::string_view path) {
    auto& libraries = facts_.libraries;
    const auto known = std::ranges::find(libraries, path, &Library::path);
    if (known != libraries.end()) return static_cast<LibraryIndex>(known - libraries.begin());
    libraries.push_back({.path = std::string(path), .version = version_in_name(path), .is_program = path == "app"});
    return libraries.size() - 1;
  }

  Snapshot facts_;
};

#define DESTROY "libcudart.so! libcudart.so!cudaStreamDestroy "
#define AT_EXIT " libc.so.6!__cxa_finalize ld-linux.so! libc.so.6! libc.so.6!exit"
#define ABORT "libc.so.6!raise libc.so.6!abort "
#define CALLBACK "app!sum_rows libcuda.so.1! libc.so.6!"

TEST(Rules, RecordedMemoryCountsUntilSomethingElseIsMappedThere) {
  const auto touch = [](const char* kind, bool is_freed, RegionKind region) {
    Life life{.kind = kind, .address = 0x7f00'0000'0000, .size = 4096};
    if (is_freed) life.destroyed = Event{.time = 1};
    return Case("app!read app!main")
        .at(0x7f00'0000'0040, region)
        .with([&](Snapshot& s) { s.recording = Recording{.memory = life}; })
        .verdict();
  };
  EXPECT_EQ(touch("pinned-memory", true, RegionKind::device_reservation), "stale-handle certain");
  EXPECT_EQ(touch("pinned-memory", true, RegionKind::released_block), "stale-handle likely");
  EXPECT_EQ(touch("pinned-memory", true, RegionKind::library), "not-cuda likely");
  EXPECT_EQ(touch("device-memory", false, RegionKind::device_reservation), "device-pointer-on-host certain");
  EXPECT_EQ(touch("device-memory", true, RegionKind::device_reservation), "device-pointer-on-host likely");
}

TEST(Rules, TeardownAfterFinalisation) {
  const auto pool = [] { return Case(DESTROY "libpool.so!~Pool" AT_EXIT); };
  EXPECT_EQ(pool().finalising({"libcudart.so", "libpool.so"}, 1).verdict(), "teardown-order certain");
  EXPECT_EQ(pool().verdict(), "teardown-order likely");
  EXPECT_EQ(pool().finalising({"libpool.so", "libcudart.so"}, 0).verdict(), "teardown-order possible");
  EXPECT_EQ(pool()
                .finalising({"libcudart.so", "libpool.so"}, 1)
                .handle("stream", "cudaStreamDestroy", HandleState::not_a_pointer, 0x41414140)
                .at(0x41414150, RegionKind::unmapped)
                .verdict(),
            "invalid-handle certain");
  EXPECT_EQ(Case("libpool.so!~Pool" AT_EXIT).at_null().finalising({"libcudart.so", "libpool.so"}, 1).verdict(),
            "not-cuda likely");
}

TEST(Rules, TeardownByAnotherThread) {
  EXPECT_EQ(Case("libcublas.so! libcublas.so!cublasSgemm_v2 app!work").thread("libc.so.6! libc.so.6!exit").verdict(),
            "teardown-order likely");
  EXPECT_EQ(Case("libcublas.so! libcublas.so!cublasSgemm_v2 app!work").thread("app!main").verdict(), "unknown");
  EXPECT_EQ(Case("app!work").at_null().thread("libc.so.6! libc.so.6!exit").verdict(), "not-cuda likely");
}

TEST(Rules, TeardownInTheRuntimesOwnHandlerIsOnlyALead) {
  EXPECT_EQ(Case("libcudart.so! libcudart.so! libc.so.6! libc.so.6!exit").verdict(), "teardown-order possible");
  EXPECT_EQ(Case("libcudart.so! libcudart.so! libc.so.6!start_thread").verdict(), "unknown");
}

TEST(Rules, TeardownReportedByCuda) {
  EXPECT_EQ(Case(ABORT "app!~Pool" AT_EXIT).said("CUDA error: driver shutting down").verdict(),
            "teardown-order certain");
  EXPECT_EQ(Case(ABORT "app!~Pool" AT_EXIT).said("server shutting down").verdict(), "not-cuda likely");
}

TEST(Rules, InitOrder) {
  EXPECT_EQ(Case("libcuda.so! libcuda.so!cuInit libx.so!setup ld-linux.so! ld-linux.so!").verdict(),
            "init-order likely");
  EXPECT_EQ(Case("libx.so!setup ld-linux.so! ld-linux.so!").at_null().verdict(), "not-cuda likely");
  EXPECT_EQ(Case("libcudart.so!__cudaRegisterFunction libx.so!setup ld-linux.so!").verdict(), "unknown");
}

TEST(Rules, LibraryMismatch) {
  const auto pair = [](std::string_view lt) {
    return Case(fmt::format("{}! /a/libcublas.so.11.2.0.252!cublasCreate_v2 app!main", lt));
  };
  EXPECT_EQ(pair("/a/libcublasLt.so.11.2.1.74").verdict(), "library-mismatch likely");
  EXPECT_EQ(pair("/b/libcublasLt.so.11").verdict(), "library-mismatch likely");
  EXPECT_EQ(pair("/b/libcublasLt.so.11.2.0.252").verdict(), "unknown");
  EXPECT_EQ(Case("app!main").at_null().library("/a/libcublas.so.11.2.0").library("/b/libcublasLt.so.11.4.0").verdict(),
            "not-cuda likely");
}

TEST(Rules, DuplicateLibrary) {
  EXPECT_EQ(Case("/a/libomp.so!__kmp_suspend app!main").library("/b/libiomp5.so").verdict(),
            "duplicate-library likely");
  EXPECT_EQ(
      Case("/a/libcudart.so.11! /a/libcudart.so.11!__cudaRegisterVar app!f").library("/b/libcudart.so.12").verdict(),
      "duplicate-library likely");
  EXPECT_EQ(Case("app!main").at_null().library("/a/libcudart.so.11").library("/b/libcudart.so.12").verdict(),
            "not-cuda likely");
}

TEST(Rules, ToolchainOfKernels) {
  const auto extension = [](const char* runtime) {
    return Case(fmt::format("{}! libc.so.6! libc.so.6!exit", runtime)).library("ext.so", [](Library& library) {
      library.cuda = CudaUse{.imports = {{"cudart", "cudaFree"}}, .registers_kernels = true, .nvcc = "11.3.109"};
    });
  };
  EXPECT_EQ(extension("libcudart.so.10.1.243").verdict(), "toolchain-mismatch likely");
  EXPECT_EQ(extension("libcudart.so.11.8.89").verdict(), "teardown-order possible");
}

TEST(Rules, ToolchainOfStrings) {
  const auto call = [](std::string_view frames) {
    return Case(frames)
        .library("p.so", [](Library& l) { l.cxx_abi = CxxAbi::pre_cxx11; })
        .library("app", [](Library& l) { l.cxx_abi = CxxAbi::cxx11; });
  };
  EXPECT_EQ(call("libstdc++.so.6!std::string::assign p.so!configure app!main").verdict(), "toolchain-mismatch likely");
  EXPECT_EQ(call("p.so!configure app!main").at_null().instruction({.base_value = 0}).verdict(), "not-cuda likely");
}

TEST(Rules, DriverMismatch) {
  EXPECT_EQ(Case(ABORT "app!main").said("CUDA driver version is insufficient for CUDA runtime version").verdict(),
            "driver-mismatch likely");
  EXPECT_EQ(Case("/c/compat/libcuda.so.470.1! app!main").with([](Snapshot& s) { s.kernel_driver = "580.1"; }).verdict(),
            "driver-mismatch likely");
  EXPECT_EQ(Case("/c/compat/libcuda.so.590.1! app!main").with([](Snapshot& s) { s.kernel_driver = "580.1"; }).verdict(),
            "unknown");
  EXPECT_EQ(Case("app!main").at_null().library("/c/stubs/libcuda.so").verdict(), "not-cuda likely");
}

TEST(Rules, UnsupportedInstruction) {
  const auto on_cpu = [](Instruction instruction) {
    return Case("app!f")
        .signal(SIGILL)
        .instruction(std::move(instruction))
        .with([](Snapshot& s) {
          s.cpu = Cpu{"", {"AVX"}, {"AVX2"}};
        })
        .verdict();
  };
  EXPECT_EQ(on_cpu({.text = "vpaddd", .extension = "AVX2"}), "unsupported-instruction certain");
  EXPECT_EQ(on_cpu({.text = "vpdpbusd", .extension = "AVX_VNNI"}), "unsupported-instruction likely");
  EXPECT_EQ(on_cpu({.text = "vaddps", .extension = "AVX"}), "other possible");
  EXPECT_EQ(on_cpu({.text = "ud2", .is_trap = true}), "other likely");
  EXPECT_EQ(Case(ABORT "app!f").said("CUDA error: an illegal instruction was encountered").verdict(),
            "gpu-fault certain");
}

TEST(Rules, AsyncLifetime) {
  EXPECT_EQ(Case(CALLBACK).at(0x7f0000002010, RegionKind::released_block).verdict(), "async-lifetime likely");
  EXPECT_EQ(Case(CALLBACK).at_null().verdict(), "async-lifetime possible");
  EXPECT_EQ(Case(CALLBACK).at(0x7f0000200000, RegionKind::device_reservation).verdict(),
            "device-pointer-on-host likely");
  EXPECT_EQ(Case("app!sum_rows app!main")
                .thread("libcuda.so.1! libc.so.6!")
                .at(0x7f0000002010, RegionKind::released_block)
                .verdict(),
            "not-cuda likely");
}

TEST(Rules, StaleHandle) {
  const auto query = [](HandleState state) {
    return Case("libcudart.so!cudaStreamQuery app!main").handle("stream", "cudaStreamQuery", state);
  };
  EXPECT_EQ(query(HandleState::freed).verdict(), "stale-handle certain");
  EXPECT_EQ(query(HandleState::freed).at(0x7f0000200000, RegionKind::device_reservation).verdict(),
            "stale-handle certain");
  EXPECT_EQ(query(HandleState::freed).at(0x7f0000200000, RegionKind::unloaded_library).verdict(),
            "stale-handle certain");
  EXPECT_EQ(query(HandleState::unknown).verdict(), "stale-handle possible");
  EXPECT_EQ(query(HandleState::live).verdict(), "unknown");
}

TEST(Rules, ADivisionByZeroIsTheHandlesFaultOnlyIfItsMemoryWasReused) {
  const auto gemm = [](HandleState state) {
    return Case("libcublasLt.so! libcublas.so!cublasSgemm_v2 app!main")
        .signal(SIGFPE)
        .handle("cublas", "cublasSgemm", state);
  };
  EXPECT_EQ(gemm(HandleState::unknown).with([](Snapshot& s) { s.handles[0].is_reused = true; }).verdict(),
            "stale-handle likely");
  EXPECT_EQ(gemm(HandleState::live).verdict(), "other possible");
}

TEST(Rules, InvalidHandle) {
  EXPECT_EQ(Case("libcublas.so!cublasDestroy_v2 app!f")
                .at_null()
                .handle("cublas", "cublasDestroy", HandleState::null, 0)
                .verdict(),
            "invalid-handle likely");
  EXPECT_EQ(Case(DESTROY "app!f").at_null().handle("stream", "cudaStreamDestroy", HandleState::null, 0).verdict(),
            "unknown");
}

TEST(Rules, DevicePointerAndBadHostBuffer) {
  const auto copy = [] { return Case("libcuda.so! libcudart.so!cudaMemcpy app!main"); };
  EXPECT_EQ(copy().at(0x7f0000200000, RegionKind::device_reservation).verdict(), "device-pointer-on-host likely");
  EXPECT_EQ(copy().at(0x7f0000200000, RegionKind::past_buffer).verdict(), "bad-host-buffer likely");
  EXPECT_EQ(Case("app!main").at(0x7f0000200000, RegionKind::inaccessible).verdict(), "not-cuda likely");
  EXPECT_EQ(Case("libc.so.6!memcpy app!main").at(0x7f0000200000, RegionKind::past_buffer).verdict(), "not-cuda likely");
}

TEST(Rules, ForkAfterInit) {
  const auto child = [](std::string_view frames) {
    return Case(frames).with([](Snapshot& s) { s.forked = s.driver_started = true; });
  };
  EXPECT_EQ(child("app!work").at(0x7f0000200000, RegionKind::device_gap).verdict(), "fork-after-init likely");
  EXPECT_EQ(child(ABORT "app!work").said("CUDA error: initialization error").verdict(), "fork-after-init certain");
  EXPECT_EQ(child("app!work").at_null().verdict(), "not-cuda likely");
  EXPECT_EQ(child("libcuda.so!cuInit app!work").thread("libcuda.so! libc.so.6!").verdict(),
            "unknown");  // It started CUDA itself.
}

TEST(Rules, UnloadedLibrary) {
  const auto jump = [](Address to, RegionKind kind) {
    return Case("! app!main").instruction({.access = Access::execute}).at(to, kind).verdict();
  };
  EXPECT_EQ(jump(0x7f0000001000, RegionKind::unloaded_library), "unloaded-library certain");
  EXPECT_EQ(jump(0x7f0000001000, RegionKind::unmapped), "unloaded-library possible");
  EXPECT_EQ(jump(0, RegionKind::null_page), "not-cuda likely");
}

TEST(Rules, AFreedBlockMayLieWhereALibraryOnceWas) {
  EXPECT_EQ(Case(CALLBACK).at(0x7f0000002010, RegionKind::unloaded_library).verdict(), "async-lifetime likely");
  EXPECT_EQ(Case("app!main").at(0x7f0000002010, RegionKind::unloaded_library).verdict(), "unloaded-library possible");
  EXPECT_EQ(Case("app!main").at(0x7f0000002de8, RegionKind::unloaded_library).verdict(), "unloaded-library likely");
}

TEST(Rules, GpuFaultAndMemory) {
  const auto aborted = [](const char* text) { return Case(ABORT "app!main").said(text).verdict(); };
  EXPECT_EQ(aborted("CUDA error: device-side assert triggered"), "gpu-fault certain");
  EXPECT_EQ(
      aborted("CUDA error: invalid argument\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."),
      "unknown");
  EXPECT_EQ(aborted("CUDA error: out of memory"), "out-of-memory likely");
  EXPECT_EQ(aborted("std::bad_alloc"), "out-of-memory likely");
  EXPECT_EQ(aborted("index is out of range"), "not-cuda likely");
}

TEST(Rules, SharedMemory) {
  EXPECT_EQ(Case("app!fill").signal(SIGBUS).at(0x7f0000002000, RegionKind::shared_memory).verdict(),
            "shared-memory-exhausted likely");
  EXPECT_EQ(Case("app!fill").signal(SIGBUS).at(0x7f0000002000, RegionKind::mapped_file).verdict(), "other likely");
  EXPECT_EQ(Case("app!fill").at(0x7f0000002000, RegionKind::shared_memory).verdict(), "not-cuda likely");
}

TEST(Rules, StackOverflowAndHeapCorruption) {
  const auto in_free = [] { return Case("libc.so.6!_int_free libc.so.6!free app!~Node app!~Node"); };
  EXPECT_EQ(in_free().at(0x7ffc00000ff8, RegionKind::stack_guard).verdict(), "stack-overflow certain");
  EXPECT_EQ(in_free().at(0x4141, RegionKind::null_page).verdict(), "heap-corruption likely");
  EXPECT_EQ(
      Case(ABORT "libc.so.6!malloc libcuda.so!cuMemAlloc_v2 app!main").said("malloc(): corrupted top size").verdict(),
      "heap-corruption likely");
  EXPECT_EQ(Case(ABORT "libc.so.6!free libcublas.so!cublasDestroy_v2 app!main")
                .said("free(): double free detected in tcache 2")
                .verdict(),
            "stale-handle likely");
}

TEST(Rules, NotCuda) {
  EXPECT_EQ(Case("libcuda.so! libcudart.so!cudaDeviceSynchronize app!main")
                .with([](Snapshot& s) { s.signal = Signal{.number = SIGABRT, .sender = 7}; })
                .verdict(),
            "not-cuda likely");
  EXPECT_EQ(Case(ABORT "app!check").signal(SIGABRT).library("app", [](Library& l) { l.cuda.emplace(); }).verdict(),
            "not-cuda possible");
  EXPECT_EQ(Case("app!cudaCheckError app!main").at_null().verdict(), "not-cuda likely");
  EXPECT_EQ(Case("").verdict(), "unknown");
}

}  // namespace
}  // namespace cuda_why
