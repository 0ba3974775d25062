"""Usage: descriptor_script.py LIBRARY. Destroys a real cuBLASLt descriptor twice, in a forked worker."""

import ctypes
import multiprocessing
import sys

library = ctypes.CDLL(sys.argv[1])


def make():
    descriptor = ctypes.c_void_p()
    library.cublasLtMatmulDescCreate(ctypes.byref(descriptor), 68, 0)
    return descriptor


def close(descriptor):
    library.cublasLtMatmulDescDestroy(descriptor)


def work():
    descriptor = make()
    close(descriptor)
    library.cublasLtMatmulDescDestroy(descriptor)


if __name__ == "__main__":
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    print("worker ended with", worker.exitcode)
