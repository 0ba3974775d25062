"""The reports of the five founding crashes, and that what they advise is a cure."""

import re
import shutil

import pytest
from helpers import blamed, cuda_why, gdb, report
from runner import load


def run_in(name, core, command):
    return load("host")[name].shell(f"ulimit -c 0; {command}", core.parent).returncode


def advice(diagnosis, pattern):
    return re.search(pattern, "\n".join(diagnosis["verdict"]["fixes"])).group(0)


def test_unlinked_pool_is_explained(crashed):
    core = crashed("unlinked-pool")
    for text in (cuda_why(core), gdb(["run", "cuda-why"], core.parent / "app")):
        assert "SIGSEGV reading 0x18 in libcudart 10.2.89, during exit" in text
        assert "Cause: teardown-order (certain)" in text
        assert "finalised libcudart.so.10.2 (2nd) before libpool.so (3rd)" in text
        assert "does not depend on libcudart.so.10.2" in text
        assert "Link it with -lcudart" in text
    assert len(cuda_why(core).splitlines()) <= 24
    assert [frame["offset"] for frame in report(core)["frames"][:3]] == ["0x1e23e", "0x2370b", "0x502d0"]


def test_unlinked_pool_is_cured_by_each_workaround(crashed, tmp_path):
    core = crashed("unlinked-pool")
    diagnosis = report(core)
    assert run_in("unlinked-pool", core, "./app") != 0
    assert run_in("unlinked-pool", core, advice(diagnosis, "LD_PRELOAD=.*") + " ./app") == 0
    shutil.copy(core.parent / "libpool.so", tmp_path)
    patch = advice(diagnosis, "patchelf .*").replace(str(core.parent), str(tmp_path))
    assert run_in("unlinked-pool", core, f"{patch} && LD_LIBRARY_PATH={tmp_path} ./app") == 0


@pytest.mark.parametrize("flags", ["-s", "-DTAIL -s"])
def test_a_stripped_pool_is_still_blamed(flags, workshop):
    """Downloaded libraries have no symbols, and a destructor may end in a tail call that leaves no frame."""
    workshop.needs = ["cudart_10_2"]
    workshop.build(f"""
        sed '{"/asm volatile/d" if "TAIL" in flags else ""}' $HOST/unlinked_pool/pool.cpp > pool.cpp
        $SHARED {flags} pool.cpp -o libpool.so
        $COMPILE -s $HOST/unlinked_pool/main.cpp -o app -L$cudart_10_2/lib -lcudart -L. -lpool \
          -Wl,-rpath,$cudart_10_2/lib:$PWD""")
    diagnosis = report(workshop.crash("./app"), "--debug-dir", "/nonexistent")
    assert (diagnosis["verdict"]["cause"], diagnosis["verdict"]["confidence"]) == ("teardown-order", "certain")
    assert blamed(diagnosis)["library"] == "libpool.so"
    assert "The bug is in libpool.so" in diagnosis["verdict"]["fixes"][0]


def test_mixed_cublas_names_the_entry_and_is_cured(crashed):
    core = crashed("mixed-cublas")
    diagnosis, wrong = report(core), core.parent / "cuda-11.0/lib64"
    assert diagnosis["verdict"]["fixes"][0] == f"Take {wrong} out of LD_LIBRARY_PATH."
    assert [frame["function"] for frame in diagnosis["frames"][:3]] == [None, "free_gemm_select", "cublasDestroy_v2"]
    assert run_in("mixed-cublas", core, f"LD_LIBRARY_PATH={wrong} {advice(diagnosis, 'LD_PRELOAD=.*')} ./app") == 0


def test_exit_handler_names_the_library_that_is_off_the_stack(crashed):
    core = crashed("exit-handler")
    diagnosis, cache = report(core), core.parent / "torch_extensions/scale"
    assert [frame["offset"] for frame in diagnosis["frames"][:3]] == ["0x239b8", "0x241a3", "0x248a5"]
    assert {frame["label"] for frame in diagnosis["frames"][:3]} == {"CUDA runtime's own exit handler"}
    assert diagnosis["verdict"]["confidence"] == "possible"
    assert any(
        f"{cache}/scale.so registers" in line and "10.1.243" in line for line in diagnosis["verdict"]["evidence"]
    )
    assert advice(diagnosis, "rm -r .*") == f"rm -r {cache}"


def test_old_cpu_names_the_instruction_and_the_cpu(crashed):
    verdict = report(crashed("old-cpu"))["verdict"]
    assert verdict["confidence"] == "certain"
    assert "roundsd" in verdict["evidence"][0]
    assert verdict["evidence"][1] == "The crashed CPU (AMD family 16 model 2) lacks SSE4.1."


def test_freed_callback_is_labelled(crashed):
    labels = [frame["label"] for frame in report(crashed("callback-freed-stand-in"))["frames"][:3]]
    assert labels == ["host callback", "CUDA driver's callback thread", "CUDA driver's callback thread"]
