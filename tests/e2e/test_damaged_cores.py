"""Cores as they really arrive."""

import base64
import gzip
import random
import shutil
import struct

import pytest
from helpers import CUDA_WHY, SANITIZED, Workshop, cuda_why, functions, refusal, report, run
from runner import dependency


@pytest.fixture
def pool(crashed):
    return crashed("unlinked-pool")


def segments(core):
    """Each program header's type, file offset, address and size in the file."""
    (offset,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    return [struct.unpack_from("<I4xQQ8xQ", core, offset + 56 * index) for index in range(count)]


@pytest.mark.parametrize("tool", ["zstd", "lz4", "xz", "gzip"])
def test_compressed(tool, pool, tmp_path):
    packed = run(tool, "-c", pool, text=False, errors=None).stdout
    (tmp_path / "core.bin").write_bytes(packed)
    assert report(tmp_path / "core.bin") == report("-", input=packed, text=False, errors=None) == report(pool)
    (tmp_path / "cut").write_bytes(packed[:12])
    assert "cut short" in refusal(tmp_path / "cut")


def test_compressed_with_the_longest_window(pool):
    packed = run("zstd", "--long=31", input=pool.read_bytes(), text=False, errors=None).stdout
    assert report("-", input=packed, text=False, errors=None) == report(pool)


def test_a_compressed_core_whose_large_segment_is_needed(tmp_path):
    """The middle of a large segment is skipped at first; here the stack is in one."""
    (tmp_path / "main.cpp").write_text("""
        #include <thread>
        [[gnu::noipa]] int deep() {
          volatile char pad[40 << 20];
          pad[0] = 0;
          return *static_cast<volatile int*>(nullptr) + pad[0];
        }
        int main() { std::thread(deep).join(); }""")
    core = Workshop(tmp_path, needs=[]).build("$COMPILE main.cpp -o app").crash("prlimit --stack=100000000 ./app")
    (tmp_path / "packed").write_bytes(run("zstd", "-c", core, text=False, errors=None).stdout)
    assert report(tmp_path / "packed") == report(core)


def test_an_apport_report(pool, tmp_path):
    packed = gzip.compress(pool.read_bytes())
    lines = [base64.b64encode(packed[at : at + 1000]).decode() for at in range(0, len(packed), 1000)]
    head = "ProblemType: Crash\nSignal: 11\nProcMaps:\n 1000-2000 r--p\n"
    (tmp_path / "app.crash").write_text(
        head + "CoreDump: base64\n" + "".join(f" {line}\n" for line in lines) + "Uname: Linux\n"
    )
    assert report(tmp_path / "app.crash") == report(pool)
    (tmp_path / "app.crash").write_text(head)
    assert "no core in it" in refusal(tmp_path / "app.crash")


def test_a_core_cut_short_by_ulimit(pool):
    core = Workshop(pool.parent, needs=[]).crash(f"prlimit --core={pool.stat().st_blocks * 512 - 30_000} ./app")
    diagnosis = report(core)
    assert "cut short" in diagnosis["missing"][0]
    assert (diagnosis["frames"][0]["offset"], diagnosis["verdict"]["confidence"]) == ("0x1e23e", "possible")


@pytest.fixture
def container(tmp_path):
    """A crash whose files then move under another root, with an absolute link on the way to them."""
    home, root = tmp_path / "home", tmp_path / "root"
    shutil.copytree(
        dependency("cudart_10_2") / "lib",
        home / "lib",
        symlinks=True,
        ignore=lambda _, names: [n for n in names if "cudart" not in n],
    )
    core = (
        Workshop(home, needs=[])
        .build("""
        $SHARED $HOST/unlinked_pool/pool.cpp -o libpool.so
        $COMPILE $HOST/unlinked_pool/main.cpp -o app -Llib -lcudart -L. -lpool -Wl,-rpath,$PWD/lib:$PWD""")
        .crash("./app")
    )
    core, before = core.rename(tmp_path / "dump"), report(tmp_path / "dump")
    for library in before["libraries"]:
        if library["path"].startswith("/lib"):
            (root / library["path"][1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library["path"], root / library["path"][1:])
    home.rename(root / "elsewhere")
    (root / str(home)[1:]).parent.mkdir(parents=True)
    (root / str(home)[1:]).symlink_to("/elsewhere")
    return core, root, before


def test_a_sysroot_with_an_absolute_link(container):
    core, root, before = container
    assert report(core, "--sysroot", root)["verdict"] == before["verdict"]


def test_missing_libraries_give_a_partial_answer(container):
    diagnosis = report(container[0])
    assert "libpool.so" in diagnosis["missing"][0]
    assert (diagnosis["frames"][0]["offset"], diagnosis["frames"][0]["version"]) == ("0x1e23e", "10.2.89")
    assert diagnosis["verdict"]["cause"] in ("teardown-order", "unknown")


def test_another_build_is_named_and_never_used(container):
    core, root, _ = container
    Workshop(root / "elsewhere", needs=[]).build("$SHARED -DPool=Impostor $HOST/unlinked_pool/pool.cpp -o libpool.so")
    diagnosis = report(core, "--sysroot", root)
    assert f"another build: {root}/elsewhere/libpool.so" in diagnosis["missing"][0]
    assert "Impostor" not in str(functions(diagnosis))


def test_the_driver_is_found_on_the_host(crashed, tmp_path):
    libraries = report(crashed("callback-freed-stand-in"), "--sysroot", tmp_path)["libraries"]
    assert [
        library["path"].rpartition("/")[2]
        for library in libraries
        if library["file"] == "found" and "/" in library["path"]
    ] == ["libcuda.so.1"]


def test_a_library_deleted_while_it_ran(tmp_path):
    (tmp_path / "lib.cpp").write_text(
        '#include <cstdio>\nextern "C" void run() { std::remove("gone.so"); *static_cast<volatile int*>(nullptr) = 1; }'
    )
    workshop = Workshop(tmp_path, needs=[]).build(
        "$SHARED lib.cpp -o gone.so; mkdir kept; cp gone.so kept; $COMPILE $HOST/load_plugin.cpp -o app"
    )
    core = workshop.crash("./app $PWD/gone.so")
    assert "gone.so" in report(core)["missing"][0]
    assert functions(report(core, "--libs", tmp_path / "kept"))[0].startswith("run")


def test_a_looping_link_map(pool, tmp_path):
    core = bytearray(pool.read_bytes())
    loads = [(offset, address, size) for kind, offset, address, size in segments(core) if kind == 1]
    bias = int(report(pool)["frames"][3]["pc"], 16) - int(report(pool)["frames"][3]["offset"], 16)
    for offset, address, size in loads:  # libpool's link_map starts with its bias, and has its dynamic section third.
        for at in range(0, size - 40, 8):
            first, _, dynamic = struct.unpack_from("<3Q", core, offset + at)
            if first == bias and 0 < dynamic - bias < 1 << 16:
                struct.pack_into("<Q", core, offset + at + 24, address + at)
    (tmp_path / "core").write_bytes(core)
    diagnosis = report(tmp_path / "core")
    assert "list of libraries is damaged" in diagnosis["missing"][0]
    assert diagnosis["verdict"]["cause"] == "teardown-order"


@pytest.mark.parametrize("seed", range(6))
def test_seeded_corruptions_neither_crash_nor_hang(seed, pool, tmp_path):
    original, chance = pool.read_bytes(), random.Random(seed)
    pointers = [
        at
        for at in range(0, len(original) - 8, 8)
        if original[at + 5] in (0x55, 0x56, 0x7F) and original[at + 6 : at + 8] == b"\0\0"
    ]
    _, notes, _, notes_size = segments(original)[0]
    for attempt in range(20):
        core = bytearray(original)
        for _ in range(chance.choice([1, 10, 300])):
            at = chance.choice(pointers) if attempt % 2 else chance.randrange(4, notes + notes_size) & ~3 | 4
            other = chance.choice(pointers)
            core[at : at + 8] = chance.choice([bytes(8), b"\xff" * 8, chance.randbytes(8), original[other : other + 8]])
        (tmp_path / "core").write_bytes(core[: chance.choice([len(core)] * 4 + [chance.randrange(len(core))])])
        result = run(SANITIZED if attempt < 8 else CUDA_WHY, tmp_path / "core", timeout=60)
        assert (result.returncode, result.stderr) == (0, "") or (
            result.returncode == 1 and result.stderr.startswith("cuda-why: ")
        ), result.stderr


def test_an_input_is_never_touched(pool):
    before = pool.stat()
    cuda_why(pool)
    assert (pool.stat().st_mtime_ns, pool.stat().st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)


def test_a_core_whose_list_of_files_was_dropped(crashed, tmp_path):
    core = crashed("small-shm").read_bytes()
    note = struct.pack("<I", 0x46494C45) + b"CORE\0"
    assert core.count(note) == 1
    (tmp_path / "core").write_bytes(core.replace(note, b"\0\0\0\x7fCORE\0"))
    diagnosis = report(tmp_path / "core")
    assert (diagnosis["verdict"]["cause"], diagnosis["verdict"]["confidence"]) == (
        "shared-memory-exhausted",
        "possible",
    )
    assert "no list of mapped files" in " ".join(diagnosis["missing"])


def test_a_short_seeded_fuzzing_run(tmp_path):
    (tmp_path / "main.cpp").write_text("#include <cstdlib>\nint main() { void* p = malloc(9); free(p); free(p); }")
    core = Workshop(tmp_path, needs=[]).build("g++ -w main.cpp -o app").crash("./app")
    (tmp_path / "seeds").mkdir()
    core.rename(tmp_path / "seeds/abort")
    result = run(SANITIZED.with_name("fuzz-core"), "-seed=1", "-runs=60", "seeds", cwd=tmp_path)
    assert result.returncode == 0, result.stderr[-3000:]
