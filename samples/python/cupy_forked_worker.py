"""A forked worker reads managed memory that its parent allocated."""

import ctypes
import multiprocessing
import sys

import cupy


def work(pointer: int) -> None:
    own = None if pointer else cupy.cuda.malloc_managed(4096)
    ctypes.string_at(own.ptr if own else pointer, 16)


if __name__ == "__main__":
    fixed = "fixed" in sys.argv
    memory = cupy.cuda.malloc_managed(4096)
    context = multiprocessing.get_context("spawn") if fixed else multiprocessing.get_context("fork")
    worker = context.Process(target=work, args=(0 if fixed else memory.ptr,))
    worker.start()
    worker.join()
    sys.exit(worker.exitcode != 0)
