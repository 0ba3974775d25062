"""A process under `cuda-why run` ends as it would have without."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hanging import family
from helpers import CUDA_WHY, Workshop, environment, recorded, report, run, wait_until

ROUNDS = int(os.environ.get("CUDA_WHY_ESCAPE_ROUNDS", "5"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    script = "for each in signals escapes forbid; do $COMPILE -g $PROGRAMS/$each.cpp -o $each; done"
    return Workshop(tmp_path_factory.mktemp("harm"), needs=[]).build(script).folder


@pytest.mark.parametrize("way", ["write", "exit", "_Exit", "quick_exit", "exec", "syscall"])
def test_no_thread_outlives_a_fault(built, way):
    for turn in range(ROUNDS):
        without_ptrace = [built / "forbid", "errno", "container"] if turn % 2 else []
        command = [CUDA_WHY, "run", "--", built / "escapes", way, 256 if turn % 4 < 2 else 0]
        result = run("prlimit", "--core=0", *without_ptrace, *command)
        assert (result.returncode, result.stdout) == (-signal.SIGSEGV, "")
        assert "Cause: not-cuda" in result.stderr
        assert "could not be stopped" not in result.stderr


def test_in_a_core_the_stopped_threads_are_where_they_were(built):
    def sleeper(command):
        frames = report(Workshop(built, needs=[]).crash(command))["other_threads"][0]["frames"]
        return [frame["function"] for frame in frames]

    assert sleeper(f"{CUDA_WHY} run -- ./signals beside-sleeper") == sleeper("./signals beside-sleeper")


def test_valgrind_and_gdb_see_one_fault(built):
    result = recorded("valgrind", "-q", built / "signals", "null")
    assert result.returncode == -signal.SIGSEGV
    assert "VALGRIND INTERNAL ERROR" not in result.stderr
    steps = ["-ex", "run", "-ex", "continue"]
    output = recorded("gdb", "-q", "-nx", "-batch", *steps, "--args", built / "signals", "null").stdout
    assert (output.count("received signal SIGSEGV"), output.count("terminated with signal SIGSEGV")) == (1, 1)


def test_a_sibling_that_raises_the_same_signal_is_reported_too(built):
    assert len(recorded(built / "signals", "two-siblings").reports) == 2


def test_many_locked_threads_cost_few_mappings_and_little_memory(built):
    plain, under = (each(built / "signals", "locked-threads").stdout.split() for each in (run, recorded))
    assert int(under[0]) - int(plain[0]) < 120
    assert int(under[1]) - int(plain[1]) < 4096


def test_a_bad_folder_is_told_at_the_start_and_snapshots_are_private(built, tmp_path):
    result = run(CUDA_WHY, "run", "--save-dir", "/dev/null/x", "--", "echo", "ran")
    assert (result.returncode, result.stdout, "no snapshot will be saved" in result.stderr) == (0, "ran\n", True)
    recorded(built / "signals", "null", options=["--save-dir", tmp_path])
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]


def test_a_closed_stderr_is_closed_for_its_reader(built, tmp_path):
    script = f"ulimit -c 0; exec 2>>{tmp_path}/log; read go; {built}/signals null; true"
    with subprocess.Popen([CUDA_WHY, "run", "sh", "-c", script], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        assert job.stderr.read() == b""
        job.stdin.write(b"\n")
    assert "Cause: not-cuda" in (tmp_path / "log").read_text()


def test_a_worker_that_dies_is_told_of(built):
    """So many threads keep it busy for long enough to be found."""
    command = ["prlimit", "--core=0", CUDA_WHY, "run", "--", built / "escapes", "write", "4000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None:
            for path in Path("/proc").glob("[0-9]*/stat"):
                if is_worker(path, job.pid):
                    os.kill(int(path.parent.name), signal.SIGKILL)
            time.sleep(0.001)
        assert "could not be reported: its reporter died of SIGKILL" in job.stderr.read()
    assert job.returncode == -signal.SIGSEGV


def is_worker(stat, command):
    """A child of this test's reporter, which leads a session of its own."""
    try:
        pid, _, _, parent, _, session, *_ = stat.read_text().split()
        words = stat.with_name("cmdline").read_bytes().split(b"\0")
    except OSError:
        return False
    return words[0] == bytes(CUDA_WHY) and words[-2] == b"4000" and parent == session and int(pid) != command


