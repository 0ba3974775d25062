"""A job of gloo ranks, in which rank 1 goes wrong in the way that the argument names."""

import ctypes
import datetime
import os
import sys
import time

import torch
import torch.distributed as dist


def go_wrong(mistake):
    if mistake == "raises":
        raise KeyError("shard 7")
    if mistake == "faults":
        ctypes.string_at(0)
    if mistake == "stalls":
        time.sleep(600)
    if mistake == "late":
        time.sleep(7)


def move_on():
    time.sleep(600)


dist.init_process_group("gloo")
impatient = dist.new_group(timeout=datetime.timedelta(seconds=5)) if sys.argv[1] == "stalls" else None
for step in range(4):
    if step == 2 and os.environ["RANK"] == "1":
        go_wrong(sys.argv[1])
        if sys.argv[1] == "late":
            move_on()
    if step == 2 and sys.argv[1] == "late":
        ctypes.CDLL("./watchdog.so").start_watchdog(dist.get_rank(), 1, 8)
    dist.all_reduce(torch.ones(4), group=impatient if step == 2 else None)
    print(f"step {step} loss 0.5", flush=True)
