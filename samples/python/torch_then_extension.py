"""Uses the GPU, and then runs the extension that it is given."""

import ctypes
import sys

import torch

torch.ones(1, device="cuda")
ctypes.CDLL(sys.argv[1]).run()
