"""Replays what scripts/gpu-endings saved on a real GPU, and reads its GPU core dumps beside cuda-gdb."""

import json
import lzma
import os
import re
import struct

import pytest
from helpers import (
    FIXTURES,
    PROGRAMS,
    ROOT,
    SANITIZED,
    Workshop,
    cuda_why,
    essence,
    log_with_fresh_report,
    refusal,
    report,
    run,
)
from runner import dependency, load

from schemas import validated

ENDINGS = FIXTURES / "endings"
SAMPLES = {name: sample for name, sample in load("endings").items() if (ENDINGS / name).exists()}
DUMPED = sorted(path.parent.name for path in ENDINGS.glob("*/dump.xz"))
SECTION = struct.Struct("<IIQQQQIIQQ")
GRIDS = 0x8000000C


def dump(name):
    return lzma.decompress((ENDINGS / name / "dump.xz").read_bytes())


def written(path, contents):
    path.write_bytes(contents)
    return path


def sections(contents, kind):
    """The place of each such section's header, and the header."""
    (start,), (count,) = struct.unpack_from("<Q", contents, 40), struct.unpack_from("<H", contents, 60)
    headers = {at: list(SECTION.unpack_from(contents, at)) for at in range(start, start + count * 64, 64)}
    return {at: header for at, header in headers.items() if header[1] == kind}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_right_cause_line_and_story(name):
    diagnosis = report(ENDINGS / name / "0.json.xz")
    assert SAMPLES[name].objections(diagnosis) == []
    assert not re.search(r"cuda-why run -- ", str(diagnosis["verdict"]))


@pytest.mark.parametrize("name", SAMPLES)
def test_the_schema_lists_all_that_is_saved_on_a_gpu(name):
    validated(json.loads(lzma.decompress((ENDINGS / name / "0.json.xz").read_bytes())))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_report_in_a_log_is_read_back_as_it_was_meant(name):
    from_log = report("-", input=log_with_fresh_report(ENDINGS / name))
    assert essence(from_log) == essence(report(ENDINGS / name / "0.json.xz"))


@pytest.mark.parametrize("name", ["rank-raises", "rank-killed"])
def test_the_rank_that_went_wrong_is_the_one_that_is_saved_and_told(name):
    assert [report(ENDINGS / name / each)["process"]["rank"] for each in ("0.json.xz", "output.txt")] == [1, 1]


def test_a_triton_kernel_has_the_arguments_of_its_source_and_no_others():
    assert len(report(ENDINGS / "large-table/0.json.xz")["kernel"]["arguments"]) == 2


def test_torchvisions_own_copy_of_the_runtime_is_no_warning():
    snapshot = ENDINGS / "kept-losses/0.json.xz"
    assert "torchvision.libs/libcudart" in lzma.decompress(snapshot.read_bytes()).decode()
    assert report(snapshot)["warnings"] == []


def test_the_manual_lists_every_sample():
    table = (ROOT / "docs/samples.md").read_text()
    assert [name for name in load("endings") if f"`{name}`" not in table] == []


def test_the_dump_of_a_kernel_that_had_ended_gives_its_line():
    kernel = report(ENDINGS / "kernel-ended/dump.xz")["kernel"]
    source = (ROOT / "samples/gpu/kernel_faults.cu").read_text().splitlines()
    assert (kernel["name"], kernel["block"]) == ("clear_row(float*)", None)
    assert "clear_row" in source[kernel["line"] - 1]
    assert report(ENDINGS / "kernel-ended/0.json.xz")["alternatives"] == []


# cuda-gdb itself crashes on that one.
@pytest.mark.parametrize("name", [name for name in DUMPED if name != "kernel-ended"])
def test_a_dump_is_read_as_cuda_gdb_reads_it(name, tmp_path):
    path = written(tmp_path / "dump", dump(name))
    commands = ["-ex", f"target cudacore {path}", "-ex", "info line *$errorpc", "-ex", "bt"]
    theirs = run(dependency("cuda_gdb") / "bin/cuda-gdb", "-q", "-nx", "-batch", *commands).stdout
    ours, from_text = report(path)["kernel"], report("-", input=theirs)["kernel"]
    assert ours == report(ENDINGS / name / "dump.xz")["kernel"]
    assert re.search(rf'Line {ours["line"]} of "[^"]*kernel_faults.cu"', theirs)
    assert ours["name"].startswith(from_text["name"].partition("(")[0])
    assert all(ours[key] == from_text[key] for key in ("exception", "block", "thread", "grid_size", "block_size"))


def test_a_dump_gives_inlined_callers_and_arguments():
    kernel = report(ENDINGS / "kernel-overrun/dump.xz")["kernel"]
    source = (ROOT / "samples/gpu/kernel_faults.cu").read_text().splitlines()
    inner, outer = (source[frame["line"] - 1] for frame in kernel["frames"])
    assert ("*value *= 2" in inner, "twice(rows" in outer) == (True, True)
    assert [(each["type"], each["value"]) for each in kernel["arguments"]][1] == ("long", str(1 << 24))


