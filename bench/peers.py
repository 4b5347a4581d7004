"""Times PyTorch in FP16 or TF32 on the GPU: the median of CUDA-event timings, with the inputs already there.

eager  the model as PyTorch runs it: channels-last, batch norm folded, cuDNN autotuned
graph  the same, replayed as a CUDA graph
fused  ResNet only: cuDNN's fused convolution + bias + add + ReLU, replayed as a CUDA graph
"""

import functools
import statistics
import time
from collections.abc import Callable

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
    x = x.to(dtype) if x.is_floating_point() else x
    return channels_last(x) if name in ("images", "clips") else x


@functools.cache
def on_gpu(name: str, precision: str) -> nn.Module:
    torch.set_num_threads(2)
    return prepared(models.load(name).cuda(), DTYPES[precision])


def inputs_on_gpu(name: str, batch: int, precision: str) -> list[Tensor]:
    return [as_input(label, x.cuda(), DTYPES[precision]) for label, x in models.sample(name, batch).items()]


@torch.no_grad()
def warm_up(name: str) -> None:
    """Loads the model and the libraries that it needs. This takes seconds, and times nothing."""
    on_gpu(name, "fp16")(*inputs_on_gpu(name, 2, "fp16"))
    torch.cuda.synchronize()


@torch.no_grad()
def measure(name: str, batch: int, precision: str, repeats: int) -> dict[str, float]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    model, inputs = on_gpu(name, precision), inputs_on_gpu(name, batch, precision)
    runs: dict[str, Run] = {"eager": lambda: model(*inputs)}
    runs["graph"] = captured(runs["eager"])
    if name.startswith("resnet"):
        torch.testing.assert_close(fused_resnet(model, *inputs), model(*inputs), atol=0.02, rtol=0.02)
        runs["fused"] = captured(lambda: fused_resnet(model, *inputs))
    return {mode: median_ms(run, repeats) for mode, run in runs.items()}
