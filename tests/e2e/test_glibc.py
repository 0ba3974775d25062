"""Real releases of glibc, whose malloc and loader each keep their state differently."""

import re

import pytest
from helpers import Workshop, report, run
from runner import dependency

SYSROOT = "x86_64-conda-linux-gnu/sysroot"
FOLDERS = {"2_17": f"{SYSROOT}/lib64", "2_28": f"{SYSROOT}/lib64", "newest": "usr/lib/x86_64-linux-gnu", "own": None}


@pytest.fixture(scope="module", params=FOLDERS)
def glibc(request, tmp_path_factory):
    """One program, made for the oldest, and tied to each in turn."""
    name = request.param
    folder = dependency(f"glibc_{name}") / FOLDERS[name] if FOLDERS[name] else "/lib/x86_64-linux-gnu"
    banner = run(f"{folder}/ld-linux-x86-64.so.2", "--library-path", folder, f"{folder}/libc.so.6").stdout
    minor = int(re.search(r"version 2\.(\d+)", banner)[1])
    assert minor == int(name[2:]) if name[0] == "2" else minor >= {"own": 31, "newest": 42}[name]
    return Workshop(tmp_path_factory.mktemp("glibc"), needs=["glibc_2_17", "wheel_toolchain", "cudart_10_2"]).build(f"""
        mkdir lib; ln -s $wheel_toolchain/lib/lib{{stdc++.so.6,gcc_s.so.1}} lib
        $wheel_toolchain/bin/x86_64-conda-linux-gnu-gcc --sysroot $glibc_2_17/{SYSROOT} -O2 -s -pthread \
          $PROGRAMS/layouts.cpp -o app $cudart_10_2/lib/libcublasLt.so.10 -Wl,--allow-shlib-undefined
        patchelf --set-interpreter {folder}/ld-linux-x86-64.so.2 app
        patchelf --force-rpath --set-rpath {folder}:$PWD/lib:$cudart_10_2/lib app
        echo {folder}:$PWD/lib > folders""")


@pytest.mark.parametrize("where", ["", "on-thread"])
@pytest.mark.parametrize("state", ["live", "freed", "freed-to-bin"])
def test_handle_state(state, where, glibc):
    core = glibc.crash(f"env LD_LIBRARY_PATH=$(cat folders) ./app {state} {where}")
    diagnosis = report(core, "--debug-dir", "/nonexistent")
    (handle,) = diagnosis["handles"]
    assert (handle["address"], handle["state"]) == (glibc.output.split()[1], state.split("-")[0])
    verdict = diagnosis["verdict"]
    assert (verdict["rule"].startswith("stale-handle") and verdict["confidence"] == "certain") == (state != "live")


def test_the_cpus_features(glibc):
    core = glibc.crash("qemu-x86_64 -cpu Nehalem -E LD_LIBRARY_PATH=$(cat folders) $PWD/app newest-cpu")
    verdict = report(core)["verdict"]
    assert (verdict["cause"], verdict["confidence"]) == ("unsupported-instruction", "certain")
    assert "lacks AVX2" in " ".join(verdict["evidence"])
