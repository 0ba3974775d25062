"""`cuda-why try` finds a line that works, proves it, and claims nothing more."""

import json
import os
import signal
import subprocess
import sys

import pytest
import simulated_gpu
from helpers import CUDA_WHY, FIXTURES, TIMEOUT, Workshop, environment, refusal, report, run, wait_until

from schemas import validated

# A failure for which the advice is NCCL_IB_DISABLE=1. Each run adds a line to the file `runs`.
RDMA_ERROR = "node1:7:9 [0] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr failed with error Bad address"
PRELUDE = f"""echo >> runs; n=$(wc -l < runs); fail() {{ echo "{RDMA_ERROR}"; exit 1; }}
changed() {{ [ "$NCCL_IB_DISABLE" = 1 ]; }}
"""


def tried(*command, options=(), prefix=(), **more):
    result = run(*prefix, CUDA_WHY, "try", "--json", *options, "--", *command, **more)
    answer = validated(json.loads(result.stdout))
    has_passed = not answer["failed"] and answer["unchanged"]["runs"] > 0
    assert result.returncode == (0 if has_passed or answer["cure"] else 3)
    assert result.stderr.count("\nTrial ") == len(answer["trials"])
    return answer


def tried_script(text, folder, **more):
    return tried("sh", "-c", PRELUDE + text, cwd=folder, **more)


def outcomes(answer):
    return [trial["outcome"] for trial in answer["trials"]]


def works(answer, **options):
    return run("prlimit", "--core=0", "sh", "-c", answer["cure"]["command"], **options).returncode == 0


@pytest.mark.parametrize("command", [["./app"], ["sh", "-c", "./app; exit"], ["sh", "-c", "./app; true"]])
def test_the_teardown_crash_is_cured_with_the_real_runtime(command, crashed):
    folder = crashed("unlinked-pool").parent
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    answer = tried(*command, prefix=["prlimit", "--core=unlimited"], cwd=folder)
    assert answer["report"]["verdict"]["cause"] == "teardown-order"
    assert answer["cure"]["command"].startswith(f"LD_PRELOAD={folder}/libpool.so")
    assert answer["cure"]["effect"] == "works-around"
    assert "Link it with -lcudart" in answer["cure"]["lasting_fixes"][0]
    assert works(answer, cwd=folder)
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before


def test_the_text_says_first_that_it_reruns_and_ends_with_the_line(crashed):
    folder = crashed("unlinked-pool").parent
    result = run(CUDA_WHY, "try", "./app", cwd=folder)
    assert "several times" in result.stderr.splitlines()[0]
    assert "Cause: teardown-order (certain)" in result.stdout
    assert "It passed 5 of 5 runs; unchanged, the command failed 4 of 4." in result.stdout
    assert result.stdout.endswith(f"This line works round the bug:\n  LD_PRELOAD={folder}/libpool.so ./app\n")


@pytest.mark.parametrize("is_in_command", [False, True])
def test_a_wrong_library_path_is_cured_and_its_other_entries_stay(is_in_command, crashed):
    folder = crashed("mixed-cublas").parent
    path = f"/opt/my tools:{folder}/cuda-11.0/lib64/:/usr/lib"
    env = environment() if is_in_command else environment(LD_LIBRARY_PATH=path)
    answer = tried(*(["env", f"LD_LIBRARY_PATH={path}"] if is_in_command else []), "./app", cwd=folder, env=env)
    assert (answer["cure"]["command"], answer["cure"]["effect"]) == (
        "LD_LIBRARY_PATH='/opt/my tools:/usr/lib' ./app",
        "cures",
    )
    assert works(answer, cwd=folder, env=env)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return (
        Workshop(tmp_path_factory.mktemp("try"), needs=[])
        .build("""
        mkdir good old older unrelated
        echo 'int scale() { return 0; }' | gcc -shared -xc - -o good/libscale.so
        echo 'int other;' | gcc -shared -xc - -o old/libscale.so
        cp old/libscale.so older; cp old/libscale.so unrelated/libother.so
        echo 'int scale(); int main() { return scale(); }' | gcc -xc - -o app -Lgood -lscale -Wl,-rpath,$PWD/good
        echo 'int down(int n) { volatile char a[1024] = {}; return n ? down(n - 1) + a[1] : 0; }
              int atoi(); int main(int, char** v) { return down(atoi(v[1])); }' | gcc -std=c2x -xc - -o deep""")
        .folder
    )


