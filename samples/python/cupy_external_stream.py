"""Keeps using a stream's raw pointer after the CuPy stream that owned it has been collected."""

import sys

import cupy


def wait_for(pointer: int) -> None:
    cupy.cuda.runtime.streamSynchronize(pointer)


cupy.zeros(1)
stream = cupy.cuda.Stream()
pointer = stream.ptr
if "fixed" not in sys.argv:
    del stream
wait_for(pointer)
