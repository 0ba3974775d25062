"""Exceptions, exit statuses, Python's shutdown and whole jobs under `cuda-why run`."""

import signal
import sys

import pybind11
import pytest
from helpers import CUDA_WHY, PROGRAMS, Workshop, blamed, gdb, json_in, recorded, report, run
from runner import dependency, variables

each_python = pytest.mark.parametrize("minor", range(9, 16))


def python(minor=12):
    return dependency(f"python_3_{minor}") / "bin/python"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    script = "$STAND_INS/cuda.sh; $COMPILE -Wl,-rpath,$PWD $CUDA -g $PROGRAMS/lives.cpp -o lives ./libcudart.so.13"
    return Workshop(tmp_path_factory.mktemp("endings")).build(script).folder


def script(folder, text):
    (folder / "train.py").write_text(text)
    return folder / "train.py"


def test_an_exit_status_gets_the_first_call_that_failed_and_what_held_the_memory(built, tmp_path):
    result = recorded(built / "lives", "gives-up", options=["--save-dir", tmp_path])
    (diagnosis,) = result.reports
    assert (result.returncode, diagnosis["ending"], diagnosis["exit_status"]) == (3, "exit", 3)
    assert (diagnosis["verdict"]["cause"], blamed(diagnosis)["function"]) == ("out-of-memory", "allocate_too_much")
    assert "512.00 MiB in 1 allocation made in" in " ".join(diagnosis["verdict"]["evidence"])
    assert report(*tmp_path.iterdir())["verdict"] == diagnosis["verdict"]


def test_a_refused_call_gets_the_free_before_it(built):
    (diagnosis,) = recorded(built / "lives", "free-twice-and-give-up").reports
    assert (diagnosis["verdict"]["rule"], diagnosis["near_misses"]) == ("stale-handle/refused", [])


def test_where_nothing_would_be_added_nothing_is_said(built, tmp_path):
    assert recorded(built / "lives", "recovers-then-gives-up").stderr == ""
    for code in ("import ctypes; {}['shard']", "import ctypes; exit(4)", "import ctypes; raise KeyboardInterrupt"):
        plain, under = run(python(), "-c", code), recorded(python(), "-c", code, options=["--save-dir", tmp_path])
        assert (under.returncode, under.stderr, list(tmp_path.iterdir())) == (plain.returncode, plain.stderr, [])


ALLOCATES = """import ctypes, sys
runtime = ctypes.CDLL(sys.argv[1] + "/libcudart.so.13")
def allocate(size):
    if runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(size)):
        raise RuntimeError("CUDA error: out of memory")
allocate(1 << 30)
try:
    allocate(1 << 60)
except RuntimeError as error:
    raise ValueError("no batch") from error
"""


@each_python
@pytest.mark.parametrize("flags", [[], ["-X", "dev"]], ids=["plain", "dev"])
def test_an_uncaught_exception_is_reported_after_its_own_traceback(built, tmp_path, minor, flags):
    command = [python(minor), *flags, script(tmp_path, ALLOCATES), built]
    plain, under = run(*command), recorded(*command)
    (diagnosis,) = under.reports
    assert under.returncode == plain.returncode == 1
    assert under.stderr.startswith(plain.stderr)
    assert [message["type"] for message in diagnosis["messages"]] == ["RuntimeError", "ValueError"]
    assert (diagnosis["ending"], diagnosis["verdict"]["cause"]) == ("exception", "out-of-memory")
    assert "1.00 GiB in 1 allocation made in train.py:4 (allocate)." in diagnosis["verdict"]["evidence"]


LEAKS_DESCRIPTORS = """import atexit, ctypes, os
last = []
atexit.register(lambda: os.write(last[-1], b"still open"))
while True:
    last.append(os.dup(1))
"""


def test_an_exception_is_seen_with_no_descriptor_free_and_none_is_closed(tmp_path):
    command = [python(), script(tmp_path, LEAKS_DESCRIPTORS)]
    options = ["--save-dir", tmp_path / "saved"]
    result = recorded("prlimit", "--nofile=64", "env", "RANK=0", *command, options=options)
    assert (result.returncode, result.stdout) == (1, "still open")
    (saved,) = (tmp_path / "saved").iterdir()
    assert report(saved)["verdict"]["rule"] == "setup/open-files"


def test_an_exit_with_no_descriptor_free_keeps_its_status_under_thread_sanitizer(tmp_path):
    (tmp_path / "app.c").write_text("#include <unistd.h>\nint main(void) { while (dup(1) >= 0) {} return 3; }")
    Workshop(tmp_path, needs=[]).build("clang -fsanitize=thread app.c -o app")
    assert recorded("prlimit", "--nofile=64", "setarch", "-R", tmp_path / "app").returncode == 3


