"""Mistakes in real models, each of which one plain `cuda-why run` has to explain. With `fixed`, each job is healthy."""

import contextlib
import sys
from typing import Any

import torch
from torch.nn import functional

GIB = 1 << 30
IS_FIXED = sys.argv[2:] == ["fixed"]


def cap(gibibytes: float) -> None:
    torch.cuda.set_per_process_memory_fraction(gibibytes * GIB / torch.cuda.mem_get_info()[1])


def resnet(classes: int = 10) -> Any:
    from torchvision.models import resnet18

    return resnet18(num_classes=classes).cuda()


def gpt2(layers: int = 2, width: int = 256) -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=4000, n_positions=1024, n_embd=width, n_layer=layers, n_head=4)
    return GPT2LMHeadModel(config).cuda()


def images(count: int = 16) -> Any:
    return torch.randn(count, 3, 128, 128).cuda()


def tokens(rows: int, length: int, limit: int = 4000) -> Any:
    return torch.randint(limit, (rows, length)).cuda()


def kept_losses() -> None:
    cap(2)
    model, losses = resnet(), []
    for _ in range(40):
        loss = model(images()).square().mean()
        losses.append(loss.item() if IS_FIXED else loss)


def hooked_features() -> None:
    cap(1)
    model, features = resnet(), []
    model.layer1.register_forward_hook(lambda _, __, output: features.append(output.cpu() if IS_FIXED else output))
    with torch.no_grad():
        for _ in range(50 if IS_FIXED else 1000):
            model(images())


def feature_bank() -> None:
    cap(1)
    model, bank = torch.nn.Linear(256, 4096).cuda(), torch.zeros(0, 4096).cuda()
    with torch.no_grad():
        for _ in range(5 if IS_FIXED else 1000):
            bank = torch.cat([bank, model(torch.randn(1024, 256).cuda())])


def long_document() -> None:
    cap(2)
    model = gpt2()
    optimiser = torch.optim.AdamW(model.parameters())
    for step in range(20):
        batch = tokens(64, 1024 if step == 12 and not IS_FIXED else 32)
        model(batch, labels=batch).loss.backward()
        optimiser.step()
        optimiser.zero_grad()


def large_batch() -> None:
    cap(2)
    model, batch = gpt2(layers=12), tokens(2 if IS_FIXED else 64, 256)
    model(batch, labels=batch).loss.backward()


def optimiser_state() -> None:
    cap(1.5)
    model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(32)))
    optimiser = (torch.optim.SGD if IS_FIXED else torch.optim.Adam)(model.parameters())
    model(torch.randn(4, 2048).cuda()).sum().backward()
    optimiser.step()


def cupy_frames() -> None:
    import cupy

    cupy.get_default_memory_pool().set_limit(GIB)
    frames = []
    for _ in range(20 if IS_FIXED else 200):
        field = cupy.ones((2048, 2048), dtype="float32")
        frames.append(field * 2)


