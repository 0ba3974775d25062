"""`run --fence`, and its trials in `try`, on the simulated GPU. scripts/gpu-fence has their like for a real one."""

import json
import re
import sys

import pytest
import simulated_gpu
from helpers import CUDA_WHY, ROOT, Workshop, recorded, run
from runner import dependency

from schemas import validated

BUFFERS = simulated_gpu.SOURCES / "buffers.py"


def job(name):
    return [sys.executable, BUFFERS, *name.split()]


def fenced(command, environment, *options):
    return recorded(*command, options=options or ["--fence"], env=environment)


def tried(command, environment, *options):
    result = run(CUDA_WHY, "try", "--json", *options, "--", *command, env=environment)
    return result.returncode, validated(json.loads(result.stdout))


def blamed_line(diagnosis):
    (frame,) = (frame for frame in diagnosis["frames"] if frame["blame"])
    return BUFFERS.read_text().splitlines()[frame["line"] - 1]


def guarded(result):
    return tuple(map(int, re.search(r"guarded the \w+ of (\d+) of (\d+)", result.stderr).groups()))


@pytest.fixture(scope="module")
def on_gpu(gpu):
    return simulated_gpu.environment(gpu, SIMULATED_GPUS="2")


@pytest.fixture(scope="module")
def real_pytorch(gpu, tmp_path_factory):
    return simulated_gpu.build_real_allocator(tmp_path_factory.mktemp("allocator"), gpu)


@pytest.mark.parametrize("side", ["--fence", "--fence-start"])
@pytest.mark.parametrize(
    "name",
    [
        "steps",
        "threads",
        "waiting_for_a_peer",
        "graph",
        "two_gpus",
        "all_of_the_memory",
        "after_reset",
        "outlives_reset",
        "plain_free_of_ordered_memory",
        "free_memory",
    ],
)
def test_a_correct_job_gives_the_same_output(name, side, on_gpu):
    plain, result = run(*job(name), env=on_gpu), fenced(job(name), on_gpu, side)
    assert (result.returncode, result.stdout, result.reports) == (0, plain.stdout, [])
    assert plain.returncode == 0
    assert guarded(result)[0] > 0


def test_a_buffer_is_shared_with_another_process_at_the_right_offset(on_gpu):
    assert fenced(job("shared"), on_gpu).stdout == "4000 30 1020\n"


def test_a_second_free_fails_as_it_would(on_gpu):
    assert fenced(job("double_free"), on_gpu).stdout == run(*job("double_free"), env=on_gpu).stdout == "[0, 1]\n"


@pytest.mark.parametrize(
    ("name", "option", "rule", "words"),
    [
        ("overrun", "--fence", "gpu-fault/overrun", "past the end of one of its 2 buffers"),
        ("underrun", "--fence-start", "gpu-fault/overrun", "before the start of argument 1, a buffer of 4096 bytes"),
        ("stale", "--fence", "gpu-fault/freed-argument", "freed by cuMemFreeAsync"),
    ],
)
def test_a_quiet_mistake_faults_and_is_named(name, option, rule, words, on_gpu):
    assert recorded(*job(name), env=on_gpu).returncode == 0
    (diagnosis,) = fenced(job(name), on_gpu, option).reports
    assert validated(diagnosis)["verdict"]["rule"] == rule
    assert words in diagnosis["verdict"]["summary"]
    assert f"# {name}" in blamed_line(diagnosis)
    assert diagnosis["fence"]["buffers"] > 0


def test_an_underrun_of_whole_pages_is_not_taken_for_an_overrun(on_gpu):
    assert fenced(job(f"underrun {1 << 19}"), on_gpu).reports == []


def test_a_null_argument_leaves_an_overrun_only_possible(on_gpu):
    """Only a kernel's signature tells a null pointer from the number 0."""
    verdicts = [fenced(job(f"overrun_by {name}"), on_gpu).reports[0]["verdict"] for name in ("add", "_Z3addPiPKilll")]
    assert [verdict["confidence"] for verdict in verdicts] == ["likely", "possible"]


def test_freed_buffers_stay_within_the_budget(on_gpu):
    result = fenced(job("free_memory"), on_gpu, "--fence-memory", "64")
    assert guarded(result) == (20, 20)
    assert float(re.search(r"took up to ([\d.]+) MiB", result.stderr)[1]) <= 64 + 32  # A buffer goes as it is freed.