HIDES_ITS_TEXT = """import ctypes, sys
class Full(Exception):
    def __str__(self):
        return "CUDA error: out of memory"
"""
HOOKS = {
    "default": "",
    "calls the default": "sys.excepthook = lambda *failure: sys.__excepthook__(*failure)",
    "its own": "sys.excepthook = lambda *_: None; Full = RuntimeError",
}


@pytest.mark.parametrize("release", ["python_3_9", "python_3_12", "python_3_15", "python_free_threaded"])
@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("start", [["train.py"], ["-m", "train"]], ids=["script", "module"])
def test_an_exception_is_seen_whatever_prints_it(tmp_path, release, hook, start):
    argument = "'CUDA error: out of memory'" if hook == "its own" else ""
    script(tmp_path, f"{HIDES_ITS_TEXT}{HOOKS[hook]}\ndef step():\n    raise Full({argument})\nstep()")
    command = [dependency(release) / "bin/python", *start]
    recorded(*command, options=["--save-dir", "saved"], prefix=["env", "RANK=0"], cwd=tmp_path)
    diagnosis = report(*(tmp_path / "saved").iterdir())
    assert [message["text"] for message in diagnosis["messages"]] == ["CUDA error: out of memory"]
    assert (diagnosis["frames"][0]["function"], diagnosis["frames"][0]["line"]) == ("step", 7)


def test_an_exception_at_a_prompt_ends_nothing(built):
    lines = "import ctypes\nctypes\nraise RuntimeError('undefined symbol: _ZN3c105ErrorC1ESs')\n"
    assert recorded(python(), "-i", input=lines).reports == []


def test_the_users_line_is_kept_under_a_deep_framework(built, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/deep.py").write_text(
        "def call(n, f, *a):\n    return call(n - 1, f, *a) if n else f(*a)\n"
    )
    text = f"""import ctypes, deep
runtime, memory = ctypes.CDLL("{built}/libcudart.so.13"), ctypes.c_void_p()
deep.call(30, runtime.cudaMalloc, ctypes.byref(memory), 8)
ctypes.string_at(memory)"""
    (diagnosis,) = recorded("env", f"PYTHONPATH={tmp_path}/site-packages", python(), script(tmp_path, text)).reports
    assert "by cudaMalloc in deep.py:2 (call) under train.py:3" in diagnosis["verdict"]["evidence"][0]


def test_a_handle_that_ctypes_cut_short(tmp_path):
    text = f"""import ctypes
library, made = ctypes.CDLL("{variables(["cuda"])["CUDA_LIB"]}/libcurand.so.10"), ctypes.c_void_p()
library.curandCreateGeneratorHost(ctypes.byref(made), 100)
library.curandSetGeneratorOffset(made.value, 1)"""
    (diagnosis,) = recorded(python(), script(tmp_path, text)).reports
    assert diagnosis["verdict"]["rule"] == "invalid-handle/cut-by-ctypes"


def test_a_creation_that_was_not_seen_gives_no_verdict(tmp_path):
    (tmp_path / "library.cpp").write_text("""static long slot;
        extern "C" int ncclCommInitRank(long** made) { return *made = &slot, 0; }
        extern "C" int ncclCommGrow(long** made) { return *made = &slot, 0; }
        extern "C" int ncclCommSplit(void*, int, int, long** made) { return *made = nullptr, 7; }
        extern "C" int ncclCommDestroy(long*) { return 0; }""")
    Workshop(tmp_path, needs=[]).build("$SHARED library.cpp -o libnccl.so.2")

    def status(between):
        text = f"""import ctypes
nccl, made, later = ctypes.CDLL("{tmp_path}/libnccl.so.2"), ctypes.c_void_p(), ctypes.c_void_p()
nccl.ncclCommInitRank(ctypes.byref(made)), nccl.ncclCommDestroy(made), {between}, nccl.ncclCommDestroy(made)"""
        return recorded(python(), "-c", text, options=["--strict"]).returncode

    ways = ["None", "nccl.ncclCommGrow(ctypes.byref(made))", "nccl.ncclCommSplit(0, 0, 0, ctypes.byref(later))"]
    assert [status(way) for way in ways] == [3, 0, 0]


# Jobs

