"""The installed forms, outside the checkout, and the builds of each type and compiler."""

import functools
import os
import re
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import CUDA_WHY, FIXTURES, ROOT, SANITIZED, Workshop, cuda_why, environment, gdb, run
from runner import dependency

SUBCOMMANDS = ["frames", "libs", "handles", "batch", "run", "try", "check", "gdb", "explain"]
BUILD_TIME = 2400
# Optimising the two long builds takes minutes more. An empty CMAKE_ARGS tests them just as they are shipped.
CMAKE_ARGS = os.environ.get("CMAKE_ARGS", "-DCMAKE_CXX_FLAGS_RELEASE=-O0")


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(*command, **variables):
    """At the lowest priority, so that it takes the time that other tests leave. Up to two run at once."""
    jobs = max(2, len(os.sched_getaffinity(0)) // 2)
    env = environment(CMAKE_BUILD_PARALLEL_LEVEL=str(jobs), CMAKE_ARGS=CMAKE_ARGS, **variables)
    succeed("nice", "-n", "19", *command, timeout=BUILD_TIME, env=env)


def pip_install(folder, requirement, **variables):
    succeed(sys.executable, "-m", "venv", folder)
    build(folder / "bin/pip", "install", "-q", requirement, **variables)
    return folder


def build_wheel(folder):
    dependency("wheel_toolchain")
    build(ROOT / "scripts/build-wheel", folder)
    return next(folder.glob("*-py3-none-manylinux_2_28_x86_64.whl"))


def build_from_git(folder):
    """The working tree as it is now, committed to a repository that is then removed.

    It is clang++'s Release build.
    """
    source = folder / "source"
    for name in succeed("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    Workshop(source, needs=[]).build(
        "git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm copy"
    )
    clang = {"CXX": "clang++", "SKBUILD_CMAKE_DEFINE": "CUDA_WHY_WERROR=ON"}
    huge_pages = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # As in scripts/common.sh.
    prefix = pip_install(folder / "prefix", f"git+file://{source}", **clang, **huge_pages)
    shutil.rmtree(source)
    return prefix


# Each fixture that takes minutes, and the build that it waits for.
LONG_BUILDS = {
    "wheel": build_wheel,
    "from_wheel": build_wheel,
    "from_git": build_from_git,
}


def builds_needed_by(test):
    form = test.callspec.params.get("form") if hasattr(test, "callspec") else None
    return {LONG_BUILDS[name] for name in [*test.fixturenames, form] if name in LONG_BUILDS}


@pytest.fixture(scope="module", autouse=True)
def builds(request, tmp_path_factory):
    """Starts together those that the selected tests need. Alone, each leaves a core idle as it installs and links."""
    tests = [test for test in request.session.items if test.module is request.module]
    needed = {each for test in tests for each in builds_needed_by(test)}
    with ThreadPoolExecutor() as pool:
        yield {each: pool.submit(each, tmp_path_factory.mktemp(each.__name__)) for each in needed}


@pytest.fixture(scope="module")
def wheel(builds):
    return builds[build_wheel].result()


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return pip_install(tmp_path_factory.mktemp("from_wheel"), wheel)


@pytest.fixture(scope="module")
def from_git(builds):
    return builds[build_from_git].result()


@pytest.fixture(scope="module")
def from_cmake(tmp_path_factory):
    """Moved after it was installed."""
    folder = tmp_path_factory.mktemp("from_cmake")
    succeed("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def from_sanitized():
    """clang++'s unoptimised build."""
    return SANITIZED.parents[1]


@functools.cache
def answer_of(*command):
    result = run(*command)
    return result.returncode, result.stdout


# The sanitized build is there already, and is compared while the others are made.
@pytest.mark.parametrize("form", ["from_sanitized", "from_git", "from_wheel"])
def test_every_build_gives_the_answers_of_the_default_one(form, request, crashed):
    command = request.getfixturevalue(form) / "bin/cuda-why"
    logs = sorted(FIXTURES.rglob("*.txt"))[::8]
    cores = [crashed(name) for name in ("descriptor-twice", "unlinked-pool")]
    assert len(logs) > 5
    for arguments in (["batch", FIXTURES, "--json"], *([each] for each in logs + cores), ["check", CUDA_WHY]):
        assert answer_of(command, *arguments) == answer_of(CUDA_WHY, *arguments), arguments


@pytest.mark.parametrize("form", ["from_cmake", "from_wheel", "from_git"])
def test_the_command_the_recorder_and_the_plugin(form, request, crashed, tmp_path):
    prefix, core = request.getfixturevalue(form), crashed("descriptor-twice")
    command, app = tmp_path / "link", core.with_name("app")
    command.symlink_to(prefix / "bin/cuda-why")
    assert succeed(command, "--version") == cuda_why("--version")
    assert succeed(command, core) == cuda_why(core)
    assert "destroyed again" in run("prlimit", "--core=0", command, "run", "--", app).stderr
    output = succeed(
        command,
        "gdb",
        "-nx",
        "-batch",
        "-ex",
        "cuda-why record on",
        "-ex",
        "run",
        "-ex",
        "cuda-why",
        "-ex",
        "cuda-why libs",
        app,
    )
    assert "destroyed again" in output
    assert f"{prefix}/lib/cuda-why/libcuda_why_recorder.so" in output
    (tmp_path / ".gdbinit").write_text(succeed(command, "gdb", "--print-init"))
    assert "stale-handle (certain)" in succeed(
        "gdb", "-batch", "-ex", "cuda-why", app, core, env=environment(HOME=tmp_path, XDG_CONFIG_HOME=tmp_path)
    )
    for part in ("man/man1/cuda-why.1", "bash-completion/completions/cuda-why", "cuda-why/schemas/report.schema.json"):
        assert (prefix / "share" / part).exists()


def test_the_c_api_is_found_by_cmake(from_cmake, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(cuda-why 0.1 REQUIRED)
        add_executable(user user.c)
        target_link_libraries(user cuda-why::cuda_why)""")
    (tmp_path / "user.c").write_text("""#include <cuda_why.h>
        #include <stdio.h>
        int main(int argc, char** argv) {
          return fputs(cuda_why_report(cuda_why_load(argv[1]), "diagnosis", 0), stdout) < 0;
        }""")
    succeed("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={from_cmake}")
    succeed("cmake", "--build", tmp_path / "build")
    snapshot = ROOT / "tests/fixtures/unlinked-pool.json"
    assert succeed(tmp_path / "build/user", snapshot) == cuda_why(snapshot)


def test_the_wheel_has_a_notice_for_what_it_bundles(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    notices = {re.sub(r"-\d.*", "", name.split("/")[-2]) for name in names if "/notices/" in name}
    assert {"elfutils", "fmt", "re2", "zstd", "lz4-c", "nlohmann_json", "cli11"} <= notices
    assert any("zydis" in notice for notice in notices)
    assert [name for name in names if name.endswith("MISSING")] == []


def test_the_wheel_on_glibc_2_28_with_nothing_else(from_wheel, tmp_path):
    toolchain, root = dependency("wheel_toolchain"), tmp_path / "root"
    Workshop(tmp_path).build(f"""
        mkdir -p root/{{lib64,proc,dev,opt/lib,opt/bin}}; cd root
        glibc={toolchain}/x86_64-conda-linux-gnu/sysroot/lib64
        cp -L $glibc/{{ld-linux-x86-64.so.2,lib{{c,m}}.so.6,libdl.so.2,libpthread.so.0,librt.so.1}} lib64
        cp -L {toolchain}/lib/lib{{stdc++.so.6,gcc_s.so.1}} lib64
        cp -r {from_wheel}/lib/cuda-why opt/lib; cp {from_wheel}/bin/cuda-why opt/bin
        g++() {{ {toolchain}/bin/x86_64-conda-linux-gnu-g++ "$@" -ldl; }}; export -f g++
        $STAND_INS/cuda.sh
        $COMPILE $CUDA $GPU/stream_after_reset.cpp -o app -L. -l:libcudart.so.13 -Wl,-z,now,-rpath,/
        $COMPILE $PROGRAMS/signals.cpp -o signals""")

    def inside(command):
        mounts = f"mount --rbind /proc {root}/proc && mount --rbind /dev {root}/dev"
        script = f"ulimit -c 0; {mounts} && exec /usr/sbin/chroot {root} {command}"
        return run("unshare", "--map-root-user", "--mount", "sh", "-c", script)

    assert "version 2.28" in run("strings", root / "lib64/libc.so.6").stdout
    assert "destroyed by cudaDeviceReset in sample" in inside("/opt/bin/cuda-why run -- /app").stderr
    assert "stack-overflow (certain)" in inside("/opt/bin/cuda-why run -- /signals overflow-on-thread").stderr
    assert inside("/opt/bin/cuda-why check /signals").stdout.startswith("No hazard")


@pytest.mark.parametrize("release", ["oldest", "newest"])
def test_other_releases_of_gdb(release, from_wheel, crashed):
    debugger, core = dependency(f"gdb_{release}") / "bin/gdb", crashed("unlinked-pool")
    for plugin in (ROOT / "gdb_plugin/cuda_crash.py", from_wheel / "share/cuda-why/cuda_crash.py"):
        options = {"debugger": debugger, "plugin": plugin}
        for output in (
            gdb(["cuda-why", "bt"], core.with_name("app"), core, **options),
            gdb(["run", "cuda-why", "bt"], core.with_name("app"), **options),
        ):
            assert "Cause: teardown-order (certain)" in output
            assert "[libcudart 10.2.89, CUDA runtime internals, under cudaStreamDestroy]" in output
        steps = [
            "cuda-why record on",
            "run",
            "cuda-why",
            "help cuda-why",
            "complete cuda-why record of",
            "complete cuda-why explain stale-h",
        ]
        output = gdb(steps, crashed("descriptor-twice").with_name("app"), **options)
        assert all(
            words in output
            for words in ("destroyed again", "cuda-why handles --", "record off\n", "explain stale-handle\n")
        )


def options_of(*subcommand):
    return set(
        re.findall(
            r"(?<![\w-])--[a-z-]+", "\n".join(re.findall(r"^ +-\S+", cuda_why(*subcommand, "--help"), re.MULTILINE))
        )
    )


def complete(*words):
    script = f"""source {ROOT}/packaging/completion.bash
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cuda_why; echo "${{COMPREPLY[@]}}"; """
    return set(succeed("bash", "-c", script, "bash", CUDA_WHY, *words, cwd=ROOT / "schemas").split())


@pytest.mark.parametrize("subcommand", [[], *([name] for name in SUBCOMMANDS if name != "explain")])
def test_the_man_page_and_completion_know_every_option(subcommand):
    page = (ROOT / "packaging/cuda-why.1").read_text().replace("\\-", "-")
    options = options_of(*subcommand)
    assert len(options) > 1
    assert [word for word in [*options, *subcommand] if word not in page] == []
    assert complete(*subcommand, "--") - {"--", "--args"} == options


def test_completion_of_words():
    assert complete("") >= {*SUBCOMMANDS, "report.schema.json"}
    assert complete("explain", "sta") == {"stale-handle", "stack-overflow"}
    assert complete("check", "--gpu", "sm_9") == {"sm_90"}
    assert "sleep" in complete("run", "--", "slee")
    assert complete("run", "--", "python", "--") == set()
