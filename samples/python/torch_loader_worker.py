"""A DataLoader worker reads through a bad pointer. Run it under torchrun."""

import ctypes
import sys

import torch


def load(batch: list[int]) -> list[int]:
    if "fixed" not in sys.argv:
        ctypes.string_at(8)
    return batch


torch.zeros(1, device="cuda")
print(list(torch.utils.data.DataLoader(range(4), num_workers=1, collate_fn=load)))
