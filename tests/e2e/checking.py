"""Runs `cuda-why check`."""

import json
import os

from helpers import CUDA_WHY, environment, run

from schemas import validated

RPATH, RUNPATH = "-Wl,--disable-new-dtags,-rpath,", "-Wl,--enable-new-dtags,-rpath,"


def check(*arguments, cwd=None, **variables):
    result = run(CUDA_WHY, "check", "--json", *arguments, cwd=cwd, env=environment(**variables))
    checked = validated(json.loads(result.stdout))
    assert (result.returncode, result.stderr) == (3 if checked["hazards"] else 0, "")
    return checked


def hazard(*arguments, **options):
    (only,) = check(*arguments, **options)["hazards"]
    assert only["fixes"]
    return only


def is_healthy(*arguments, **options):
    return check(*arguments, **options)["hazards"] == []


def machine_with(folder, *gpus):
    """The variables under which nvidia-smi gives these lines."""
    folder.mkdir()
    (folder / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo '{gpu}'\n" for gpu in gpus))
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}
