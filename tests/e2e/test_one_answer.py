"""One job gives one answer, whether it is asked of its log, of `run`, or of `batch` on what `run` saved."""

import re
import socket
import sys

import pytest
from helpers import CUDA_WHY, PROGRAMS, Workshop, blamed, recorded, report, run
from runner import dependency


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(mistake):
    where = ["--nproc-per-node", "3", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    return [
        dependency("pytorch") / "bin/python",
        "-m",
        "torch.distributed.run",
        *where,
        PROGRAMS / "gloo_ranks.py",
        mistake,
    ]


@pytest.mark.parametrize(("mistake", "cause"), [("raises", "not-cuda"), ("faults", None), ("stalls", "hang")])
def test_a_gloo_job(mistake, cause, tmp_path):
    result = recorded(*torchrun(mistake), options=["--save-dir", tmp_path])
    from_run = result.reports[-1]
    # A slow launcher prints its summary after our report.
    without_reports = re.sub(r'(?ms)\{\n  "schema".*?^\}\n', "", result.stderr)
    from_log = report("-", input=result.stdout + without_reports)
    (from_batch,) = report("batch", tmp_path)["endings"]
    assert from_run["job"]["rank"] == from_log["job"]["rank"] == 1
    assert from_batch["rank"] == 1
    assert from_run["verdict"]["cause"] == from_batch["cause"]
    if mistake == "stalls":
        assert blamed(from_run)["function"] == "go_wrong"
    # Only the process shows where a segmentation fault was.
    if cause is not None:
        assert from_log["verdict"]["cause"] == from_run["verdict"]["cause"] == cause


def test_a_late_rank_is_named_where_it_was_at_the_timeout_and_not_at_the_abort(tmp_path):
    pytorch = dependency("pytorch")
    Workshop(tmp_path, needs=[]).build(
        f"$SHARED -O0 -isystem {pytorch}/include $PROGRAMS/watchdog.cpp -o watchdog.so {pytorch}/lib/libc10.so"
    )
    answer = recorded(*torchrun("late"), cwd=tmp_path).reports[-1]
    assert (answer["verdict"]["rule"], answer["job"]["rank"]) == ("hang/absent-rank", 1)
    assert blamed(answer)["function"] == "go_wrong"


# Rank 0 fails, and the launcher kills the others once it has gone.
LAUNCHER = """import os, subprocess, sys
rank = '''import ctypes, sys
print("up", flush=True)
sys.stdin.read()
raise RuntimeError("Connection closed by peer [10.0.0.2]:4242")'''
job = dict(os.environ, WORLD_SIZE="3", MASTER_ADDR="h", MASTER_PORT="1")
pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
command = [*sys.argv[1:], sys.executable, "-c", rank]
ranks = [subprocess.Popen(command, env=dict(job, RANK=str(n)), **pipes) for n in range(3)]
for each in ranks:
    each.stdout.readline()
ranks[0].communicate()
for each in ranks[1:]:
    each.kill()
    each.stdout.read()
sys.exit(1)
"""


def test_ranks_that_the_launcher_kills_later_are_not_first(tmp_path):
    (from_run,) = recorded(sys.executable, "-c", LAUNCHER).reports
    run(sys.executable, "-c", LAUNCHER, CUDA_WHY, "run", "--save-dir", tmp_path, "--")
    (from_batch,) = report("batch", tmp_path)["endings"]
    assert (from_run["job"]["rank"], from_run["verdict"]["cause"]) == (0, "other")
    assert (from_batch["rank"], from_batch["cause"]) == (0, "other")


# As PyTorch's watchdog does, a thread throws when the collective has waited too long. Rank 1 never gets to it.
WATCHED_RANK = """
#include <unistd.h>
#include <cstdlib>
#include <stdexcept>
#include <thread>
[[gnu::noinline]] void load_shard() { sleep(60); }
void watch() {
  sleep(1);
  throw std::runtime_error("[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4, "
                           "OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=1000) "
                           "ran for 1001 milliseconds before timing out.");
}
int main() {
  if (atoi(getenv("RANK")) == 1) load_shard();
  std::thread(watch).join();
}
"""
KILLS_THE_REST = """import os, subprocess
ranks = [subprocess.Popen("./rank", env=dict(os.environ, WORLD_SIZE="3", RANK=str(n))) for n in range(3)]
os.wait()
for each in ranks:
    each.kill()
raise SystemExit(1)
"""


def test_a_watchdogs_timeout_names_the_rank_that_did_not_come_and_its_line(tmp_path):
    (tmp_path / "rank.cpp").write_text(WATCHED_RANK)
    Workshop(tmp_path, needs=[]).build("$COMPILE -g -O0 rank.cpp -o rank")
    diagnosis = recorded(sys.executable, "-c", KILLS_THE_REST, cwd=tmp_path).reports[-1]
    assert (diagnosis["verdict"]["rule"], diagnosis["process"]["rank"]) == ("hang/absent-rank", 1)
    assert blamed(diagnosis)["function"] == "load_shard()"
