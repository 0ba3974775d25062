"""Every sample that needs no GPU, through each way in."""

import json
import shlex

import pytest
from helpers import CUDA_WHY, PLUGIN, SANITIZED, cuda_why, gdb, json_in, report, run
from runner import load

from schemas import validated

SAMPLES = load("host")
each_sample = pytest.mark.parametrize("name", SAMPLES)


@each_sample
def test_core_gets_the_right_cause_and_blame(name, crashed):
    assert SAMPLES[name].objections(report(crashed(name))) == []


@each_sample
def test_fixed_variant_runs_clean(name, crashed):
    result = SAMPLES[name].run_fixed(crashed(name).parent)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if "qemu-x86_64" not in sample.tools])
def test_run_gives_the_same_cause_with_no_core(name, crashed):
    sample, folder = SAMPLES[name], crashed(name).parent
    assert sample.objections(report(sample.record(folder, CUDA_WHY))) == []
    assert sample.run_fixed(folder, CUDA_WHY).returncode == 0


@each_sample
def test_snapshot_gives_the_same_report_elsewhere(name, crashed, tmp_path):
    original = cuda_why(crashed(name), "--save", tmp_path / "saved")
    assert cuda_why("saved", cwd=tmp_path) == original
    assert report(tmp_path / "saved") == report(crashed(name))
    assert (tmp_path / "saved").stat().st_size < 100_000
    validated(json.loads((tmp_path / "saved").read_text()))


@each_sample
def test_sanitizers_find_nothing(name, crashed):
    result = run(SANITIZED, crashed(name))
    assert (result.stderr, result.stdout) == ("", cuda_why(crashed(name)))


@each_sample
def test_gdb_on_the_core_agrees_with_the_command(name, crashed):
    core = crashed(name)
    in_gdb, alone = json_in(gdb(["cuda-why --json"], core.parent / "app", core)), report(core)
    for field in ("verdict", "frames", "handles", "libraries", "finalisation", "fault", "warnings"):
        assert in_gdb[field] == alone[field]


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if not sample.tools])
def test_live_process_and_its_gcore(name, crashed, tmp_path):
    sample, dump = SAMPLES[name], tmp_path / "gcore"
    variables, _, command = sample.run.partition("./app")
    steps = [f"source {PLUGIN}", "run", "cuda-why --json", f"gcore {dump}"]
    script = " ".join(f"-ex {shlex.quote(step)}" for step in steps)
    wrapper = f'-ex "set exec-wrapper {variables}"' if variables else ""
    live = json_in(
        sample.shell(f"gdb -q -nx -batch {wrapper} {script} --args ./app {command}", crashed(name).parent).stdout
    )
    assert sample.objections(live) == []
    assert report(dump)["verdict"] == live["verdict"]