def test_the_format_and_the_codes_are_those_of_nvidias_headers(tmp_path):
    include = next(dependency("cuda_gdb").rglob("cudacoredump.h")).parent
    Workshop(tmp_path, needs=[]).build(f"g++ -std=c++20 -I{include} -I{ROOT}/native -c {PROGRAMS}/dump_format.cpp")
    codes = {
        code: name
        for name, code in re.findall(r"CUDBG_EXCEPTION_(\w+) *= (\d+)", (include / "cudadebugger.h").read_text())
    }
    rows = re.findall(r"code: (\d+)\nexception: (.*)", (ROOT / "native/knowledge/data/kernel_faults.rows").read_text())
    renamed = {"assertion": "ASSERT", "cluster-block-gone": "BLOCK_NOT", "barrier-mismatch": "ARRIVE"}
    renamed |= {"illegal-parameter": "PARAM", "invalid-constant-address": "CONST_ADDR", "tensor-memory-access": "TMEM"}
    renamed |= {"misaligned-register": "MISALIGNED_REG", "cluster-memory-error": "POISON", "block-gone": "BLOCK_NOT"}
    assert set(codes) - {code for code, _ in rows} == {"0"}
    # This header no longer names some old codes, and does not have the newest yet.
    named = [(codes[code], name) for code, name in rows if not codes.get(code, "RESERVED").startswith("RESERVED")]
    assert len(named) > 20
    assert [name for theirs, name in named if renamed.get(name, name.rpartition("-")[2].upper()) not in theirs] == []


@pytest.mark.parametrize("size", [104, 200])
def test_entries_of_an_older_or_a_newer_driver(size, tmp_path):
    contents = bytearray(dump("kernel-overrun"))
    for at, header in sections(contents, GRIDS).items():
        offset, whole, each = header[4], header[5], header[9]
        entries = [
            contents[start : start + each].ljust(size, b"?")[:size] for start in range(offset, offset + whole, each)
        ]
        header[4], header[5], header[9] = len(contents), size * len(entries), size
        SECTION.pack_into(contents, at, *header)
        contents += b"".join(entries)
    assert (
        report(written(tmp_path / "dump", contents))["kernel"] == report(ENDINGS / "kernel-overrun/dump.xz")["kernel"]
    )


def test_a_dump_that_is_cut_short_gives_what_it_has(tmp_path):
    whole = dump("kernel-overrun")
    (index,) = struct.unpack_from("<Q", whole, 40)
    for size in (len(whole) - 100, index - 100):
        diagnosis = report(written(tmp_path / "dump", whole[:size]))
        assert diagnosis["kernel"]["name"].startswith("scale_rows")
        assert "cut short" in diagnosis["missing"][0]
    assert diagnosis["verdict"]["confidence"] == "possible"
    assert "cut short" in refusal(written(tmp_path / "dump", whole[:300]))


def test_a_dump_is_paired_with_the_core_of_its_own_process_alone(tmp_path):
    (tmp_path / "main.cpp").write_text("#include <cstdlib>\nint main() { abort(); }")
    core = Workshop(tmp_path, needs=[]).build("g++ main.cpp -o app").crash("./app")
    contents, pid = bytearray(dump("kernel-misaligned")), report(core)["process"]["pid"]

    def launched_by(thread):
        for header in sections(contents, GRIDS).values():
            struct.pack_into("<I", contents, header[4] + 100, thread)
        return written(tmp_path / "gpu.nvcudmp", contents)

    launched_by(pid + 1)
    assert report(core)["kernel"] is None
    assert "another process" in " ".join(report(core, "--gpu-dump", tmp_path / "gpu.nvcudmp")["missing"])
    path = launched_by(pid)
    assert report(core)["kernel"]["exception"] == "misaligned-address"
    assert [(group["cause"], group["count"]) for group in report("batch", core, path)["groups"]] == [("gpu-fault", 1)]


def test_different_kernel_bugs_are_different_groups_and_a_dump_counts_with_its_snapshot():
    names = ["kernel-misaligned", "kernel-shared", "kernel-overrun"]
    files = [ENDINGS / name / each for name in names for each in ("dump.xz", "0.json.xz")]
    assert [group["count"] for group in report("batch", *files)["groups"]] == [1, 1, 1]


def test_thousands_of_assertions_are_one():
    line = next(each for each in (ENDINGS / "index-without-dump/output.txt").open() if "Assertion `" in each)
    text = cuda_why("-", input="".join(line.replace("thread: [", f"thread: [{n}") for n in range(5000)))
    assert ("An index into an embedding" in text, "Crash 2" in text, text.count("\n") < 30) == (True, False, True)


def test_the_users_dump_settings_stay_and_no_folder_is_left(tmp_path):
    def settings(**theirs):
        variables = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path), **theirs}
        # The reporter holds standard error open until it has tidied up.
        result = run(ROOT / "build/bin/cuda-why", "run", "--kernel-faults", "--", "env", env=variables)
        return dict(line.split("=", 1) for line in result.stdout.splitlines() if "COREDUMP" in line)

    ours = settings()
    assert ours["CUDA_COREDUMP_FILE"].startswith(str(tmp_path))
    assert "skip_abort" not in ours["CUDA_COREDUMP_GENERATION_FLAGS"]
    assert list(tmp_path.iterdir()) == []
    assert settings(CUDA_ENABLE_COREDUMP_ON_EXCEPTION="1") == {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"}
    assert settings(CUDA_ENABLE_COREDUMP_ON_EXCEPTION="0") == {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "0"}
    assert settings(CUDA_COREDUMP_FILE="/mine")["CUDA_COREDUMP_FILE"] == "/mine"


def test_a_short_seeded_fuzzing_run(tmp_path):
    written(tmp_path / "seed", dump("kernel-overrun"))
    result = run(SANITIZED.with_name("fuzz-dump"), "-seed=1", "-runs=300", tmp_path)
    assert result.returncode == 0, result.stderr[-3000:]