def beside_jax() -> None:
    import jax.numpy

    jax.numpy.zeros(4).block_until_ready()
    torch.empty(torch.cuda.mem_get_info()[1] // 3, dtype=torch.uint8, device="cuda")


def added_token() -> None:
    model, batch = gpt2(), torch.randint(4000, (4, 32))
    batch[2, 7] = 3999 if IS_FIXED else 4000
    model(batch.cuda()).logits.sum().item()


def labels_from_one() -> None:
    model = resnet()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(5):
        labels = torch.full((16,), step + (5 if IS_FIXED else 7)).cuda()
        loss = functional.cross_entropy(model(images()), labels)
        loss.backward()
        optimiser.step()
        loss.item()


def zero_temperature() -> None:
    logits = gpt2()(tokens(1, 8)).logits[:, -1]
    probabilities = torch.softmax(logits / (1 if IS_FIXED else 0), -1)
    chosen = torch.multinomial(probabilities, 1)
    chosen.item()


def ignored_labels() -> None:
    logits, labels = gpt2()(tokens(2, 16)).logits, tokens(2, 16)
    labels[:, :4] = 0 if IS_FIXED else -100
    chosen = logits.log_softmax(-1).gather(2, labels.unsqueeze(2))
    chosen.mean().item()


def scaled_rows(rows: Any, stride: int) -> Any:
    from row_kernel import scale_rows

    scale_rows[(len(rows),)](rows, stride, width=128)
    return rows


def triton_layer() -> None:
    hidden = torch.nn.TransformerEncoderLayer(128, 4).cuda()(torch.randn(64, 128).cuda())
    scaled_rows(hidden, 128 if IS_FIXED else 1 << 24).relu().sum().item()


def triton_backward() -> None:
    class Scale(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(_: Any, rows: Any) -> Any:
            return rows * 2

        @staticmethod
        def backward(_: Any, gradient: Any) -> Any:
            return scaled_rows(gradient.clone(), 128 if IS_FIXED else 1 << 24)

    layer = torch.nn.Linear(128, 128).cuda()
    Scale.apply(layer(torch.randn(64, 128).cuda())).square().sum().backward()
    layer.weight.grad.sum().item()


def cupy_raw_pointer() -> None:
    import cupy

    double = cupy.RawKernel('extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }', "twice")
    field = cupy.ones(64 << 20, dtype="float32")
    address = field.data.ptr
    if not IS_FIXED:
        del field
    cupy.get_default_memory_pool().free_all_blocks()
    double((1,), (32,), (cupy.uint64(address),))
    cupy.cuda.Device().synchronize()


def graph_input() -> None:
    graph, inputs = torch.cuda.CUDAGraph(), [torch.randn(16 << 20).cuda()]
    inputs[0].tanh().sum()
    with torch.cuda.graph(graph):
        output = inputs[0].tanh().sum()
    graph.replay()
    output.item()
    inputs[0] = inputs[0].normal_() if IS_FIXED else torch.randn(16 << 20).cuda()
    torch.cuda.empty_cache()
    graph.replay()
    output.item()


def prefetched_batch() -> None:
    table, side = torch.nn.Embedding(100, 64).cuda(), torch.cuda.Stream()
    ids, next_ids = torch.zeros(64, dtype=torch.long).cuda(), torch.randint(100, (64,)).pin_memory()
    table(ids), torch.cuda._sleep(1), ids.fill_(1000), torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(2_000_000_000)  # It stands for a slow transfer.
        ids.copy_(next_ids, non_blocking=True)
    if IS_FIXED:
        torch.cuda.current_stream().wait_stream(side)
    rows = table(ids)
    rows.sum().item()


def recommender_server() -> None:
    table, head = torch.nn.EmbeddingBag(1000, 32).cuda(), torch.nn.Linear(32, 1).cuda()
    for user in (3, 17, 999 if IS_FIXED else 1000, 5, 8):
        with contextlib.suppress(RuntimeError), torch.no_grad():
            bag = table(torch.tensor([[user, 1]]).cuda())
            head(bag).item()


def compiled_model() -> None:
    model = torch.compile(torch.nn.Sequential(torch.nn.Embedding(100, 32), torch.nn.LayerNorm(32)).cuda())
    model(tokens(4, 8, 100))
    hidden = model(tokens(4, 8, 100) + (0 if IS_FIXED else 100))
    hidden.sum().item()


def kept_folds() -> None:
    cap(1)
    models = []
    for _ in range(12):
        model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(6))).cuda()
        model(torch.randn(4, 2048).cuda()).sum().item()
        models.append(model.cpu() if IS_FIXED else model)


def carried_state() -> None:
    cap(0.5)
    network, state = torch.nn.LSTM(256, 512, batch_first=True).cuda(), None
    for _ in range(50):
        _, state = network(torch.randn(64, 32, 256).cuda(), state)
        state = tuple(part.detach() for part in state) if IS_FIXED else state


def dense_gradient() -> None:
    cap(1)
    table = torch.nn.Embedding(1_000_000, 160, sparse=IS_FIXED).cuda()
    table(torch.arange(64).cuda()).sum().backward()


def jax_history() -> None:
    import jax

    step, weights, history = jax.jit(jax.numpy.tanh), jax.numpy.ones((4096, 4096)), []
    for _ in range(100):
        weights = step(weights).block_until_ready()
        history.append(float(weights.sum()) if IS_FIXED else weights)


def graph_edges() -> None:
    from torch_geometric.nn import SAGEConv

    layer, edges = SAGEConv(16, 32).cuda(), torch.randint(100, (2, 500))
    edges[1, 7] = 99 if IS_FIXED else 100
    nodes = layer(torch.randn(100, 16).cuda(), edges.cuda())
    nodes.sum().item()


def large_table() -> None:
    table = torch.zeros(20_000 if IS_FIXED else 40_000, 1 << 16, dtype=torch.int8, device="cuda")
    scaled_rows(table, table.stride(0))[0].sum().item()


def sparse_columns() -> None:
    import cupy
    from cupyx.scipy import sparse

    columns = cupy.arange(1000, dtype="int32") * (1 if IS_FIXED else 1 << 20)
    matrix = sparse.csr_matrix((cupy.ones(1000), columns, cupy.arange(1001, dtype="int32")), shape=(1000, 1000))
    product = matrix @ cupy.ones(1000)
    product.get()


globals()[sys.argv[1]]()
