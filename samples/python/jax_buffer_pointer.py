"""Wraps a JAX array's device buffer in a NumPy array."""

import ctypes
import sys

import jax.numpy as jnp
import numpy as np


def total(array: jnp.ndarray) -> float:
    if "fixed" in sys.argv:
        return float(np.asarray(array).sum())
    view = (ctypes.c_float * array.size).from_address(array.unsafe_buffer_pointer())
    return float(np.frombuffer(view, dtype=np.float32).sum())


total(jnp.ones(1024).block_until_ready())