LAUNCHER = """import os, subprocess, sys, time
ranks = [subprocess.Popen([sys.executable, *sys.argv[1:]], env={**os.environ, "RANK": str(n)}) for n in range(4)]
while all(rank.poll() in (None, 0) for rank in ranks) and any(rank.poll() is None for rank in ranks):
    time.sleep(0.2)
time.sleep(1)
for rank in ranks:
    rank.terminate(), rank.wait()
if any(rank.returncode for rank in ranks):
    raise RuntimeError("ChildFailedError")
"""
RANK = """import ctypes, os, sys, time
rank, here = int(os.environ["RANK"]), os.path.dirname(__file__)
if sys.argv[1] == "pass":
    sys.exit()
if rank == 2:
    time.sleep(0.5), open(here + "/failing", "w").close(), exec(sys.argv[1])
while rank == 3 or not os.path.exists(here + "/failing"):
    time.sleep(0.01)
time.sleep(0.1)
raise RuntimeError("Connection closed by peer [127.0.0.1]:5310")
"""


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("{}['shard']", "KeyError: 'shard'"),
        ("ctypes.string_at(0)", "used a null pointer"),
        ("sys.exit(5)", "status 5"),
        ("os.kill(os.getpid(), 9)", "from outside"),
    ],
)
def test_a_job_ends_with_the_rank_that_went_wrong_first(tmp_path, mistake, words):
    command = ["--save-dir", tmp_path / "saved", "--", python(), "-c", LAUNCHER, script(tmp_path, RANK), mistake]
    result = run("prlimit", "--core=0", CUDA_WHY, "run", *command)
    before, _, told = result.stderr.partition("==== cuda-why")
    assert (result.returncode, before.count("only followed"), "==== cuda-why" in told) == (1, 2, False)
    assert all(each in told for each in ("Rank 2 ", "3 ranks only followed: ranks 0-1,3", words))
    (job,) = report("batch", tmp_path / "saved")["jobs"]
    assert [each["rank"] for each in job["ranks"] if each["role"] == "first"] == [2]
    assert report("-", input=result.stderr)["process"]["rank"] == 2


def test_a_healthy_job_is_left_in_peace(tmp_path):
    result = recorded(
        python(), "-c", LAUNCHER, script(tmp_path, RANK), "pass", options=["--save-dir", tmp_path / "out"]
    )
    assert (result.returncode, result.stderr, list((tmp_path / "out").iterdir())) == (0, "", [])


def test_a_rank_with_a_run_of_its_own_is_saved_but_not_told(tmp_path):
    result = recorded(
        python(), "-c", "import ctypes; {}[1]", options=["--save-dir", tmp_path], prefix=["env", "RANK=5"]
    )
    assert (result.reports, report(*tmp_path.iterdir())["process"]["rank"]) == ([], 5)


# Python's shutdown

DAEMON = """import threading, time, extension
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
def prefetch():
    while True:
        extension.work()
time.slow = Slow()
threading.Thread(target=prefetch, daemon=True).start()
time.sleep(0.05)
"""


@pytest.fixture(scope="module", params=[10, 12])
def extension(request, tmp_path_factory):
    headers = f"-I{pybind11.get_include()} -I{python(request.param).parents[1]}/include/python3.{request.param}"
    workshop = Workshop(tmp_path_factory.mktemp("shutdown"), needs=[])
    workshop.build(f"$SHARED -O1 -g -DNDEBUG {headers} {PROGRAMS}/python_extension.cpp -o extension.so")
    return workshop, python(request.param)


def seen_three_ways(extension, text):
    workshop, interpreter = extension
    path = script(workshop.folder, text)
    live = json_in(gdb(["run", "cuda-why --json"], "--args", interpreter, path))
    return [live, report(workshop.crash(f"{interpreter} {path}")), *recorded(interpreter, path).reports]


def test_a_daemon_thread_is_named_with_its_line(extension):
    for diagnosis in seen_three_ways(extension, DAEMON):
        assert diagnosis["verdict"]["rule"] == "teardown-order/daemon-thread"
        assert all(each in diagnosis["verdict"]["summary"] for each in ("runs prefetch", "train.py:7"))


def test_a_static_object_is_named_with_its_line(extension):
    for diagnosis in seen_three_ways(extension, "import extension\nextension.remember({'a': object()})"):
        assert diagnosis["verdict"]["rule"] == "teardown-order/outlived-python"
        assert "cached_callback in extension.so (python_extension.cpp:7)" in diagnosis["verdict"]["summary"]


def test_a_thread_that_faults_while_python_runs_is_not_a_matter_of_shutdown():
    code = "import ctypes, threading; threading.Thread(target=ctypes.string_at, args=(0,)).start()"
    result = recorded(sys.executable, "-c", code)
    assert (result.returncode, result.reports[0]["verdict"]["cause"]) == (-signal.SIGSEGV, "not-cuda")
