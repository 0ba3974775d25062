"""Whether a file's kernels run on a GPU, for what the real nvcc makes."""

import random
import struct

import pytest
from checking import check, hazard, is_healthy, machine_with
from helpers import SANITIZED, Workshop, cuda_why, refusal, run
from runner import dependency

BUILD = "$NVCC -shared -Xcompiler -fPIC -cudart none $PROGRAMS/kernel_extension.cu $CUDART"
CODE_80 = "-gencode arch=compute_80,code=sm_80"
PACKINGS = {
    "plain": "--no-compress",
    "lz4": "-Xfatbin -compress-all --compress-mode=speed",
    "zstd": "-Xfatbin -compress-all --compress-mode=size",
}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    script = [f"{BUILD} {CODE_80} -o sm_80.so", f"{BUILD} -gencode arch=compute_100a,code=sm_100a -o sm_100a.so"]
    script += [f"{BUILD} {CODE_80} -arch=sm_90 {flags} -o {name}.so" for name, flags in PACKINGS.items()]
    return Workshop(tmp_path_factory.mktemp("kernels")).build("\n".join(script)).folder


@pytest.mark.parametrize("packing", PACKINGS)
def test_code_and_ptx_are_found_however_they_are_packed(packing, kernels):
    file = kernels / f"{packing}.so"
    checked = check(file, "--gpu", "sm_120", "--gpu", "8.6")
    assert (checked["hazards"], checked["libraries"][0]["kernels_for"]) == ([], ["sm_80", "sm_90", "compute_90"])
    assert hazard(file, "--gpu", "sm_75")["rule"] == "toolchain-mismatch/no-code"


def test_code_for_one_gpu_alone(kernels):
    assert is_healthy(kernels / "sm_100a.so", "--gpu", "sm_100")
    assert "sm_100a" in hazard(kernels / "sm_100a.so", "--gpu", "sm_103")["evidence"][0]


def test_the_gpus_present_are_the_default(kernels, tmp_path):
    file, h200 = kernels / "sm_80.so", machine_with(tmp_path / "one", "9.0, NVIDIA H200")
    found = hazard(file, **h200)
    assert ("NVIDIA H200" in found["summary"], "TORCH_CUDA_ARCH_LIST=9.0" in found["fixes"][0]) == (True, True)
    assert is_healthy(file, "--gpu", "sm_80", **h200)
    assert is_healthy(file, CUDA_VISIBLE_DEVICES="", **h200)
    assert is_healthy(file, **machine_with(tmp_path / "broken", "Failed to initialize NVML: Unknown Error"))
    mixed = check(file, **machine_with(tmp_path / "two", "8.0, NVIDIA A100", "6.1, Quadro P400"))
    assert (mixed["hazards"], ["Quadro" in each for each in mixed["warnings"]]) == ([], [True])


def test_the_empty_code_that_nvcc_links_in_counts_for_nothing(workshop):
    workshop.build("""echo 'int main() {}' > main.cpp
        $NVCC main.cpp -o none
        $NVCC -c -gencode arch=compute_90,code=sm_90 $PROGRAMS/kernel_extension.cu; $NVCC main.cpp *.o -o some""")
    assert ".nv_fatbin" in run("readelf", "-S", workshop.folder / "none").stdout
    assert is_healthy(workshop.folder / "none", "--gpu", "sm_90")
    assert "has code for sm_90, and" in hazard(workshop.folder / "some", "--gpu", "sm_75")["evidence"][0]


def test_the_code_of_an_old_toolkit(tmp_path):
    """Under another name, since NVIDIA's own libraries are not looked into."""
    copy = tmp_path / "libcolours.so"
    copy.write_bytes((dependency("cudart_10_2") / "lib/libnppicom.so").read_bytes())
    assert {"sm_35", "sm_70", "compute_75"} <= set(check(copy, "--gpu", "sm_90")["libraries"][0]["kernels_for"])


def test_what_cannot_be_read_is_not_a_hazard(kernels, tmp_path):
    whole = (kernels / "zstd.so").read_bytes()
    (tmp_path / "other.so").write_bytes(whole.replace(b"\x28\xb5\x2f\xfd", b"NEW!"))
    checked = check(tmp_path / "other.so", "--gpu", "sm_75")
    assert (checked["hazards"], "not all its kernels could be read" in checked["missing"][0]) == ([], True)


def test_what_only_looks_like_ptx_is_given_up_on(kernels, workshop):
    text = b"\n......." * (1 << 20)
    (workshop.folder / "odd").write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(text)) + text)
    workshop.build(f"objcopy --rename-section .nv_fatbin=.old --add-section .nv_fatbin=odd {kernels}/sm_80.so odd.so")
    assert "not all its kernels" in check(workshop.folder / "odd.so", "--gpu", "sm_90")["missing"][0]


@pytest.mark.parametrize("packing", PACKINGS)
def test_damaged_kernels_are_survived(packing, kernels, tmp_path):
    whole, dice = (kernels / f"{packing}.so").read_bytes(), random.Random(3)
    start = whole.index(b"\x50\xed\x55\xba")
    for attempt in range(12):
        damaged = bytearray(whole)
        for _ in range(10):
            damaged[start + dice.randrange(200 * (attempt + 1))] = dice.randrange(256)
        (tmp_path / "damaged.so").write_bytes(damaged)
        result = run(SANITIZED, "check", tmp_path / "damaged.so", "--gpu", "sm_75")
        assert (result.returncode in (0, 3), result.stderr) == (True, "")


def test_the_summary_and_a_wrong_name(kernels):
    assert "sm_80.so: sm_80\n" in cuda_why("check", kernels / "sm_80.so", "--gpu", "80")
    assert "such as sm_90" in refusal("check", kernels / "sm_80.so", "--gpu", "H100", status=2)