@pytest.mark.parametrize(("path", "left"), [("unrelated:old", "LD_LIBRARY_PATH=unrelated"), ("old:older", "env -u")])
def test_the_loaders_own_refusal_is_cured(path, left, programs):
    env = environment(LD_LIBRARY_PATH=path)
    answer = tried("./app", cwd=programs, env=env)
    assert answer["cure"]["command"].startswith(left)
    assert works(answer, cwd=programs, env=env)


def test_a_path_that_a_script_sets_is_not_claimed(crashed):
    folder = crashed("mixed-cublas").parent
    answer = tried("sh", "-c", "LD_LIBRARY_PATH=$PWD/cuda-11.0/lib64 LD_PRELOAD=$LD_PRELOAD ./app", cwd=folder)
    assert "a script may add it" in answer["not_tried"][0]
    assert answer["cure"]["effect"] == "works-around"


def test_nothing_is_claimed_or_rerun_for_a_null_pointer(crashed):
    answer = tried("./app", cwd=crashed("null-pointer").parent, env=environment(LD_LIBRARY_PATH="/usr/lib"))
    assert (answer["cure"], answer["unproven"], outcomes(answer)) == (None, None, ["failed"])
    assert answer["report"]["verdict"]["cause"] == "not-cuda"


def test_a_limit_is_raised_only_where_that_is_allowed_and_helps(programs):
    soft, hard = ["prlimit", "--stack=1048576:unlimited"], ["prlimit", "--stack=1048576"]
    cure = tried("./deep", "4000", prefix=soft, cwd=programs)["cure"]
    assert (cure["command"], cure["effect"]) == ("(ulimit -s 16384 && ./deep 4000)", "may-hide")
    endless = tried("./deep", "-1", prefix=soft, cwd=programs)
    assert (endless["cure"], endless["ruled_out"]) == (None, ["With ulimit -s 16384 it failed in the same way."])
    assert "hard limit" in tried("./deep", "4000", prefix=hard, cwd=programs)["not_tried"][0]


def test_a_known_bugs_workaround_is_applied(tmp_path):
    (tmp_path / "bugs.rows").write_text(
        "id: tiles\nsummary: The tiler is wrong.\ncause: library-bug\nmessage: tile table exhausted\n"
        "fix: Install tiler 2.\nworkaround: TILES=0\n"
    )
    text = "import os\nif os.environ.get('TILES') != '0': raise RuntimeError('tile table exhausted')"
    answer = tried(sys.executable, "-c", text, env=environment(CUDA_WHY_KNOWN_BUGS=tmp_path / "bugs.rows"))
    assert answer["cure"]["command"].startswith("TILES=0 ")
    assert answer["cure"]["lasting_fixes"] == ["Install tiler 2."]


def test_a_failure_that_comes_and_goes_takes_more_runs_to_cure(tmp_path):
    answer = tried_script("changed || [ $((n % 2)) = 0 ] || fail", tmp_path)
    assert answer["cure"]["chance_of_luck"] <= 0.01
    assert answer["cure"]["passes"] >= 10
    assert 1 < answer["unchanged"]["failures"] < answer["unchanged"]["runs"]
    assert len((tmp_path / "runs").read_text()) == len(answer["trials"])


@pytest.mark.parametrize("period", [2, 3, 4, 5, 7])
def test_a_change_that_does_nothing_is_not_taken_for_a_cure(period, tmp_path):
    answer = tried_script(f"[ $((n % {period})) != 1 ] || fail", tmp_path)
    assert (answer["cure"], answer["unproven"]) == (None, None)
    assert "passed" in outcomes(answer) or period == 2
    assert "failed in the same way" in answer["ruled_out"][0]


def test_a_failure_that_never_comes_back_is_not_cured(tmp_path):
    answer = tried_script("[ $n != 1 ] || fail", tmp_path)
    assert answer["cure"] is None
    assert answer["unproven"]["passes"] == 10
    assert "never came back" in answer["notes"][0]


def test_a_job_that_fails_differently_is_not_cured(tmp_path):
    answer = tried_script("changed || fail; kill -SEGV $$", tmp_path)
    assert (answer["cure"], outcomes(answer)) == (None, ["failed", "failed-differently"])


