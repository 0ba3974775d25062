import re

import pytest
from helpers import PROGRAMS, Workshop, blamed, cuda_why, environment, functions, gdb, json_in, report, run

NO_DEBUG_FILES = ("--debug-dir", "/nonexistent")


def line_of(mark):
    lines = (PROGRAMS / "oddities.cpp").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"MARK: {mark}" in line)


@pytest.fixture(scope="module")
def handlers(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("handlers"), needs=[]).build("""
        $COMPILE $PROGRAMS/handlers.cpp -o app
        $COMPILE -DWITH_GLOG $PROGRAMS/handlers.cpp -o with-glog -lglog""")


@pytest.mark.parametrize(
    "command",
    ["app raise", "app alternate-stack", "app raise-blocked", "app abort", "with-glog main", "with-glog on-thread"],
)
def test_the_first_fault_is_diagnosed(command, handlers):
    diagnosis = report(handlers.crash(f"./{command}"), *NO_DEBUG_FILES)
    assert functions(diagnosis)[0] == "faulty()"
    expected = {"signal": "SIGSEGV", "address": "0x28", "access": "write", "handled": True}
    assert {key: diagnosis["fault"][key] for key in expected} == expected


def test_a_fault_inside_a_timer_handler_is_the_handlers_own(handlers):
    diagnosis = report(handlers.crash("./app timer"))
    assert functions(diagnosis)[0] == "faulty_handler(int)"
    assert "main" in functions(diagnosis)
    assert not diagnosis["fault"]["handled"]


@pytest.mark.parametrize(("mode", "address"), [("wild", "0xe"), ("impossible-jump", "0x4141414141414141")])
def test_a_wild_jump_is_unwound(mode, address, oddities):
    diagnosis = report(oddities.crash(f"./app {mode}"))
    assert (diagnosis["fault"]["access"], diagnosis["fault"]["address"]) == ("execute", address)
    assert blamed(diagnosis)["function"] == "jump_to(long)"
    assert functions(diagnosis)[-1] == "_start"


@pytest.mark.parametrize("compiler", ["g++ -g", "g++ -gdwarf-4", "clang++ -g", "g++ -g -gz"])
def test_source_lines_and_inlined_calls(compiler, workshop):
    workshop.build(f"{compiler} -std=c++20 -O2 $CUDA $PROGRAMS/oddities.cpp -o app $CUDART")
    frames = report(workshop.crash("./app inlined"))["frames"]
    assert [(frame["function"], frame["line"]) for frame in frames[:2]] == [
        ("inlined_store(int*)", line_of("inlined store")),
        ("outer_store()", line_of("outer store")),
    ]
    assert frames[0]["file"] == str(PROGRAMS / "oddities.cpp")


def test_a_debug_file_is_found_by_build_id(workshop):
    workshop.build("""
        $COMPILE -g $CUDA $PROGRAMS/oddities.cpp -o app $CUDART -Wl,--build-id=0xabcdef0123
        mkdir -p debug/.build-id/ab && objcopy --only-keep-debug app debug/.build-id/ab/cdef0123.debug && strip app""")
    core = workshop.crash("./app inlined")
    assert report(core)["frames"][0]["line"] is None
    assert report(core, "--debug-dir", workshop.folder / "debug")["frames"][0]["line"] == line_of("inlined store")


def test_debuginfod_is_used_only_when_asked(workshop):
    workshop.build("""
        $COMPILE -g $CUDA $PROGRAMS/oddities.cpp -o app $CUDART -Wl,--build-id=0xabcdef0123
        mkdir -p server/buildid/abcdef0123
        objcopy --only-keep-debug app server/buildid/abcdef0123/debuginfo && strip app""")
    core, folder = workshop.crash("./app inlined"), workshop.folder
    variables = environment(DEBUGINFOD_URLS=f"file://{folder}/server", DEBUGINFOD_CACHE_PATH=folder / "cache")
    assert report(core, env=variables)["frames"][0]["line"] is None
    assert report(core, "--debuginfod", env=variables)["frames"][0]["line"] == line_of("inlined store")


def test_all_threads_match_eu_stack(oddities):
    core = oddities.crash("./app threads")
    diagnosis = report(core)
    stacks = [diagnosis["frames"]] + [thread["frames"] for thread in diagnosis["other_threads"]]
    ours = [[int(frame["pc"], 16) for frame in stack if frame["pc"]] for stack in stacks]
    theirs = run("eu-stack", "-q", "--core", core).stdout.split("TID ")[1:]
    assert len(ours) == 4
    assert sorted(ours) == sorted([int(pc, 16) for pc in re.findall(r"0x\w+", stack)] for stack in theirs)
    assert "and of 2 more" in cuda_why("frames", core)


def test_an_api_frame_lost_to_a_tail_call_is_named(workshop):
    workshop.needs += ["cudart_10_1"]
    workshop.build(
        "$COMPILE $PROGRAMS/oddities.cpp -o app -L$cudart_10_1/lib -Wl,-rpath,$cudart_10_1/lib -lcudart $CUDA"
    )
    core = workshop.crash("./app tail-call")
    frames = report(core)["frames"]
    assert "__cudaUnregisterFatBinary" not in run("eu-stack", "--core", core).stdout
    assert frames[0]["label"] == "CUDA runtime internals, under __cudaUnregisterFatBinary"
    assert [frame["function"] for frame in frames if frame["function"]][:2] == [
        "__cudaUnregisterFatBinary",
        "unregister()",
    ]


