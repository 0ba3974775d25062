"""Reads a CUDA tensor's data_ptr() on the host."""

import ctypes
import sys

import torch


def first_bytes(tensor: torch.Tensor) -> bytes:
    return ctypes.string_at(tensor.data_ptr(), 16)


weights = torch.ones(1024, device="cuda")
first_bytes(weights.cpu() if "fixed" in sys.argv else weights)
