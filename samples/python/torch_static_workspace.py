"""An extension that is built on the fly has a static object that outlives CUDA."""

import ctypes
import sys
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

source = str(Path(__file__).with_name("workspace.cpp"))
extension = ctypes.CDLL(load("workspace", [source], extra_cflags=["-g"], with_cuda=True, is_python_module=False))

torch.ones(1, device="cuda")
extension.reserve()
if "fixed" in sys.argv:
    extension.release()