def test_a_line_that_works_only_under_the_recorder_is_no_cure(tmp_path):
    answer = tried_script('changed && [ -n "$CUDA_WHY_REPORTER" ] || fail', tmp_path)
    assert (answer["cure"], outcomes(answer)) == (None, ["failed", "passed", "failed"])


def test_a_command_that_passes_is_run_once_unless_more_is_asked(tmp_path):
    assert outcomes(tried_script("[ $n -lt 3 ] || changed || fail", tmp_path)) == ["passed"]
    answer = tried_script("[ $n -lt 3 ] || changed || fail", tmp_path, options=["--repeat", "5"])
    assert outcomes(answer)[:2] == ["passed", "failed"]
    assert answer["cure"]


def test_the_limit_on_trials(tmp_path):
    short = tried_script("changed || fail", tmp_path, options=["--trials", "3"])
    assert (short["cure"], short["stopped_by"], short["unproven"]["passes"]) == (None, "trials", 2)
    assert tried_script("changed || fail", tmp_path, options=["--trials", "6"])["cure"]["passes"] == 3


def test_a_run_that_outlasts_the_time_is_no_cure(tmp_path):
    answer = tried_script("changed || fail; exec sleep 600", tmp_path, options=["--time", "8"])
    assert (answer["cure"], answer["stopped_by"], outcomes(answer)) == (None, "time", ["failed", "stopped"])
    assert "still running" in answer["notes"][0]


def test_a_hang_is_a_failure_under_hang_after():
    text = "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()"
    answer = tried(sys.executable, "-c", text, options=["--hang-after", "1"])
    assert (outcomes(answer), answer["report"]["verdict"]["cause"]) == (["failed"], "hang")


def test_each_run_gets_the_same_input_and_odd_words_survive_the_line(tmp_path):
    (tmp_path / "input").write_text("rows\n")
    word = 'it\'s $HOME; `id` "x"'
    with (tmp_path / "input").open() as stdin:
        script = PRELUDE + 'changed || fail; echo "$(cat) $0"'
        answer = tried("sh", "-c", script, word, options=["--save-dir", "kept"], stdin=stdin, cwd=tmp_path)
    passed = [number for number, outcome in enumerate(outcomes(answer), 1) if outcome == "passed"]
    assert {(tmp_path / f"kept/trial-{number}.log").read_text() for number in passed} == {f"rows {word}\n"}
    assert report(tmp_path / "kept/trial-1.json")["group"] == answer["report"]["group"]


def test_a_failure_with_no_diagnosis_shows_its_last_lines():
    result = run(CUDA_WHY, "try", "--", "sh", "-c", r"printf 'step 1\n\033[2Jgiving in\n'; exit 9")
    assert "exit status 9" in result.stdout
    assert "giving in" in result.stdout
    assert "\x1b" not in result.stdout


