"""What plain `run` makes of tensors and launches, on a simulated GPU. fixtures/endings has the same from a real one."""

import json
import lzma
import os
import signal
import subprocess
import sys

import pytest
from helpers import CUDA_WHY, FIXTURES, TIMEOUT, Workshop, json_in, recorded, report, run
from runner import cuda_roots, dependency
from simulated_gpu import SOURCES, command_for, environment


def job(name, gpu, options=(), **variables):
    return recorded(*command_for(name, gpu), options=options, env=environment(gpu, **variables))


def blamed_line(diagnosis):
    blamed = [frame for frame in diagnosis["frames"] if frame["blame"]]
    return "".join(
        (SOURCES / os.path.basename(each["file"])).read_text().splitlines()[each["line"] - 1] for each in blamed
    )


def told(diagnosis):
    verdict = diagnosis["verdict"]
    return " ".join([verdict["summary"], *verdict["evidence"], *verdict["fixes"]])


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("kept_results", "out-of-memory/leak", "4.00 MiB at each of 127 steps"),
        ("kept_activations", "out-of-memory/leak", "autograd graph"),
        ("kept_models", "out-of-memory/leak", "Each turn puts another model on the GPU"),
        ("long_input", "out-of-memory/unusual-request", "256 times its usual 128.00 MiB"),
        ("mixed_sizes", "out-of-memory/unusual-request", "256 times the largest of its 20 requests before"),
        ("page_table", "gpu-fault/exception", "check that input's values"),
        ("growing", "out-of-memory/growing-request", "asks for more each time"),
        ("fragments", "out-of-memory/fragmented", "pinned by 20.00 MiB in 5 tensors"),
        ("bad_index", "gpu-fault/assertion", "only this one has the assertion"),
        ("one_line", "gpu-fault/assertion", "One of the kernels below, launched in jobs.py"),
        ("own_kernel", "gpu-fault/exception", "The kernel scale,"),
        ("large_tensor", "gpu-fault/exception", "a 32-bit offset"),
        ("unwaited_stream", "gpu-fault/exception", "The kernel scale,"),
        ("raw_pointer", "gpu-fault/freed-argument", "does not keep its tensor alive"),
        ("two_streams", "gpu-fault/race", "wait_stream"),
        ("ordered_streams", "gpu-fault/assertion", "out of range"),
        ("graph", "gpu-fault/exception", "and replayed in jobs.py"),
        ("server", "gpu-fault/assertion", "every later CUDA call"),
        ("dying_server", "gpu-fault/assertion", "out of range"),
        ("freed-member", "gpu-fault/freed-argument", "Layer::weights"),
        ("-refused", "other/refused-launch", "cudaFuncSetAttribute(apply,"),
        ("-leak", "out-of-memory/leak", "64.00 MiB at each of"),
    ],
)
def test_one_run_gives_the_cause_and_the_line(name, rule, words, gpu):
    (diagnosis,) = job(name, gpu).reports
    assert (diagnosis["verdict"]["rule"], diagnosis["verdict"]["confidence"]) == (rule, "likely")
    assert name.lstrip("-") in blamed_line(diagnosis)
    assert words in told(diagnosis)


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("deep_model", "does-not-fit", "(forward)"),
        ("many_shards", "does-not-fit", "tensors made in jobs.py"),
        ("full_pool", "device", "1024 MiB in 1 allocation made in jobs.py"),
        ("backward_pass", "does-not-fit", "14.00 GiB in 14 tensors made in the backward pass"),
        ("other_pool", "other-pool", "JAX has taken 12.00 GiB"),
        ("other_process", "other-process", "Other processes hold"),
    ],
)
def test_memory_that_is_in_use_is_no_leak(name, rule, words, gpu):
    (diagnosis,) = job(name, gpu).reports
    assert diagnosis["verdict"]["rule"] == f"out-of-memory/{rule}"
    assert words in told(diagnosis)


@pytest.mark.parametrize(
    ("name", "kernels"), [("two_own_kernels", ["scale", "shift"]), ("two_indexings", ["index_elementwise"] * 2)]
)
def test_launches_that_cannot_be_told_apart_are_listed_and_none_is_blamed(name, kernels, gpu):
    (diagnosis,) = job(name, gpu).reports
    assert (diagnosis["kernel"], blamed_line(diagnosis)) == (None, "")
    assert all(kernel in each["name"] for kernel, each in zip(kernels, diagnosis["suspects"], strict=True))


def test_an_argument_is_a_tensor_with_its_line_and_its_last_launch(gpu):
    (diagnosis,) = job("bad_index", gpu).reports
    _, table, rows = diagnosis["kernel"]["arguments"]
    assert [(each["allocation"]["pool"], each["allocation"]["size"]) for each in (table, rows)] == [
        ("pytorch", 4096),
        ("pytorch", 512),
    ]
    assert "(bad_index)" in rows["points_to"]
    assert "index_elementwise_kernel" in rows["last_use"]