def test_a_static_runtime_is_labelled(workshop):
    workshop.build("$COMPILE $CUDA $PROGRAMS/oddities.cpp -o app -lcudart_static; strip app -o stripped")
    diagnosis = report(workshop.crash("./app bad-argument"))
    assert diagnosis["frames"][0]["function"] is None
    assert diagnosis["frames"][0]["label"] == "CUDA runtime internals, under cudaRuntimeGetVersion"
    assert blamed(diagnosis)["function"] == "main"
    stripped = report(workshop.crash("./stripped bad-argument"))
    assert "static CUDA runtime" in stripped["frames"][0]["label"]
    assert stripped["verdict"]["cause"] == "unknown"


@pytest.mark.parametrize("debug_files", [(), NO_DEBUG_FILES])
@pytest.mark.parametrize(
    ("command", "phase"),
    [
        ("WHEN=construct ./linked", "during static initialisation"),
        ("WHEN=construct ./loader ./libglobal.so", "during static initialisation"),
        ("WHEN=construct ./whole", "during static initialisation"),
        ("WHEN=destruct ./linked", "during exit"),
        ("WHEN=destruct ./whole", "during exit"),
        ("WHEN=destruct ./loader ./libglobal.so", "during dlclose"),
    ],
)
def test_the_phase_is_recognised_in_stripped_code(command, phase, debug_files, tmp_path):
    workshop = Workshop(tmp_path, needs=[]).build("""
        echo 'int main() {}' > main.cpp
        $SHARED -s $PROGRAMS/lifetime_library.cpp -o libglobal.so
        $COMPILE -s main.cpp -o linked ./libglobal.so
        $COMPILE -s main.cpp $PROGRAMS/lifetime_library.cpp -o whole
        $COMPILE -s $PROGRAMS/open_and_close.cpp -o loader""")
    diagnosis = report(workshop.crash(f"env {command}"), *debug_files)
    assert diagnosis["headline"].endswith(phase)
    assert (diagnosis["finalisation"] is not None) == (command == "WHEN=destruct ./linked")


@pytest.mark.parametrize("mode", ["inlined", "smash"])
def test_main_is_not_taken_for_an_initialiser(mode, oddities):
    assert "during" not in report(oddities.crash(f"./app {mode}"), *NO_DEBUG_FILES)["headline"]


@pytest.mark.parametrize(
    ("mode", "region", "cause"),
    [
        ("overrun", "past-buffer", "not-cuda"),
        ("freed", "released-block", "not-cuda"),
        ("reserved", "inaccessible", "not-cuda"),
        ("huge-frame", "stack-guard", "stack-overflow"),
        ("newest-cpu", None, "unsupported-instruction"),
    ],
)
def test_what_the_fault_address_points_into(mode, region, cause, oddities):
    from_core = report(oddities.crash(f"./app {mode}"))
    live = json_in(gdb(["run", "cuda-why --json"], "--args", oddities.folder / "app", mode))
    for diagnosis in (from_core, live):
        assert (diagnosis["fault"]["region"], diagnosis["verdict"]["cause"]) == (region, cause)


@pytest.mark.parametrize(
    ("mode", "messages"),
    [
        ("throw 'disk is full'", [("exception", "Custom", "disk is full")]),
        ("rethrow", [("exception", "std::out_of_range", "row 7")]),
        ("throw-int", [("exception", "int", "")]),
        ("abort", []),
    ],
)
def test_last_words(mode, messages, oddities):
    diagnosis = report(oddities.crash(f"./app {mode}"), *NO_DEBUG_FILES)
    assert [(each["origin"], each["type"], each["text"]) for each in diagnosis["messages"]] == messages
    assert diagnosis["verdict"]["cause"] == "not-cuda"


def test_a_failed_assertion_is_quoted(oddities):
    assert "Assertion `argc == 99' failed" in cuda_why(oddities.crash("./app assert"))


def test_a_signal_from_outside_blames_no_code(oddities):
    diagnosis = report(oddities.crash("timeout -s SEGV 0.5 ./app sleep"))
    assert "another process sent" in diagnosis["verdict"]["summary"]
    assert not any(frame["blame"] for frame in diagnosis["frames"])


@pytest.mark.parametrize(
    "how",
    [
        'throw std::runtime_error("no shard")',
        'std::rethrow_exception(std::make_exception_ptr(std::runtime_error("no shard")))',
    ],
)
def test_an_exception_is_read_under_llvms_library_too(how, tmp_path):
    (tmp_path / "main.cpp").write_text(f"#include <exception>\n#include <stdexcept>\nint main() {{ {how}; }}")
    workshop = Workshop(tmp_path, needs=[]).build("clang++ -stdlib=libc++ main.cpp -o app")
    expected = [{"origin": "exception", "type": "std::runtime_error", "text": "no shard", "survived": False}]
    assert report(workshop.crash("./app"))["messages"] == expected
    assert report("-", input=workshop.output)["messages"] == expected


def test_a_library_whose_data_shares_its_first_page(tmp_path):
    """With 64 KiB pages, that is so for most small libraries."""
    workshop = Workshop(tmp_path, needs=[]).build("""
        echo 'int* where; void store() { *where = 1; }' |
          $SHARED -x c++ - -o libsmall.so -Wl,-z,noseparate-code,-z,norelro
        echo 'void store(); int main() { store(); }' | $COMPILE -x c++ - -o app -L. -lsmall -Wl,-rpath,$PWD""")
    diagnosis = report(workshop.crash("./app"))
    assert functions(diagnosis)[:2] == ["store()", "main"]
    assert sum(each["path"].endswith("libsmall.so") for each in diagnosis["libraries"]) == 1
