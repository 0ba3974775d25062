"""A tensor is freed while a queued host callback still needs it."""

import sys
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

load(
    "row_sums",
    [str(Path(__file__).with_name("row_sums.cpp"))],
    extra_cflags=["-g"],
    with_cuda=True,
    is_python_module=False,
)

torch.cuda._sleep(500_000_000)  # Earlier work on the stream.
rows = torch.ones(64 << 20)
torch.ops.row_sums.queue(rows)
if "fixed" in sys.argv:
    torch.cuda.synchronize()
del rows
torch.cuda.synchronize()
