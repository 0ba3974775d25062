"""Pasted text. It comes from the real tools where they are at hand, and otherwise is a sample's stack in their layout."""

import gzip
import itertools
import re

import pytest
from helpers import FIXTURES, ROOT, Workshop, blamed, cuda_why, functions, refusal, report, run
from runner import dependency, load


def read(text, *arguments):
    data = text if isinstance(text, bytes) else text.encode()
    return report("-", *arguments, input=data, text=False, errors=None)


def verdict(diagnosis):
    return diagnosis["verdict"]["cause"], diagnosis["verdict"]["confidence"]


def gdb_text(core, *commands):
    script = [word for command in commands or ["bt"] for word in ("-ex", command)]
    return run("gdb", "-q", "-nx", "-batch", *script, core.parent / "app", core).stdout


@pytest.fixture(scope="module")
def pool(crashed):
    return gdb_text(crashed("unlinked-pool"))


@pytest.fixture(scope="module")
def twice(crashed):
    return "free(): double free detected in tcache 2\n" + gdb_text(crashed("descriptor-twice"))


@pytest.mark.parametrize(
    "name",
    [
        "unlinked-pool",
        "mixed-cublas",
        "exit-handler",
        "old-cpu",
        "callback-freed-stand-in",
        "null-pointer",
        "garbage-handle",
        "bad-output-pointer",
        "trap",
        "unloaded-plugin",
    ],
)
@pytest.mark.parametrize("backtrace", ["bt", "bt full", "thread apply all bt"])
def test_gdbs_text_gives_the_cause_that_the_core_does(name, backtrace, crashed):
    text = gdb_text(crashed(name), "set width 60", backtrace, "x/i $pc", "info sharedlibrary", "info registers")
    cause, confidence = verdict(read(text))
    if name == "garbage-handle":  # A protection fault has no address, so text cannot tell garbage from a dead handle.
        assert cause in ("invalid-handle", "stale-handle")
    else:
        assert cause == load("host")[name].cause
    assert confidence != "certain"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def with_pager(text):
    return text.replace("#2 ", "--Type <RET> for more, q to quit, c to continue without paging--c\n#2 ")


PASTES = {
    "prose": lambda text: (
        f"Hi, my job dies, and the #1 suspect is CUDA.\nHere's the trace:\n\n{text}\nAny ideas? Thanks!\n"
    ),
    "fence": lambda text: f"```console\n{text}```\n",
    "quote": each_line(lambda line: f"> > {line}"),
    "indent": each_line(lambda line: f"    {line}"),
    "lost-indentation": each_line(lambda line: re.sub(" +", " ", line).strip()),
    "blank-lines": each_line(lambda line: line + "\n"),
    "iso-time": each_line(lambda line: f"2026-03-01T12:00:01.1234567Z {line}"),
    "syslog": each_line(lambda line: f"Mar  1 12:00:01 node7 train[812]: {line}"),
    "torchrun": each_line(lambda line: f"[rank3]: {line}"),
    "srun": each_line(lambda line: f" 3: {line}"),
    "mpirun": each_line(lambda line: f"[1,3]<stderr>:{line}"),
    "ray": each_line(lambda line: f"\x1b[36m(Worker pid=77, ip=10.0.0.1)\x1b[0m {line}"),
    "colour": lambda text: re.sub(r"(0x\w+|/\S+)", "\x1b[34m\\1\x1b[m", text),
    "html": lambda text: text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "nbsp": lambda text: text.replace(" ", "\xa0"),
    "pager": with_pager,
    "twice": lambda text: text + "\nAgain:\n" + text,
    "cut-copy-first": lambda text: text[: text.index("#4")] + "\n" + text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "long-log": lambda text: "step 1 loss 0.25 lr 1e-4 on cuda:0\n" * 100_000 + text,
}


