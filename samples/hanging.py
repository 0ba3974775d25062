"""Runs the samples of hangs.toml, which do not end soon by themselves."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from runner import Sample

PATIENCE = 100  # Seconds.


def family(pid: int) -> list[int]:
    children = []
    with contextlib.suppress(OSError):  # The process may end at any moment, and so may each thread.
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                children += path.read_text().split()
    return [pid, *(each for child in children for each in family(int(child)))]


class Job:
    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self.process, self.pid, self.log = process, process.pid, log

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_for(self, words: str, count: int = 1) -> str:
        deadline = time.monotonic() + PATIENCE
        while self.output().count(words) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"it never said {words!r}:\n{self.output()}")
            if self.process.poll() is not None:
                deadline = min(deadline, time.monotonic() + 3)
            time.sleep(0.05)
        return self.output()


@contextlib.contextmanager
def started(sample: Sample, folder: Path, prefix: str = "") -> Iterator[Job]:
    """Gives the sample once it is about to hang, and then kills all its processes."""
    log = folder / f"{sample.name}.log"
    with log.open("w") as output:
        command = ["bash", "-c", f"exec {prefix} {sample.run}"]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=folder, env=sample.environment(folder), **streams)
    try:
        job = Job(process, log)
        job.wait_for("ready", 3 if "nproc-per-node" in sample.run else 1)
        yield job
    finally:
        for pid in family(process.pid) if process.poll() is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()


def looks(cuda_why: Path, pid: int, count: int, at_once: int = 10) -> list[dict[str, Any]]:
    """The reports of `cuda-why --pid`. A look mostly sleeps, so several overlap."""

    def look(number: int) -> dict[str, Any]:
        time.sleep(number % at_once / at_once if number < at_once else 0)
        return dict(json.loads(subprocess.check_output([cuda_why, "--pid", str(pid), "--json"])))

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(look, range(count)))
