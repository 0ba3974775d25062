"""For each line of input, trains a small, launch-bound transformer for ten steps, and prints their median in ms."""

import statistics
import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(32, 128, 256).pin_memory()
for _ in sys.stdin:
    times = []
    for _ in range(10):
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = model(batch.cuda(non_blocking=True)).square().mean()
        loss.backward()
        optimiser.step()
        loss.item()
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1000, flush=True)
