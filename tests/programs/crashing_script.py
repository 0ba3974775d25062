"""Usage: crashing_script.py MODE. Prints its own traceback as JSON, and then crashes in C at the same place."""

import ctypes
import faulthandler
import json
import sys
import threading
import traceback

strlen = ctypes.CDLL(None).strlen


def record():
    print(json.dumps([[f.filename, f.lineno, f.name] for f in reversed(traceback.extract_stack()[:-1])]), flush=True)
    return 8


def größe_数():
    return strlen(record())


def batches():
    yield from map(lambda _: größe_数(), [1])  # noqa: C417 - the call must pass through C.


class Model:
    def __call__(self):
        for _ in range(2):
            total = sum(
                batches(),
            )
        return total


class Late:
    def __del__(self, strlen=strlen):
        strlen(8)


if sys.argv[1] == "faulthandler":
    faulthandler.enable()
if sys.argv[1] == "shutdown":
    late = Late()
elif sys.argv[1] == "thread":
    worker = threading.Thread(target=Model())
    worker.start()
    worker.join()
else:
    Model()()
