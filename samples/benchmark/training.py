"""Usage: training.py STEPS. Prints the median time in milliseconds of a step of a small, launch-bound transformer."""

import statistics
import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(32, 128, 256).pin_memory()
times = []
for _ in range(int(sys.argv[1])):
    start = time.perf_counter()
    optimiser.zero_grad()
    loss = model(batch.cuda(non_blocking=True)).square().mean()
    loss.backward()
    optimiser.step()
    loss.item()
    times.append(time.perf_counter() - start)
print(statistics.median(times[len(times) // 5 :]) * 1000)