@pytest.mark.parametrize("paste", PASTES)
def test_each_way_of_pasting_gives_the_clean_result(paste, pool, twice):
    for text in (pool, twice):
        pasted = read(PASTES[paste](text))
        if paste in ("torchrun", "srun", "mpirun"):
            assert pasted["process"]["rank"] == pasted["job"]["rank"] == 3
            pasted["process"] = pasted["job"] = None
        assert pasted == read(text)


def test_the_crashing_thread_is_kept_after_hundreds_of_others(pool):
    idle = "".join(f"#{number}  0x00007f0000001234 in wait_{'x' * 200} ()\n" for number in range(20))
    others = "".join(f"Thread {key} (Thread 0x7f00 (LWP {key})):\n{idle}" for key in range(300, 1, -1))
    text = others + "Thread 1 (Thread 0x7f00 (LWP 1)):\n" + pool[pool.rindex("#0 ") :]
    assert read(text)["frames"] == read(pool)["frames"]


def test_a_cut_off_end(pool):
    assert verdict(read(pool[: pool.index("__do_global") + 6])) == ("teardown-order", "likely")


def test_interleaved_ranks_with_different_crashes(pool, twice):
    ranks = [[f"[rank{rank}]: {line}\n" for line in text.splitlines()] for rank, text in enumerate([pool, twice, pool])]
    diagnosis = read("".join(itertools.chain(*itertools.zip_longest(*ranks, fillvalue=""))))
    crashes = sorted([diagnosis, *diagnosis["further"]], key=verdict)
    assert [crash["frames"] for crash in crashes] == [read(twice)["frames"], read(pool)["frames"]]


def test_several_crashes_in_a_row_are_saved_and_reported(pool, twice, tmp_path):
    diagnosis = read(pool + twice, "--save", tmp_path / "saved")
    assert [verdict(crash)[0] for crash in [diagnosis, *diagnosis["further"]]] == ["teardown-order", "stale-handle"]
    assert report(tmp_path / "saved") == diagnosis
    assert "Crash 2 of 2" in cuda_why(tmp_path / "saved")


@pytest.mark.parametrize(
    "command",
    [
        "valgrind -q ./app",
        "lldb -b -o 'settings set target.disable-aslr false' -o run -k bt -k quit ./app",
        "./with-asan",
        "./with-glog",
        "./with-backtrace",
        "mpirun --allow-run-as-root -n 1 ./with-mpi",
    ],
)
def test_real_tools(command, tmp_path):
    (tmp_path / "hooks.cpp").write_text("""
        #if defined GLOG
        #include <glog/logging.h>
        int installed = (google::InstallFailureSignalHandler(), 0);
        #elif defined WITH_MPI
        #include <mpi.h>
        int installed = MPI_Init(nullptr, nullptr);
        #else
        #include <execinfo.h>
        #include <unistd.h>
        #include <csignal>
        void print(int) { void* at[64]; write(2, "Caught signal 11\\n", 17); backtrace_symbols_fd(at, backtrace(at, 64), 2); _exit(1); }
        auto installed = signal(SIGSEGV, print);
        #endif""")
    extra = {
        "asan": "-fsanitize=address",
        "glog": "-DGLOG hooks.cpp -lglog",
        "backtrace": "hooks.cpp",
        "mpi": "-DWITH_MPI hooks.cpp $(mpicxx --showme:compile) $(mpicxx --showme:link)",
    }
    program = command.split("/")[-1]
    workshop = Workshop(tmp_path).build(
        f"$COMPILE -rdynamic $CUDA $HOST/garbage_handle.cpp -o {program} $CUBLAS {extra.get(program[5:], '')}"
    )
    diagnosis = read(workshop.shell(f"ulimit -c 0; {command}").stdout)
    assert [name.split("(")[0] for name in functions(diagnosis)[:3]] == ["cublasDestroy_v2", "sample", "main"]
    assert (diagnosis["fault"]["signal"], diagnosis["further"]) == ("SIGSEGV", [])