def test_a_pool_of_the_programs_own_is_left_alone(on_gpu):
    assert guarded(fenced(job("own_pool"), on_gpu)) == (0, 1)


@pytest.mark.parametrize(("name", "size", "count"), [("libnvshmem_host.so.3", 2 << 20, 1), ("libmine.so", 256, 2)])
def test_nvidias_library_keeps_its_memory_and_is_told_the_real_pages(name, size, count, on_gpu, gpu, tmp_path):
    (tmp_path / "library.cpp").write_text("""extern "C" {
        int cuMemAlloc_v2(void*, long), cuMemGetAddressRange_v2(void*, void*, void*);
        int allocate(void* block, long size) { return cuMemAlloc_v2(block, size); }
        int range_of(void* start, void* size, void* pointer) { return cuMemGetAddressRange_v2(start, size, pointer); }
    }""")
    Workshop(tmp_path, needs=[]).build(f"$SHARED -O0 library.cpp -o {name} {gpu}/libcuda.so.1")
    result = fenced(job(f"range_for_library {tmp_path / name}"), on_gpu)
    assert (result.stdout, guarded(result)) == (f"{size}\n", (count, 2))


def test_the_bytes_that_alignment_leaves_unguarded_are_told_and_can_be_guarded(on_gpu):
    result = fenced(job("within_alignment"), on_gpu)
    assert (result.returncode, "up to 96 bytes after a buffer went unguarded" in result.stderr) == (0, True)
    (diagnosis,) = fenced(job("within_alignment"), on_gpu, "--fence-align", "16").reports
    assert diagnosis["verdict"]["rule"] == "gpu-fault/overrun"


@pytest.mark.parametrize(
    ("options", "variables", "count", "reason"),
    [
        (["--fence-memory", "20"], {}, 10, "--fence-memory"),
        ([], {"SIMULATED_FEATURES": "0"}, 0, "a GPU that can map memory"),
        ([], {"SIMULATED_PEERS": "0"}, 0, "lack peer access"),
        ([], {"SIMULATED_MAJOR": "10"}, 0, "below 128 KiB"),
    ],
)
def test_what_cannot_be_fenced_is_served_as_usual_and_counted(options, variables, count, reason, on_gpu):
    result = fenced(job("many_small"), on_gpu | variables, *options)
    assert (result.returncode, result.stdout, guarded(result)) == (0, "6400\n", (count, 100))
    assert reason in result.stderr


def test_try_finds_which_buffer_and_how_far(on_gpu):
    status, answer = tried(job("overrun 200"), on_gpu)
    (overrun,) = answer["overruns"]
    assert (status, answer["failed"], answer["cure"]) == (3, False, None)
    assert "past the end of argument 2, a buffer of 4096 bytes" in overrun
    assert "by more than 512 and at most 1024 bytes" in overrun
    assert "# overrun" in blamed_line(answer["report"])


def test_try_finds_an_overrun_that_the_usual_alignment_hides(on_gpu):
    (overrun,) = tried(job("within_alignment"), on_gpu)[1]["overruns"]
    assert re.search("a buffer of 4000 bytes .* more than 80 and at most 96 bytes", overrun)


def test_try_looks_before_buffers_too(on_gpu):
    assert "before the start of argument 1" in tried(job("underrun"), on_gpu)[1]["overruns"][0]


def test_try_takes_no_wild_pointer_for_an_overrun(on_gpu):
    _, answer = tried(job("wild"), on_gpu)
    assert (answer["overruns"], answer["report"]["verdict"]["rule"]) == ([], "gpu-fault/exception")
    assert "no short overrun" in answer["ruled_out"][0]


def test_try_does_not_blame_the_program_for_a_frameworks_kernel_that_only_the_fence_stops(on_gpu):
    status, answer = tried(job("overrun_by cupy_add"), on_gpu)
    assert (status, answer["overruns"], answer["report"]) == (0, [], None)
    assert "cupy_add" in answer["notes"][0]


def test_try_says_how_far_a_healthy_job_was_checked(on_gpu):
    status, answer = tried(job("many_small"), on_gpu)
    assert (status, answer["report"], len(answer["trials"])) == (0, None, 4)
    assert "100 of 100 buffers" in answer["notes"][0]