def is_alive(pid):
    return os.path.exists(f"/proc/{pid}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_running_or_on_disk(number, tmp_path):
    stubborn = "trap '' TERM INT HUP; " if number == signal.SIGINT else ""
    daemon = f'(setsid sh -c "{stubborn}echo \\$\\$ > daemon; exec sleep 600" &)'
    (tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        [CUDA_WHY, "try", "--json", "--", "sh", "-c", f"echo $$ > job; {daemon}; exec sleep 600"],
        cwd=tmp_path,
        env=environment(TMPDIR=tmp_path / "tmp"),
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: (tmp_path / "daemon").exists() and (tmp_path / "daemon").read_text())
        os.killpg(process.pid, number)
        output, _ = process.communicate(timeout=TIMEOUT)
    assert process.returncode == -number
    assert [name for name in ("job", "daemon") if is_alive(int((tmp_path / name).read_text()))] == []
    assert list((tmp_path / "tmp").iterdir()) == []
    assert number == signal.SIGKILL or validated(json.loads(output))["stopped_by"] == "signal"


def test_a_missing_command_is_refused(tmp_path):
    assert "no such command" in refusal("try", "--", "no-such-trainer", status=127)
    assert "not executable" in refusal("try", "--", tmp_path, status=126)
    assert "command to run" in refusal("try", status=2)


def tried_on_gpu(name, gpu, **variables):
    return tried(*simulated_gpu.command_for(name, gpu), env=simulated_gpu.environment(gpu, **variables))


def line_marked(comment):
    lines = (simulated_gpu.SOURCES / "jobs.py").read_text().splitlines()
    return f"jobs.py:{next(number for number, line in enumerate(lines, 1) if f'# {comment}' in line)} "


def test_fragmentation_is_cured_and_the_users_other_options_stay(gpu):
    answer = tried_on_gpu("fragments", gpu, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:False,backend:native")
    assert answer["cure"]["command"].startswith("PYTORCH_CUDA_ALLOC_CONF=backend:native,expandable_segments:True ")


def test_a_fault_that_goes_when_serialised_is_a_race(gpu):
    answer = tried_on_gpu("two_streams", gpu)
    assert [trial["watched_by"] for trial in answer["trials"][:2]] == ["recorder", "gpu-dump"]
    assert answer["cure"]["command"].startswith("CUDA_LAUNCH_BLOCKING=1 ")
    assert answer["cure"]["effect"] == "hides"
    assert line_marked("two_streams") in answer["races"][0]
    assert "wait_stream" in answer["cure"]["lasting_fixes"][0]


def test_a_fault_that_stays_when_serialised_is_not(gpu):
    answer = tried_on_gpu("ordered_streams", gpu)
    assert (answer["cure"], answer["races"]) == (None, [])
    assert "no race between kernels" in answer["ruled_out"][0]


@pytest.mark.parametrize(("name", "fix"), [("wrong_sum", "wait_stream"), ("reused_early", "record_stream")])
def test_a_race_with_no_fault_is_named_and_the_weights_that_both_only_read_are_not(name, fix, gpu):
    answer = tried_on_gpu(name, gpu)
    (race,) = answer["races"]
    for part in ("of 512 bytes", line_marked("the earlier"), line_marked("the later"), "stream 0x", "default stream"):
        assert part in race
    assert fix in answer["cure"]["lasting_fixes"][0]


def test_a_race_that_the_record_does_not_show_is_not_made_up(gpu):
    assert "may be with the host" in tried_on_gpu("read_early", gpu)["races"][0]


def test_an_overrun_that_the_fence_would_move_is_found_by_comparing(gpu):
    answer = tried_on_gpu("overwritten", gpu)
    assert [trial["watched_by"] for trial in answer["trials"][-2:]] == ["fence", "neighbours"]
    assert answer["report"]["verdict"]["rule"] == "gpu-fault/overwritten-input"
    assert f"launched in {line_marked('overwritten')}" in answer["overruns"][0]
    assert f"past the end of the tensor allocated in {line_marked('the tensor that is')}" in answer["overruns"][0]


def test_a_neighbour_that_keeps_to_its_tensor_is_not_blamed(gpu):
    answer = tried_on_gpu("not_overwritten", gpu)
    assert "neighbours" in [trial["watched_by"] for trial in answer["trials"]]
    assert (answer["overruns"], answer["report"]["verdict"]["rule"]) == ([], "gpu-fault/assertion")
    assert answer["not_tried"] == []


def test_a_comparison_that_was_cut_short_is_said_to_rule_nothing_out(gpu, tmp_path):
    stall = '[ -z "$CUDA_WHY_NEIGHBOURS" ] || { touch stalled; sleep 600; }'
    job = f"{stall}; exec {sys.executable} {simulated_gpu.SOURCES}/jobs.py overwritten"
    command = [CUDA_WHY, "try", "--json", "--", "sh", "-c", job]
    with subprocess.Popen(command, cwd=tmp_path, env=simulated_gpu.environment(gpu), stdout=subprocess.PIPE) as process:
        wait_until((tmp_path / "stalled").exists)
        process.terminate()
        answer = validated(json.loads(process.communicate(timeout=TIMEOUT)[0]))
    assert "compares neighbouring tensors was stopped" in answer["not_tried"][0]


def test_falling_back_to_the_cpu_is_no_cure(gpu):
    job = f"{sys.executable} {simulated_gpu.SOURCES}/jobs.py own_kernel"
    answer = tried("sh", "-c", f'[ -n "$CUDA_LAUNCH_BLOCKING" ] || {job}', env=simulated_gpu.environment(gpu))
    assert (answer["cure"], outcomes(answer)[-1]) == (None, "passed-without-gpu")


@pytest.mark.parametrize(
    ("name", "is_offered"),
    [("endings/prefetched-batch/0.json.xz", True), ("unlinked-pool.json", False), ("logs/too-large.txt", False)],
)
def test_reports_offer_it_only_where_it_could_decide(name, is_offered):
    assert ("cuda-why try" in (report(FIXTURES / name)["verdict"]["next_step"] or "")) == is_offered
