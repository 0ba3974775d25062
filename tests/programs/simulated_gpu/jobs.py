"""Jobs on the simulated GPU. A comment that names a job marks the line that its report must blame."""

import atexit
import contextlib
import ctypes
import os
import shutil
import sys
import threading

import torch
from torch import MIB, driver
from torch.nn.modules.module import Module


class Model(Module):
    def __init__(self, layers):
        self.layers = layers

    def forward(self, x):
        kept = []
        for _ in range(self.layers):
            kept.append(torch.add(x))
            kept.append(torch.add(x))
            kept.append(torch.add(x))
        return kept


def kept_results():
    torch.cap = 512 * MIB
    seen = []
    while True:
        batch = torch.zeros(4 * MIB)
        seen.append(torch.add(batch))  # kept_results


def kept_activations():
    model, losses = Model(4), []
    while True:
        batch = torch.zeros(256 * MIB)
        losses.append(model(batch))  # kept_activations


def kept_models():
    models, batch = [], torch.zeros(512)
    while True:
        models.append(Model(1).cuda(1024 * MIB))  # kept_models
        models[-1](batch)


def many_shards():
    shards = []
    while True:
        shards.append(Model(1).cuda(1024 * MIB))
        shards[-1].apply(lambda shard: torch.add(shard.weights, 512))


def full_pool():
    import jaxlib

    jaxlib.preallocate(1024 * MIB)
    raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 67108864 bytes.")


def deep_model():
    Model(100)(torch.zeros(256 * MIB))


def long_input():
    for step in range(100):
        torch.zeros(32768 * MIB if step == 40 else 128 * MIB)  # long_input


def mixed_sizes():
    for size in [512, 512, 512, 128 * MIB] * 5 + [32768 * MIB]:
        torch.zeros(size)  # mixed_sizes


def page_table():
    torch.launch("gather", torch.zeros(4096), torch.zeros(512))  # page_table
    torch.fault()
    torch.synchronize()


def growing():
    whole = torch.zeros(MIB)
    while True:
        whole = torch.add(whole, whole.size + 256 * MIB)  # growing


def fragments():
    joins_pieces = "expandable_segments:True" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
    torch.cap = None if joins_pieces else 1024 * MIB
    large, small = [], []
    for _ in range(5):
        torch.Tensor(200 * MIB)
        large.append(torch.Tensor(196 * MIB))
        small.append(torch.Tensor(4 * MIB))  # fragments
    large.clear()
    torch.Tensor(400 * MIB)


def other_process():
    driver.simulate_other_process(ctypes.c_size_t(14336 * MIB))
    torch.Tensor(4096 * MIB)


def other_pool():
    import jaxlib

    jaxlib.preallocate(12288 * MIB)
    torch.Tensor(8192 * MIB)


def backward_pass():
    gradients = []

    def backward():
        ctypes.CDLL(None).prctl(15, b"pt_autograd_0")
        gradients.extend(torch.zeros(1024 * MIB) for _ in range(14))

    worker = threading.Thread(target=backward)
    worker.start()
    worker.join()
    torch.Tensor(3072 * MIB)


def survived_shortage():
    with contextlib.suppress(RuntimeError):
        torch.Tensor(32768 * MIB)
    raise KeyError("label")


def bad_index():
    table, rows = torch.zeros(4096), torch.zeros(512)
    torch.index(table, rows)
    torch.synchronize()
    picked = torch.index(table, rows)  # bad_index
    torch.fault(710)
    torch.launch("scale", torch.add(picked))
    torch.synchronize()


def two_indexings():
    table, rows = torch.zeros(4096), torch.zeros(512)
    torch.index(table, rows)
    torch.index(rows, table)
    torch.fault(710)
    torch.synchronize()


def one_line():
    table, rows = torch.zeros(4096), torch.zeros(512)
    torch.index(torch.index(table, rows), rows)  # one_line
    torch.fault(710)
    torch.synchronize()


def large_tensor():
    torch.launch("scale", torch.Tensor(4096 * MIB))  # large_tensor
    torch.fault()
    torch.synchronize()


def read_on_host():
    first = torch.zeros(512)
    second = torch.zeros(512)  # read_on_host
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(first.address), ctypes.c_size_t(4096), 0)
    ctypes.string_at(second.address, 8)


def own_kernel():
    x = torch.zeros(4096)
    torch.launch("scale", x)  # own_kernel
    torch.add(x)
    torch.fault()
    torch.synchronize()


def two_own_kernels():
    x = torch.zeros(4096)
    torch.launch("scale", x)
    torch.launch("shift", x)
    torch.fault()
    torch.synchronize()


def unwaited_stream():
    x, side = torch.zeros(4096), torch.handle(driver.cuStreamCreate, 1)
    torch.synchronize()
    torch.launch("scale", x, stream=side)  # unwaited_stream
    torch.launch("shift", torch.zeros(512))
    torch.synchronize()
    torch.fault()
    torch.synchronize(side)


