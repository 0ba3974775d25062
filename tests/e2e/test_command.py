import json
import os
import pty
import re
import shutil
import subprocess

import pytest
from helpers import CUDA_WHY, FIXTURES, ROOT, cuda_why, environment, refusal, report, run
from runner import load

SAVED = FIXTURES / "unlinked-pool.json"


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    subprocess.run([CUDA_WHY, *arguments], stdout=theirs, env=environment(TERM="xterm", **variables), check=True)
    try:
        return os.read(ours, 1 << 16).decode()
    finally:
        os.close(ours)
        os.close(theirs)


def test_colour_only_on_a_terminal_that_wants_it():
    assert "\x1b[1;31mSIGSEGV" in on_terminal(SAVED, NO_COLOR="")
    assert "\x1b" not in on_terminal(SAVED, NO_COLOR="1")
    assert "\x1b" not in cuda_why(SAVED)


def test_a_processs_text_cannot_drive_the_terminal(oddities):
    folder = oddities.folder / "\x1b[2J\u202e"
    folder.mkdir(exist_ok=True)
    shutil.copy(oddities.folder / "app", folder)
    core = oddities.crash(f"'{folder}/app' throw 'a\u009b31m'")
    for view in ([], ["libs"], ["frames"], ["--json"]):
        assert not re.search("[\x1b\u202e\u009b]", cuda_why(*view, core))
    assert report(core)["libraries"][0]["path"] == f"{folder}/app"


def test_json_has_the_promised_fields(crashed):
    diagnosis = report(crashed("descriptor-twice"))
    assert diagnosis["schema"] == 1
    assert {"cause", "confidence", "summary", "evidence", "fixes"} <= set(diagnosis["verdict"])
    assert diagnosis["alternatives"] == diagnosis["warnings"] == diagnosis["further"] == []
    assert all({"function", "library", "label"} <= set(frame) for frame in diagnosis["frames"])
    assert all({"path", "version"} <= set(library) for library in diagnosis["libraries"])
    assert {"kind", "address", "state"} <= set(diagnosis["handles"][0])


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["/nonexistent"], "No such file"),
        (["/tmp"], "it is a folder"),
        (["/bin/sh"], "not a core dump"),
    ],
)
def test_unreadable_input(arguments, sentence):
    assert sentence in refusal(*arguments)


@pytest.mark.parametrize(
    "arguments", [[], ["--frobnicate"], ["a", "b"], ["libs"], ["explain", "nonsense"], [SAVED, "--exe", "/none"]]
)
def test_wrong_usage(arguments):
    assert refusal(*arguments, status=2).startswith("cuda-why: ")


def test_a_core_of_another_architecture(crashed, tmp_path):
    core = bytearray(crashed("unlinked-pool").read_bytes())
    core[18] = 21
    (tmp_path / "core").write_bytes(core)
    assert "another architecture (ppc64" in refusal(tmp_path / "core")


def test_a_core_of_a_process_that_had_not_crashed(oddities, tmp_path):
    run("gdb", "-batch", "-ex", "break main", "-ex", "run", "-ex", f"gcore {tmp_path}/core", oddities.folder / "app")
    assert "has not crashed" in refusal(tmp_path / "core")


def test_saving_never_replaces_the_core(crashed):
    core = crashed("unlinked-pool")
    result = run(CUDA_WHY, core, "--save", core)
    assert (result.returncode, core.read_bytes()[:4]) == (1, b"\x7fELF")
    assert "exists and is not a snapshot" in result.stderr


def test_a_snapshot_from_a_later_release(tmp_path):
    (tmp_path / "saved").write_text(json.dumps({**json.loads(SAVED.read_text()), "cuda_why_snapshot": 99}))
    assert "upgrade cuda-why" in refusal(tmp_path / "saved")


def test_every_cause_is_explained_from_the_manual():
    causes = [line.split()[0] for line in cuda_why("explain").splitlines()[1:]]
    sampled = {sample.cause for catalogue in ("host", "gpu") for sample in load(catalogue).values()}
    assert set(causes) == sampled | {"unknown", "setup", "killed", "hang", "library-bug"}  # Those have logs.
    manual = (ROOT / "docs/causes.md").read_text().replace("**", "")
    for cause in causes:
        text = cuda_why("explain", cause)
        assert f"## {text}" in manual
        assert all(part in text for part in ("Mechanism.", "Usual fixes.", "To confirm."))


def test_the_demo_explains_a_snapshot_where_there_is_no_cuda(tmp_path):
    output = run(
        "/usr/bin/python3", ROOT / "samples/demo.py", env={"PATH": "/usr/bin:/bin", "CUDA_WHY_DEPS": str(tmp_path)}
    ).stdout
    assert "saved snapshot" in output
    assert "teardown-order (certain)" in output
