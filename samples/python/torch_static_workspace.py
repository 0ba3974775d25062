"""An extension that is built on the fly has a static object that outlives CUDA."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import torch

# Building starts CUDA. As in any second run, the extension is in the cache and is loaded before CUDA starts.
SOURCE = str(Path(__file__).with_name("workspace.cpp"))
BUILD = f"""from torch.utils.cpp_extension import load
load("workspace", [{SOURCE!r}], extra_cflags=["-g"], with_cuda=True, is_python_module=False)"""
subprocess.run([sys.executable, "-c", BUILD], check=True)
extension = ctypes.CDLL(os.path.join(os.environ["TORCH_EXTENSIONS_DIR"], "workspace/workspace.so"))

torch.ones(1, device="cuda")
extension.reserve()
if "fixed" in sys.argv:
    extension.release()