def test_the_folder_for_dumps_goes_even_if_the_reporter_is_killed(tmp_path):
    command = [
        CUDA_WHY,
        "run",
        "--kernel-faults",
        "--hang-after",
        "600",
        "--",
        "sh",
        "-c",
        "echo $CUDA_WHY_WATCHER; read go",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(TMPDIR=tmp_path), **pipes) as job:
        reporter = int(job.stdout.readline())
        wait_until(lambda: any(map(is_guard, family(reporter)[1:])))
        os.kill(reporter, signal.SIGKILL)
        assert len(list(tmp_path.iterdir())) == 1
    wait_until(lambda: not any(tmp_path.iterdir()))


def is_guard(child):
    """The reporter's other children only try a system call, and keep its stderr."""
    try:
        return Path(f"/proc/{child}/fd/2").readlink() == Path(os.devnull)
    except OSError:
        return False


def test_a_crash_does_not_wait_for_a_stderr_that_nobody_reads(built):
    reading, writing = os.pipe()
    os.write(writing, b"x" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
    command = ["prlimit", "--core=0", CUDA_WHY, "run", "--", built / "signals", "null"]
    with subprocess.Popen(command, stderr=writing) as job, open(reading, "rb") as log:
        os.close(writing)
        assert job.wait(timeout=30) == -signal.SIGSEGV
        assert b"Cause: not-cuda" in log.read()


def test_a_report_needs_no_room_for_files(built):
    assert len(recorded(built / "signals", "null", prefix=["prlimit", "--fsize=0"]).reports) == 1


def test_a_report_is_not_written_into_data_that_took_the_place_of_stderr(tmp_path):
    (tmp_path / "data").write_text("precious")
    code = "import ctypes, os; os.close(2); ctypes.CDLL(None).open(b'data', 2); os.read(0, 1); ctypes.string_at(0)"
    command = ["prlimit", "--core=0", CUDA_WHY, "run", sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, cwd=tmp_path) as job:
        assert job.stderr.read() == b""
    assert (job.returncode, (tmp_path / "data").read_text()) == (-signal.SIGSEGV, "precious")


@pytest.mark.parametrize("descriptors", [5, 6, 7, 9])
def test_with_too_few_descriptors_the_command_runs_and_the_reporter_ends(descriptors):
    result = run("prlimit", f"--nofile={descriptors}", CUDA_WHY, "run", "--", "echo", "ran", timeout=30)
    assert (result.returncode, result.stdout) == (0, "ran\n")


def test_many_ranks_leave_descriptors_for_a_report(built):
    script = f"for n in $(seq 70); do RANK=$n cat <&3 & done 3<&0; RANK=0 {built}/signals null; echo; wait"
    command = ["prlimit", "--core=0", "--nofile=64", CUDA_WHY, "run", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.readline()
        assert b"Cause: not-cuda" in job.communicate()[1]


def test_under_strict_a_command_with_a_group_of_its_own_gets_the_terminals_signals():
    command = [CUDA_WHY, "run", "--strict", "--", "timeout", "60", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as job:
        job.stdout.readline()
        os.killpg(job.pid, signal.SIGHUP)
        assert job.wait(timeout=30) in (-signal.SIGHUP, 128 + signal.SIGHUP)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_under_strict_the_job_stops_and_goes_on_as_one(send):
    def state(pid):
        return Path(f"/proc/{pid}/stat").read_text().split()[2]

    command = [CUDA_WHY, "run", "--strict", "--", "sh", "-c", "echo $$; read go; exit 5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as job:
        child = int(job.stdout.readline())
        send(job.pid, signal.SIGTSTP)
        wait_until(lambda: (state(job.pid), state(child)) == ("T", "T"))
        send(job.pid, signal.SIGCONT)
    assert job.returncode == 5
