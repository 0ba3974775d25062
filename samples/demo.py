"""Crashes a sample and explains it. Where none can run, explains a saved snapshot instead."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from runner import SAMPLES, Sample, UnavailableError, load

ROOT = SAMPLES.parent
CUDA_WHY = ROOT / "build/bin/cuda-why"
SAVED = "tests/fixtures/unlinked-pool.json"


def explain(sample: Sample, folder: Path) -> None:
    sample.make(folder)
    try:
        core, output = sample.crash(folder)
    except UnavailableError:
        if not shutil.which("gdb"):
            raise
        print(f"\nThe sample {sample.name}, in gdb:\n(gdb) source gdb_plugin/cuda_crash.py\n(gdb) run\n(gdb) cuda-why")
        plugin = ROOT / "gdb_plugin/cuda_crash.py"
        print(
            sample.shell(f"gdb -q -batch -ex 'source {plugin}' -ex run -ex cuda-why --args {sample.run}", folder).stdout
        )
        return
    if not core:
        raise UnavailableError(f"{sample.name} did not crash here: {output.strip()}")
    print(f"\nThe sample {sample.name} crashed.\n$ cuda-why {core.name}\n", flush=True)
    subprocess.run([CUDA_WHY, core], check=True)


def main() -> None:
    samples = load("host")
    names = sys.argv[1:] or ["unlinked-pool", "descriptor-twice"]
    if not set(names) <= set(samples):
        sys.exit(f"The samples are: {', '.join(samples)}")
    for name in names:
        try:
            with tempfile.TemporaryDirectory(prefix="cuda-why-") as folder:
                return explain(samples[name], Path(folder))
        except (UnavailableError, RuntimeError) as error:
            reason = str(error).splitlines()[0]
    print(f"\nNo sample can run here: {reason}.\nThis is a saved snapshot of one.\n$ cuda-why {SAVED}\n", flush=True)
    subprocess.run([CUDA_WHY, ROOT / SAVED], check=True)


if __name__ == "__main__":
    main()