def test_a_tensor_that_the_host_reads_has_its_own_line_and_not_its_blocks(gpu):
    (diagnosis,) = job("read_on_host", gpu).reports
    line = next(n for n, text in enumerate((SOURCES / "jobs.py").open(), 1) if "# read_on_host" in text)
    assert diagnosis["verdict"]["cause"] == "device-pointer-on-host"
    assert f"(512 bytes), allocated in jobs.py:{line} " in told(diagnosis)


def test_new_code_at_the_address_of_freed_code_has_its_own_line(gpu):
    (diagnosis,) = job("redefined", gpu).reports
    assert "launched in cell39.py:1 (cell39)" in diagnosis["verdict"]["summary"]


def test_the_victim_of_an_overrun_is_only_a_lead(gpu):
    verdict = job("neighbour", gpu).reports[0]["verdict"]
    assert verdict["confidence"] == "possible"
    assert "the kernel fill" in " ".join(verdict["against"])


@pytest.mark.parametrize("name", ["healthy", "survived_shortage", "refused-retried", "refused-probe", "refused-empty"])
def test_what_does_not_matter_gets_no_report(name, gpu):
    assert job(name, gpu).reports == []


def test_a_refused_launch_whose_output_is_read_is_told_even_with_status_0(gpu):
    result = job("refused-silently", gpu)
    assert (result.returncode, [each["ending"] for each in result.reports]) == (0, ["went-on"])
    assert job("refused-silently", gpu, ["--strict"]).returncode == 3


def test_a_server_that_lives_on_is_told_while_it_runs_and_only_once(gpu):
    command = [CUDA_WHY, "run", "--json", "--", *command_for("lasting_server", gpu)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(gpu), text=True, **pipes) as server:
        first = "".join(iter(server.stderr.readline, "}\n")) + "}"
        assert server.poll() is None
        _, later = server.communicate(timeout=TIMEOUT)
    assert "lasting_server" in blamed_line(json_in(first))
    assert ("Traceback" in later, '"schema"' in later) == (True, False)


def test_an_abort_after_the_exception_is_not_told_again(gpu):
    result = job("abort_at_exit", gpu)
    assert (result.returncode, [each["ending"] for each in result.reports]) == (-signal.SIGABRT, ["exception"])


@pytest.mark.parametrize("name", ["late_dump", "late_dump_in_worker", "late_dump_and_quick_exit", "healthy"])
def test_with_dumps_on_an_exit_waits_for_a_fault_that_the_driver_notices_late(name, gpu):
    status = 0 if name == "healthy" else -signal.SIGABRT
    assert job(name, gpu, ["--kernel-faults"], CUDA_ENABLE_COREDUMP_ON_EXCEPTION="").returncode == status


def test_the_dump_of_an_ended_kernel_claims_no_launch_or_buffer_that_it_does_not_show(gpu, tmp_path):
    (tmp_path / "dump").write_bytes(lzma.decompress((FIXTURES / "endings/kernel-ended/dump.xz").read_bytes()))
    variables = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "", "REAL_DUMP": str(tmp_path / "dump")}
    (in_loop,) = job("ended_in_loop", gpu, ["--kernel-faults"], **variables).reports
    assert ("ended_in_loop" in blamed_line(in_loop), in_loop["kernel"]["arguments"]) == (True, [])
    (unseen,) = job("ended_unseen", gpu, ["--kernel-faults"], **variables).reports
    assert (blamed_line(unseen), told(unseen).startswith("The kernel clear_row")) == ("", True)
    assert "No recorded launch fits" in " ".join(unseen["missing"])


def test_the_drivers_own_output_is_unchanged(gpu):
    plain = run(*command_for("bad_index", gpu), env=environment(gpu))
    assert job("bad_index", gpu).stderr.startswith(plain.stderr)


def test_the_driver_is_asked_nothing_that_would_show_in_its_log(gpu):
    (diagnosis,) = job("own_kernel", gpu, CUDA_LOG_FILE="stderr").reports
    assert "CUDA_LOG_FILE" in " ".join(diagnosis["missing"])
    assert {each["name"] for each in diagnosis["suspects"]} == {None}


def test_a_saved_snapshot_gives_the_same_answer(gpu, tmp_path):
    for name in ("raw_pointer", "fragments", "-refused"):
        (first,) = job(name, gpu, ["--save-dir", tmp_path / name]).reports
        (saved,) = (tmp_path / name).iterdir()
        assert report(saved)["verdict"] == first["verdict"]


