"""Times PyTorch in FP16 or TF32 on the GPU: the median of CUDA-event timings, with the inputs already there.

eager     the model as PyTorch runs it: channels-last, batch norm folded, cuDNN autotuned
graph     the same, replayed as a CUDA graph, if it can be captured
fused     ResNet only: cuDNN's fused convolution + bias + add + ReLU, replayed as a CUDA graph
compiled  torch.compile with frozen weights, replayed as a CUDA graph; not for recurrent layers
"""

import contextlib
import functools
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import models
import torch
from torch import Tensor, nn

Run = Callable[[], object]
DTYPES = {"fp16": torch.float16, "tf32": torch.float32}


def median_ms(run: Run, repeats: int) -> float:
    warm_until = time.monotonic() + 0.2
    while time.monotonic() < warm_until:
        run()
        torch.cuda.synchronize()
    events = [[torch.cuda.Event(enable_timing=True) for _ in "ab"] for _ in range(repeats)]
    for start, end in events:
        start.record()
        run()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in events))


def captured(run: Run) -> Run:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    replay: Run = graph.replay
    return replay


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)


def prepared(model: nn.Module, dtype: torch.dtype) -> nn.Module:
    if any(isinstance(m, nn.BatchNorm2d | nn.BatchNorm3d) for m in model.modules()):
        from torch.fx.experimental.optimization import fuse

        with contextlib.suppress(Exception):  # It takes only networks that torch.fx can trace.
            model = fuse(model)
    for layer in model.to(dtype).modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d):
            layer.weight.data = channels_last(layer.weight.data)
    return model


def fused_resnet(net: nn.Module, x: Tensor) -> Tensor:
    def conv(layer: nn.Conv2d, x: Tensor, skip: Tensor | None = None) -> Tensor:
        rest = (layer.bias, layer.stride, layer.padding, layer.dilation, layer.groups)
        if skip is None:
            return torch.cudnn_convolution_relu(x, layer.weight, *rest)
        return torch.cudnn_convolution_add_relu(x, layer.weight, skip, 1.0, *rest)

    x = net.maxpool(conv(net.conv1, x))
    for stage in (net.layer1, net.layer2, net.layer3, net.layer4):
        for block in stage.children():
            shortcut = getattr(block, "downsample", None)
            skip = next(shortcut.children())(x) if shortcut else x
            x = conv(block.conv3, conv(block.conv2, conv(block.conv1, x)), skip)
    return net.fc(x.mean((2, 3)))


def as_input(name: str, x: Tensor, dtype: torch.dtype) -> Tensor:
    x = models.with_floats(x, dtype)
    return channels_last(x) if name in ("images", "clips") else x


@functools.cache
def on_gpu(name: str, precision: str) -> nn.Module:
    torch.set_num_threads(2)
    return prepared(models.load(name).cuda(), DTYPES[precision])


def inputs_on_gpu(name: str, batch: int, precision: str) -> list[Tensor]:
    return [as_input(label, x.cuda(), DTYPES[precision]) for label, x in models.sample(name, batch).items()]


@functools.cache
def runs_of(name: str, batch: int, precision: str, with_compiler: bool) -> dict[str, Run]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    model, inputs = on_gpu(name, precision), inputs_on_gpu(name, batch, precision)
    runs: dict[str, Run] = {}
    if with_compiler and not any(isinstance(m, nn.RNNBase) for m in model.modules()):
        compiled = torch.compile(model, dynamic=False, options={"freezing": True, "compile_threads": 2})
        runs["compiled"] = lambda: compiled(*inputs)
    if name.startswith("resnet"):
        torch.testing.assert_close(fused_resnet(model, *inputs), model(*inputs), atol=0.02, rtol=0.02)
        runs["fused"] = lambda: fused_resnet(model, *inputs)
    return runs | {"graph": lambda: model(*inputs)}


@torch.no_grad()
def warm_up(name: str, batch: int, precision: str, with_compiler: bool) -> None:
    """Loads and compiles what `measure` needs. This may take minutes, and needs no quiet GPU."""
    for run in runs_of(name, batch, precision, with_compiler).values():
        run()
    torch.cuda.empty_cache()


@torch.no_grad()
def measure(name: str, batch: int, precision: str, with_compiler: bool, repeats: int) -> dict[str, float]:
    runs = runs_of(name, batch, precision, with_compiler)
    # cuDNN keeps its choices for each thread, so in a new one it tunes afresh, now that the GPU is quiet.
    with ThreadPoolExecutor(1) as thread:
        times: dict[str, float] = thread.submit(time_runs, runs, repeats).result()
    return times


@torch.no_grad()
def time_runs(runs: dict[str, Run], repeats: int) -> dict[str, float]:
    times = {"eager": median_ms(runs["graph"], min(repeats, 20))}
    for mode, run in runs.items():
        try:
            times[mode] = median_ms(captured(run), repeats)
        except RuntimeError as error:
            print(f"warning: no figure for {mode}: {str(error)[:200]}", file=sys.stderr)
    return times
