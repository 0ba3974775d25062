"""An index is out of range on the GPU. The error ends the process when pinned memory is next released."""

import sys

import torch


def step(index: int) -> None:
    staged = torch.ones(1024).pin_memory()
    table = staged.to("cuda", non_blocking=True)
    try:
        table[torch.tensor([index], device="cuda")].sum().item()
    except RuntimeError:
        print("skipping this batch")
    del staged


step(5 if "fixed" in sys.argv else 5000)
