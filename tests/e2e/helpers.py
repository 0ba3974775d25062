"""Runs the product as a user does."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from runner import Sample, UnavailableError

from schemas import validated

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
FIXTURES = ROOT / "tests/fixtures"
BUILD = ROOT / os.environ.get("CUDA_WHY_TEST_BUILD", "build")
CUDA_WHY = BUILD / "bin/cuda-why"
SANITIZED = ROOT / "build-sanitize/bin/cuda-why"
RECORDER = BUILD / "lib/cuda-why/libcuda_why_recorder.so"
TIMEOUT = int(os.environ.get("CUDA_WHY_TEST_TIMEOUT", "240"))
# The plugin in the checkout finds only the library in build/. Each build folder has a copy that finds its own.
PLUGIN = ROOT / "gdb_plugin/cuda_crash.py" if BUILD.name == "build" else BUILD / "share/cuda-why/cuda_crash.py"


def run(*command, **options):
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": TIMEOUT, "check": False, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if "/" not in str(command[0]) and not shutil.which(command[0]):
        raise UnavailableError(f"{command[0]} is not installed; run scripts/install-deps test")
    return subprocess.run([str(word) for word in command], **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def cuda_why(*arguments, **options):
    result = run(CUDA_WHY, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def report(*arguments, **options):
    return validated(json.loads(cuda_why(*arguments, "--json", **options)))


def refusal(*arguments, status=1, **options):
    """The one sentence with which the command turns something down."""
    result = run(CUDA_WHY, *arguments, **options)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1), result
    return result.stderr


def gdb(commands, *arguments, debugger="gdb", plugin=PLUGIN, **options):
    script = [word for command in [f"source {plugin}", *commands] for word in ("-ex", command)]
    options = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
    result = run(debugger, "-q", "-nx", "-batch", *script, *arguments, **options)
    assert result.returncode in (0, 1), result.stdout
    assert "Traceback" not in result.stdout
    assert "Python Exception" not in result.stdout
    return result.stdout


def json_in(output):
    return validated(json.JSONDecoder().raw_decode(output[output.index('{\n  "schema"') :])[0])


def recorded(*command, options=(), prefix=(), **more):
    """Runs a command under `cuda-why run --json` with cores off. The result also has the `reports`."""
    result = run("prlimit", "--core=0", *prefix, CUDA_WHY, "run", "--json", *options, "--", *command, **more)
    result.reports = [json_in(result.stderr[found.start() :]) for found in re.finditer('{\n  "schema"', result.stderr)]
    return result


def log_with_fresh_report(folder):
    """A job's captured output, with today's report of its snapshot in place of the one that it holds."""
    programs_own = (folder / "output.txt").read_text().partition("==== cuda-why: ")[0]
    return f"{programs_own}==== cuda-why: app (pid 1) on node ====\n{cuda_why(folder / '0.json.xz')}"


def essence(diagnosis):
    return diagnosis["group"], *(diagnosis["verdict"][key] for key in ("rule", "confidence", "summary", "fixes"))


def functions(diagnosis):
    return [frame["function"] for frame in diagnosis["frames"]]


def blamed(diagnosis):
    return next(frame for frame in diagnosis["frames"] if frame["blame"])


def environment(**changes):
    return {**os.environ, **{name: str(value) for name, value in changes.items()}}


class Workshop:
    """A folder in which to build and crash a program, with the samples' shell variables."""

    def __init__(self, folder, needs=("cuda",), is_emulated=False):
        self.folder, self.needs, self.is_emulated = folder, list(needs), is_emulated

    def sample(self, **fields):
        return Sample("test program", "", needs=self.needs, is_emulated=self.is_emulated, **fields)

    def build(self, script):
        self.sample(build=f"PROGRAMS={shlex.quote(str(PROGRAMS))}\n{script}").make(self.folder)
        return self

    def shell(self, command):
        return self.sample().shell(command, self.folder)

    def crash(self, command):
        for old in self.folder.glob("core*"):
            old.unlink()
        core, self.output = self.sample(run=command).crash(self.folder)
        assert core, f"{command} did not crash: {self.output}"
        return core