def test_eu_stack_and_faulthandler(crashed, tmp_path):
    assert verdict(read(run("eu-stack", "--core", crashed("unlinked-pool")).stdout)) == ("teardown-order", "likely")
    (tmp_path / "train.py").write_text("import ctypes\nctypes.string_at(0)\n")
    frame = blamed(
        read(
            run(
                "sh", "-c", f"ulimit -c 0; {dependency('python_3_12')}/bin/python -X faulthandler {tmp_path}/train.py"
            ).stderr
        )
    )
    assert (frame["file"], frame["line"]) == (f"{tmp_path}/train.py", 2)


def symbol_plus(frame):
    return f"{frame['name']}+0x1c" if frame["name"] else f"+{frame['offset']}"


# A heading, and how to write frame number n.
LAYOUTS = {
    "ucx": (
        "[node7:812  :0:812] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x18)\n"
        "==== backtrace (tid:    812) ====\n 0  /lib/libucs.so.0(ucs_handle_error+0x2e4) [0x7f00000012e4]\n"
        " 1  /lib/libc.so.6(+0x42520) [0x7f0000042520]",
        lambda n, f: f"{n + 2:2}  /lib/{f['library']}({symbol_plus(f)}) [{f['pc']}]",
    ),
    "absl": (
        "*** SIGSEGV received at time=1700000000 on cpu 3 ***\n    @     0x7f0000042520  (unknown)  (unknown)",
        lambda n, f: f"    @     {f['pc']}         64  {f['name'] or '(unknown)'}",
    ),
    "pytorch": (
        "Segmentation fault",
        lambda n, f: (
            f"frame #{n}: {f['name'] or '<unknown function>'} + {'0x1c' if f['name'] else f['offset']} ({f['pc']} in /lib/{f['library']})"
        ),
    ),
    "compute-sanitizer": (
        "========= Error: process didn't terminate successfully",
        lambda n, f: (
            f"=========     Host Frame:{f['name']} [{f['offset']}]\n=========                in /lib/{f['library']}"
        ),
    ),
    "hs_err": (
        "#  SIGSEGV (0xb) at pc=0x00007f000001e23e, pid=812, tid=813\nNative frames: (J=compiled Java code, C=native code)",
        lambda n, f: f"C  [{f['library']}+{f['offset']}]  {symbol_plus(f) if f['name'] else ''}",
    ),
    "coredumpctl": (
        "        Signal: 11 (SEGV)\n  Stack trace of thread 812:",
        lambda n, f: f"  #{n}  {f['pc']} {f['name'] or 'n/a'} ({f['library']} + {f['offset']})",
    ),
    "julia": (
        "[812345] signal (11.1): Segmentation fault",
        lambda n, f: (
            f"{f['name']} at /lib/{f['library']} (unknown line)" if f["name"] else f"unknown function (ip: {f['pc']})"
        ),
    ),
    "unknown": ("FATAL: got SIGSEGV", lambda n, f: f"<{n}> {f['pc']} | {f['library']} | {f['name']}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts(layout):
    frames = report(FIXTURES / "unlinked-pool.json")["frames"]
    for frame in frames:
        frame["name"] = (frame["function"] or "").replace("Pool::~Pool()", "_ZN4PoolD1Ev")
    heading, line = LAYOUTS[layout]
    diagnosis = read("\n".join([heading, *itertools.starmap(line, enumerate(frames))]))
    assert verdict(diagnosis) == ("teardown-order", "likely")
    assert (functions(diagnosis)[2], blamed(diagnosis)["function"]) == ("cudaStreamDestroy", "Pool::~Pool()")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "[ 9.1] app[8]: segfault at 7ffc00000ff8 ip 0000555500001234 sp 00007ffc00001000 error 6 in app[555500001000+1000]",
            "stack-overflow",
        ),
        (
            "[ 9.1] app[8]: segfault at 18 ip 00007f000001e23e sp 00007ffc00001000 error 4 in libcudart.so.10.2.89[7f0000000000+7a000]",
            "library-bug",
        ),
        (
            "[ 9.1] traps: app[8] trap invalid opcode ip:7f0000001234 sp:7ffc00001000 error:0 in libx.so[7f0000001000+1000]",
            "unsupported-instruction",
        ),
        ("[ 9.1] NVRM: Xid (PCI:0000:3b:00): 31, pid=8, name=app, MMU Fault", "gpu-fault"),
        ("[ 9.1] Out of memory: Killed process 8 (python)", "out-of-memory"),
        (
            "SIGSEGV: segmentation violation\nPC=0x7f0000001234 m=0 sigcode=1\nmain._Cfunc_cudaStreamDestroy(0xc000010000)",
            "stale-handle",
        ),
        (
            "ImportError: /a/libcublas.so.12: undefined symbol: cublasLtGetEnvironmentMode, version libcublasLt.so.12",
            "library-mismatch",
        ),
        (
            "app: /a/libcublas.so.11: symbol free_gemm_select version libcublasLt.so.11 not defined in file libcublasLt.so.11 with link time reference",
            "library-mismatch",
        ),
        ("ImportError: /a/ext.so: undefined symbol: _ZN3c105ErrorC1ENS_14SourceLocationESs", "toolchain-mismatch"),
        ("./app: /lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by ./app)", "toolchain-mismatch"),
        ("./app: symbol lookup error: ./app: undefined symbol: cuGetProcAddress_v2", "driver-mismatch"),
        ("./app: symbol lookup error: ./app: undefined symbol: png_read_info", "not-cuda"),
        ("RuntimeError: Cannot re-initialize CUDA in forked subprocess.", "fork-after-init"),
        ("GPUassert: CUDA error 700 at main.cu:12", "gpu-fault"),
        ("GPUassert: CUDA error 7001 at main.cu:12", "other"),
        ("CUDA error: the provided PTX was compiled with an unsupported toolchain.", "driver-mismatch"),
        ("OMP: Error #15: Initializing libiomp5.so, but found libomp.so already initialized.", "duplicate-library"),
    ],
)
def test_single_lines(text, cause):
    assert verdict(read(text))[0] == cause


