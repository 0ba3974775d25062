"""Usage: healthy.py torch|cupy|jax abort|null|killed|fixed. Uses the GPU correctly, then ends for its own reasons."""

import ctypes
import os
import subprocess
import sys

framework, ending = sys.argv[1:]
if framework == "torch":
    import torch

    images = torch.randn(8, 3, 32, 32, device="cuda")
    features = torch.nn.Conv2d(3, 8, 3).cuda()(images).flatten(1)
    print((features @ features.T).sum().item())
elif framework == "cupy":
    import cupy

    matrix = cupy.ones((64, 64))
    print(float((matrix @ matrix).sum()))
else:
    import jax.numpy as jnp

    square = jnp.ones((64, 64))
    print(float((square @ square).sum()))

if ending == "abort":
    os.abort()
elif ending == "null":
    ctypes.string_at(0)
elif ending == "killed":
    subprocess.run(["sh", "-c", f"sleep 0.2; kill -ABRT {os.getpid()}"], check=True)