def raw_pointer():
    x = torch.zeros(4096)
    address = torch.Tensor(64 * MIB).address
    torch.empty_cache()
    torch.launch("shift", x)
    torch.launch("scale", address)  # raw_pointer
    torch.fault()
    torch.synchronize()


def kernels_overlap():
    return os.environ.get("CUDA_LAUNCH_BLOCKING") != "1"


def two_streams(waits=False):
    table, rows = torch.zeros(4096), torch.zeros(512)
    side, event = torch.handle(driver.cuStreamCreate, 1), torch.handle(driver.cuEventCreate, 0)
    torch.synchronize()
    torch.launch(torch.FILL, rows, stream=side)
    driver.cuEventRecord(event, side)
    if waits:
        driver.cuStreamWaitEvent(None, event, 0)
    torch.index(table, rows)  # two_streams, ordered_streams
    if waits or kernels_overlap():
        torch.fault(710)
    torch.synchronize()


def ordered_streams():
    two_streams(waits=True)


def wrong_sum(is_reused=False):
    """No kernel faults, but the program finds its result wrong."""
    weights, batch = torch.zeros(4096), torch.zeros(512)
    side = torch.handle(driver.cuStreamCreate, 1)
    torch.synchronize()
    torch.launch("_Z4loadPfPKf", batch, weights, stream=side)  # the earlier launch
    if is_reused:
        del batch
        batch = torch.Tensor(512)
    torch.launch("_Z5totalPfPKf", batch, weights)  # the later launch
    torch.synchronize()
    assert not kernels_overlap(), "the sum is wrong"


def reused_early():
    wrong_sum(is_reused=True)


def read_early():
    torch.launch("scale", torch.zeros(512))
    sys.exit(kernels_overlap())


def neighbour():
    table, counts, rows = torch.zeros(4096), torch.zeros(512), torch.zeros(512)
    torch.launch("fill", counts)
    torch.index(table, rows)
    torch.fault(710)
    torch.synchronize()


def overwritten(elements=256):
    """It depends on where its tensors lie, so it would fail in another way under the fence."""
    table = torch.zeros(4096)
    counts = torch.zeros(512)  # the tensor that is overrun
    rows = torch.zeros(512)
    assert rows.address == counts.address + 512
    torch.launch("add", counts, 0, 0, elements, 50)  # overwritten
    torch.index(table, rows)
    torch.fault(710)
    torch.synchronize()


def not_overwritten():
    overwritten(elements=128)


def graph():
    x, side, captured = torch.zeros(4096), torch.handle(driver.cuStreamCreate, 1), ctypes.c_void_p()
    driver.cuStreamBeginCapture_v2(side, 0)
    torch.launch("scale", x, stream=side)  # graph
    driver.cuStreamEndCapture(side, ctypes.byref(captured))
    executable = torch.handle(driver.cuGraphInstantiateWithFlags, captured, 0)
    torch.synchronize()
    driver.cuGraphLaunch(executable, None)
    torch.fault()
    torch.synchronize()


def server(then=lambda: None):
    table = torch.zeros(4096)
    for request in range(5):
        with contextlib.suppress(RuntimeError):
            torch.index(table, torch.zeros(512))  # server, lasting_server, dying_server
            if request == 2:
                torch.fault(710)
            torch.synchronize()
    then()


def lasting_server():
    server(lambda: (print("up", flush=True), sys.stdin.read(), torch.synchronize()))


def dying_server():
    server(torch.synchronize)


def abort_at_exit():
    atexit.register(os.abort)
    bad_index()


def late_dump(end=lambda: ctypes.CDLL(None).exit(0)):
    torch.launch("scale", torch.zeros(512))
    torch.synchronize()
    driver.simulate_late_dump()
    end()


def late_dump_and_quick_exit():
    late_dump(lambda: ctypes.CDLL(None).quick_exit(0))


def ended_in_loop():
    tensors = [torch.zeros(4096), torch.zeros(512)]
    for each in tensors:
        torch.launch("_Z9clear_rowPf", each)  # ended_in_loop
        torch.synchronize()
    abort_with_dump()


def ended_unseen():
    torch.launch("scale", torch.zeros(512))
    abort_with_dump()


def function_named(name):
    scope = {"torch": torch}
    exec(compile(f"def {name}(x): torch.index(x, x)", f"/notebook/{name}.py", "exec"), scope)
    return scope.pop(name)


def redefined():
    """Each function is freed before the next is made, which then gets its address."""
    x = torch.zeros(4096)
    for number in range(40):
        cell = None
        cell = function_named(f"cell{number}")
        torch.synchronize()
        cell(x)
    torch.fault(710)
    torch.synchronize()


def abort_with_dump():
    shutil.copy(os.environ["REAL_DUMP"], os.environ["CUDA_COREDUMP_FILE"].replace("%p", str(os.getpid())))
    os.abort()


def late_dump_in_worker():
    late_dump(lambda: os._exit(0))


def healthy():
    model = Model(2)
    for _ in range(2000):
        model(torch.zeros(4096))
        torch.synchronize()


globals()[sys.argv[1]]()