QT_CRASH = "Program received signal SIGSEGV, Segmentation fault.\n#0  0x00007f0000001234 in QWidget::show() () from /lib/libQt5.so\n"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            ILLEGAL + "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
            "gpu-fault",
        ),
        ("WARNING: CUDA out of memory, retrying with a smaller batch\n" + ILLEGAL, "gpu-fault"),
        ("RuntimeWarning: os.fork() is incompatible with multithreaded code\n" + ILLEGAL, "gpu-fault"),
        (
            "UserWarning: The NVIDIA driver on your system is too old\nRuntimeError: No CUDA GPUs are available",
            "driver-mismatch",
        ),
        ("UserWarning: The NVIDIA driver on your system is too old\n" + QT_CRASH, "not-cuda"),
        ("At first I thought it was CUDA out of memory, but no.\n" + QT_CRASH, "not-cuda"),
        (
            'File "a.py", line 3, in f\n  if "CUDA out of memory" in e.message:\nAttributeError: no\n' + QT_CRASH,
            "not-cuda",
        ),
        (
            "C++ Traceback (most recent call last):\n0   phi::Context::~Context()\n1   cudaStreamDestroy\n",
            "stale-handle",
        ),
        ("Backtrace:\n[0x7f0000001234] cudaStreamDestroy\n[0x555500001234] main\n", "stale-handle"),
        (
            "*** SIGSEGV received at time=1 ***\nPC: @ 0x7f0000001234  (unknown)  cudaStreamDestroy\n@ 0x7f0000042520  64  (unknown)\n@ 0x555500001234  64  main\n",
            "stale-handle",
        ),
    ],
)
def test_the_line_that_ended_the_program_decides(text, cause):
    assert verdict(read(text))[0] == cause