def test_try_keeps_a_fault_that_it_had_no_time_to_narrow(on_gpu):
    status, answer = tried(job("overrun"), on_gpu, "--trials", "2")
    assert (status, answer["overruns"], answer["report"]["verdict"]["rule"]) == (3, [], "gpu-fault/overrun")


def test_the_real_pytorch_allocator_keeps_its_pools_and_its_errors(real_pytorch):
    program, environment = real_pytorch
    result = fenced([program, "healthy"], environment)
    assert (result.returncode, result.stdout) == (0, run(program, "healthy", env=environment).stdout)
    assert guarded(result) == (1001, 1004)


def test_the_real_pytorch_allocator_shares_a_fenced_tensor(real_pytorch):
    program, environment = real_pytorch
    assert fenced([program, "shared"], environment).stdout == "448\n"


def test_the_real_pytorch_allocator_hides_no_overrun_and_no_free(real_pytorch):
    program, environment = real_pytorch
    (overrun,) = tried([program, "overrun"], environment)[1]["overruns"]
    assert re.search("a tensor of 4000 bytes .* more than 80 and at most 96 bytes", overrun)
    assert fenced([program, "stale"], environment).reports[0]["verdict"]["rule"] == "gpu-fault/freed-argument"


def test_a_tensor_can_be_freed_in_a_host_callback(real_pytorch):
    program, environment = real_pytorch
    result = fenced([program, "freed_in_callback"], environment)
    assert (result.returncode, result.stdout) == (0, "128\n")


def test_a_buffer_is_not_taken_for_the_tensor_that_had_its_pages(real_pytorch):
    program, environment = real_pytorch
    (diagnosis,) = fenced([program, "after_tensors"], environment).reports
    assert "a buffer of 512 bytes that was allocated by cuMemAlloc in after_tensors" in diagnosis["verdict"]["summary"]


def test_an_unknown_pytorch_has_its_blocks_fenced_and_says_so(gpu):
    result = fenced(simulated_gpu.command_for("healthy", gpu), simulated_gpu.environment(gpu))
    assert (result.returncode, "were not fenced one by one" in result.stderr) == (0, True)


SHOWS_ALLOCATOR = """
import cupy, sys
if sys.argv[1] == "own":
    cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)
print("MemoryPool" in repr(cupy.cuda.get_allocator()))
"""


@pytest.mark.parametrize(
    ("option", "pool", "has_pool"),
    [("--fence", "default", False), ("--fence", "own", True), ("--strict", "default", True)],
)
def test_the_real_cupy_loses_only_its_default_pool(option, pool, has_pool):
    result = fenced([dependency("cuda") / "bin/python", "-c", SHOWS_ALLOCATOR, pool], None, option)
    assert result.stdout == f"{has_pool}\n"


def test_the_real_cupy_keeps_its_pool_where_nothing_can_be_fenced(on_gpu):
    program = f"import runpy; runpy.run_path('{BUFFERS}')['allocate'](1)" + SHOWS_ALLOCATOR
    command = [dependency("cuda") / "bin/python", "-c", program, "default"]
    assert fenced(command, on_gpu | {"SIMULATED_PEERS": "0"}).stdout == "True\n"


def test_a_graph_keeps_an_unfenced_array_that_cupys_pool_would_have_kept(on_gpu):
    program = SHOWS_ALLOCATOR + f"import runpy; runpy.run_path('{BUFFERS}')['graph']()"
    result = fenced([dependency("cuda") / "bin/python", "-c", program, "default"], on_gpu, "--fence-memory", "1")
    assert result.stdout == "False\n" + run(*job("graph"), env=on_gpu).stdout


def test_its_declarations_are_those_of_cuda_h_and_the_real_driver(tmp_path):
    Workshop(tmp_path).build(f"$COMPILE $CUDA -I{ROOT}/native -w -fsyntax-only $PROGRAMS/fence_types.cpp")
    source = (ROOT / "native/recorder/fence/virtual_memory.cpp").read_text()
    wanted = set(re.findall(r'DriverFunction \w+\{"(\w+)"', source))
    driver = next(dependency("driver_550").rglob("libcuda.so.550*"))
    assert wanted - set(run("nm", "-Dj", "--defined-only", driver).stdout.split()) == {"cuCtxRecordEvent"}
