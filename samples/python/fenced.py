"""Jobs for `run --fence`. The healthy ones print a digest, which must not change. The others make a mistake."""

import hashlib
import os
import sys
from typing import Any

import torch


def small_model() -> Any:
    layers = [torch.nn.Linear(100, 333), torch.nn.GELU(), torch.nn.LayerNorm(333), torch.nn.Linear(333, 7)]
    return torch.nn.Sequential(*layers).cuda()


def train(model: Any) -> Any:
    optimiser = torch.optim.AdamW(model.parameters())
    for _ in range(50):
        optimiser.zero_grad()
        loss = model(torch.randn(37, 100).cuda()).square().mean()
        loss.backward()
        optimiser.step()
    return loss


def training() -> Any:
    return train(small_model())


def compiled() -> Any:
    return train(torch.compile(small_model(), mode="reduce-overhead"))


def serving() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=4001, n_embd=256, n_layer=2, n_head=4)).cuda().half().eval()
    return model.generate(torch.randint(4001, (3, 11)).cuda(), max_new_tokens=40, pad_token_id=0)


def graphs() -> Any:
    return train(torch.cuda.make_graphed_callables(small_model(), (torch.randn(37, 100).cuda(),)))


def two_ranks() -> Any:
    # NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
    os.environ |= {"NCCL_HOSTID": f"host{os.environ['RANK']}", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    torch.distributed.init_process_group("nccl")
    loss = train(torch.nn.parallel.DistributedDataParallel(small_model())).cpu()
    torch.distributed.destroy_process_group()
    return loss


def add_one(_rank: int, part: Any) -> None:
    part.add_(1)
    torch.cuda.synchronize()


def shared() -> Any:
    whole = torch.arange(1000).cuda()
    torch.multiprocessing.spawn(add_one, (whole[10:20],))
    return whole


WAIT_FOR_FLAG = """extern "C" __global__ void wait_for(volatile int* flag, int* seen) {
  for (const long long start = clock64(); *flag == 0 && clock64() - start < 30000000000LL;) {}
  *seen = *flag;
}"""


def waiting() -> Any:
    """A kernel waits for the host, as a collective does for a peer. It gives up if the fence waits for it."""
    import cupy

    flag, seen = torch.zeros(1, dtype=torch.int32).pin_memory(), torch.zeros(1, dtype=torch.int32).cuda()
    cupy.RawKernel(WAIT_FOR_FLAG, "wait_for")((1,), (1,), (flag.data_ptr(), seen.data_ptr()))
    for count in range(1, 20):
        torch.empty(count * 1000, device="cuda")
    flag[0] = 1
    return seen


def short_row() -> Any:
    from row_kernel import scale_rows

    rows = torch.ones(1000).cuda()
    scale_rows[(8,)](rows, 128, width=128)
    return rows


def early_row() -> Any:
    from row_kernel import scale_rows

    _before, rows = torch.ones(1024).cuda(), torch.ones(1024).cuda()
    scale_rows[(2,)](rows, -128, width=128)
    return rows


def dropped_tensor() -> Any:
    import cupy

    kernel = cupy.RawKernel('extern "C" __global__ void clear(float* x) { x[threadIdx.x] = 0; }', "clear")
    kernel((1,), (32,), (torch.ones(32).cuda().data_ptr(),))
    return torch.ones(1).cuda()


def short_array() -> Any:
    import cupy

    kernel = cupy.RawKernel('extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }', "twice")
    values = cupy.ones(1000, dtype="float32")
    kernel((1,), (1024,), (values,))
    return torch.tensor(values.get())


def next_tensor() -> Any:
    """It fails without the fence, and in another way under it."""
    from row_kernel import scale_rows

    table = torch.randn(50, 16).cuda()
    counts = torch.ones(64, dtype=torch.long).cuda()
    rows = torch.full((64,), 30).cuda()
    assert rows.data_ptr() == counts.data_ptr() + 512
    scale_rows[(1,)](counts, 0, width=128)
    return table[rows]


if __name__ == "__main__":
    torch.manual_seed(0)
    result = globals()[sys.argv[1]]()
    digest = hashlib.sha256(result.detach().cpu().numpy().tobytes()).hexdigest()
    sys.stdout.write(f"digest {digest}\n")  # In one piece, since two ranks share the output.