def test_a_far_away_export_is_not_the_function():
    frames = read(
        "Caught signal 11\n/lib/libcuda.so.1(cuEGLApiInit+0x1a0c)[0x7f0000001a0c]\n/lib/libnccl.so.2(ncclGroupEnd+0x5f321)[0x7f0000101321]\n"
        "/lib/libnccl.so.2(ncclGroupEnd+0x37)[0x7f0000100037]\n"
    )
    assert functions(frames) == [None, None, "ncclGroupEnd"]


def test_what_text_cannot_decide_has_a_next_step():
    answer = read("#0  0x00007f0000001234 in ?? () from /lib/libcuda.so.1\n")["verdict"]
    assert answer["confidence"] == "possible"
    assert "cuda-why" in answer["next_step"]


def test_frames_are_placed_only_in_the_right_release(pool, tmp_path):
    placed = read(pool, "--libs", dependency("cudart_10_2") / "lib")
    assert [(frame["offset"], frame["version"]) for frame in placed["frames"][:2]] == [
        ("0x1e23e", "10.2.89"),
        ("0x2370b", "10.2.89"),
    ]
    (tmp_path / "libcudart.so.10.2").symlink_to(dependency("cudart_10_1") / "lib/libcudart.so.10.1")
    unplaced = read(pool, "--libs", tmp_path)
    assert unplaced["frames"][0]["offset"] is None
    assert "no unique place" in unplaced["missing"][0]


@pytest.mark.parametrize(
    ("data", "sentence"),
    [
        (b"", "it is empty"),
        (bytes(range(256)) * 9, "binary"),
        (b"epoch 1: loss 0.5\nUserWarning: The NVIDIA driver on your system is too old\n", "no crash in it"),
        (b"x" * (5 << 20), "no crash in it"),
        (ILLEGAL.encode("utf-16-be"), "UTF-16 with a byte order mark"),
    ],
    ids=["empty", "binary", "no-crash", "one-long-line", "unmarked-utf-16"],
)
def test_text_that_is_no_crash(data, sentence, tmp_path):
    (tmp_path / "log").write_bytes(data)
    assert sentence in refusal(tmp_path / "log")


def test_control_characters_never_reach_the_terminal(pool):
    text = pool.replace("Pool::~Pool", "Pool::\x07\x9b~Pool\x1bP")
    assert not re.search("[\x07\x9b\x1b]", cuda_why("-", input=text))


@pytest.mark.parametrize("reader", ["text", "snapshot"])
def test_a_short_seeded_fuzzing_run(reader, pool, twice, tmp_path):
    frames = [{**frame, "name": frame["function"] or ""} for frame in report(FIXTURES / "unlinked-pool.json")["frames"]]
    texts = [
        pool,
        twice,
        *("\n".join([heading, *itertools.starmap(line, enumerate(frames))]) for heading, line in LAYOUTS.values()),
    ]
    snapshots = [path.read_text() for path in FIXTURES.rglob("*.json") if path.stat().st_size < 8000]
    for number, seed in enumerate(texts if reader == "text" else snapshots):
        (tmp_path / str(number)).write_text(seed)
    result = run(
        ROOT / f"build-sanitize/bin/fuzz-{reader}", "-seed=1", "-runs=300", "-max_len=8000", tmp_path, cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr[-3000:]


def test_the_frames_of_a_binding_are_folded_unless_the_fault_is_in_them():
    def shown(*names):
        frames = "".join(f"#{n}  0x00007f000000{n}234 in {name} () from /app/ext.so\n" for n, name in enumerate(names))
        return cuda_why("-", input="Program received signal SIGSEGV, Segmentation fault.\n" + frames)

    binding = ["pybind11::detail::call_impl", "pybind11::cpp_function::initialize"]
    assert "... 2 frames of the binding to Python" in shown("scale", *binding, "main")
    assert "pybind11::cpp_function::initialize" in shown(*binding, "main")
