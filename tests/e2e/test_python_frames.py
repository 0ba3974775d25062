import json
import re
import sys
from pathlib import Path

import pytest
from helpers import PROGRAMS, Workshop, blamed, gdb, json_in, report, run
from runner import dependency

SCRIPT = PROGRAMS / "crashing_script.py"
each_version = pytest.mark.parametrize("minor", range(9, 16))


def python(minor):
    return dependency(f"python_3_{minor}") / "bin/python"


def python_frames(diagnosis):
    return [
        [frame["file"], frame["line"], frame["function"]] for frame in diagnosis["frames"] if frame["label"] == "Python"
    ]


@pytest.fixture
def workshop(tmp_path):
    return Workshop(tmp_path, needs=[])


@each_version
@pytest.mark.parametrize("mode", ["plain", "thread", "faulthandler"])
def test_frames_are_those_of_pythons_own_traceback(minor, mode, workshop):
    diagnosis = report(workshop.crash(f"{python(minor)} {SCRIPT} {mode}"))
    assert python_frames(diagnosis) == json.loads(workshop.output.splitlines()[0])
    assert (blamed(diagnosis)["function"], diagnosis["fault"]["address"]) == ("größe_数", "0x8")
    assert diagnosis["python"] == {"version": f"3.{minor}", "shutting_down": False}
    assert not any("_PyEval" in (frame["function"] or "") for frame in diagnosis["frames"])


@pytest.mark.parametrize("mode", ["plain", "thread"])
def test_a_free_threaded_python(mode, workshop):
    diagnosis = report(workshop.crash(f"{dependency('python_free_threaded')}/bin/python {SCRIPT} {mode}"))
    assert python_frames(diagnosis) == json.loads(workshop.output.splitlines()[0])


@each_version
def test_a_stripped_interpreter_that_is_shutting_down(minor, workshop):
    workshop.build(f"strip {python(minor)} -o stripped")
    diagnosis = report(workshop.crash(f"{python(minor)} {SCRIPT} shutdown"), "--exe", workshop.folder / "stripped")
    assert diagnosis["python"]["shutting_down"]
    assert diagnosis["headline"].endswith("while Python was shutting down")
    assert blamed(diagnosis)["function"] == "__del__"


@pytest.mark.parametrize("minor", range(9, 14))
def test_pystack_agrees(minor, workshop):
    core = workshop.crash(f"{python(minor)} {SCRIPT} plain")
    theirs = run(Path(sys.executable).with_name("pystack"), "--no-color", "core", core, python(minor).resolve()).stdout
    lines = [[file, int(line)] for file, line in re.findall(r'File "(.*)", line (\d+)', theirs)]
    # pystack leaves out a function whose name is not ASCII.
    assert [[file, line] for file, line, name in python_frames(report(core)) if name.isascii()] == lines[::-1]


def test_an_older_python_keeps_its_native_frames(workshop):
    diagnosis = report(workshop.crash(f"{python(8)} {SCRIPT} plain"))
    assert (diagnosis["python"], python_frames(diagnosis)) == (None, [])
    assert "_PyEval_EvalFrameDefault" in [frame["function"] for frame in diagnosis["frames"]]


def test_the_users_line_is_blamed_rather_than_the_librarys(workshop):
    (workshop.folder / "train.py").write_text("import ctypes\n\nctypes.string_at(0)\n")
    diagnosis = report(workshop.crash(f"{python(12)} train.py"))
    assert python_frames(diagnosis)[0][2] == "string_at"
    assert (Path(blamed(diagnosis)["file"]).name, blamed(diagnosis)["line"]) == ("train.py", 3)


def test_in_gdb():
    output = gdb(["run", "cuda-why --json"], "--args", python(12), SCRIPT, "thread")
    assert python_frames(json_in(output)) == json.loads(re.search(r"^\[\[.*", output, re.MULTILINE).group(0))