def test_the_wrong_argument_of_a_matrix_product_is_named(gpu, tmp_path):
    Workshop(tmp_path, needs=[]).build(f"""
        $SHARED -O0 {SOURCES}/driver.cpp {SOURCES}/memory.cpp -o libcublas.so.13 -Wl,-soname,libcublas.so.13
        $COMPILE -g -O0 {SOURCES}/host.cpp -o host -L. -l:libcublas.so.13""")
    (diagnosis,) = recorded(tmp_path / "host", "leading-dimension", env=environment(tmp_path)).reports
    assert diagnosis["verdict"]["rule"] == "other/blas-argument"
    assert "lda = 16" in told(diagnosis)
    assert "at least m, which is 64" in told(diagnosis)
    assert "leading-dimension" in blamed_line(diagnosis)


PROFILED = """
import ctypes, torch
allocator = ctypes.CDLL("./libc10_cuda.so")
with torch.profiler.profile(profile_memory=True) as profile:
    allocator.report_usage(ctypes.c_void_p(1 << 40), ctypes.c_size_t(4096))
print([each.device_memory_usage for each in profile.events() if each.name == "[memory]"])
allocator.report_shortage(ctypes.c_size_t(1 << 30), ctypes.c_size_t(0))
raise RuntimeError("CUDA out of memory. Tried to allocate 1.00 GiB")
"""


def test_the_real_pytorchs_profiler_still_hears_of_each_tensor(tmp_path):
    pytorch = dependency("pytorch")
    Workshop(tmp_path, needs=[]).build(
        f"$SHARED -DALLOCATOR {SOURCES}/c10.cpp -o libc10_cuda.so {pytorch}/lib/libc10.so"
    )
    result = recorded(pytorch / "bin/python", "-c", PROFILED, cwd=tmp_path)
    assert result.stdout == "[4096]\n"
    assert [each["bytes"] for each in result.reports[0]["memory"]["holders"]] == [4096]


MANY_TENSORS = """
from ctypes import c_size_t
import torch
def report(numbers, size):
    for number in numbers:
        torch.allocator.report_usage(c_size_t((1 << 40) + number * 512), c_size_t(size))
report(range(20_000), 512)
report(range(0, 20_000, 2), -512)
report(range(0, 20_000, 4), 512)
report(range(1, 20_000, 2), 512)  # Their frees were not seen.
torch.Tensor(32768 * torch.MIB)
"""


def test_each_of_many_tensors_is_counted_once(gpu):
    (diagnosis,) = recorded(sys.executable, "-c", MANY_TENSORS, env=environment(gpu)).reports
    assert sum(each["bytes"] for each in diagnosis["memory"]["holders"]) == 15_000 * 512


# Without a GPU, CuPy's pool cannot be made. This takes the steps that it takes for each array.
POOLED = """
from cupy.cuda import memory
def array(address, size):
    block = memory.PooledMemory.__new__(memory.PooledMemory)
    block.ptr, block.size = address, size
    return memory.MemoryPointer(block, 0)
kept = array(1 << 40, 4096)
dropped = array(2 << 40, 8192)
dropped.mem.ptr = 0
del dropped
kept.mem.ptr = 0
raise memory.OutOfMemoryError(1 << 30, 4096, 1 << 20)
"""


def test_the_real_cupys_arrays_are_recorded():
    (diagnosis,) = recorded(dependency("cuda") / "bin/python", "-c", POOLED).reports
    assert [(each["pool"], each["bytes"]) for each in diagnosis["memory"]["holders"]] == [("cupy", 4096)]


CUDNN = """
import ctypes, json, sys
cudnn, descriptor = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
cudnn.cudnnCreateTensorDescriptor(ctypes.byref(descriptor))
def fail(layout=0, kind=0, rows=1):
    assert cudnn.cudnnSetTensor4dDescriptor(descriptor, layout, kind, 1, 1, rows, 1) != 0
def text(size=999):
    buffer = ctypes.create_string_buffer(b"x", 999)
    cudnn.cudnnGetLastErrorString(buffer, ctypes.c_size_t(size))
    return buffer.value.decode()
texts = [fail(rows=0), text(), text(), fail(rows=0), text(9), text(), fail(rows=0), fail(kind=99), text()]
texts += [fail(kind=99), fail(layout=77), text()]
print(json.dumps(texts))
fail(rows=0)
raise RuntimeError("CUDNN_STATUS_BAD_PARAM")
"""


def test_the_real_cudnns_reason_is_told_and_the_program_can_still_read_it():
    command = [sys.executable, "-c", CUDNN, cuda_roots()[1] / "lib/libcudnn.so.9"]
    result = recorded(*command)
    assert result.stdout == run(*command).stdout
    assert json.loads(result.stdout)[1] in told(result.reports[0])
    assert "(h <= 0)" in told(result.reports[0])
