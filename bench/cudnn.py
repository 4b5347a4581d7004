"""Times ResNet-50's convolutions in FP16 NHWC through cudnnConvolutionForward, in cuDNN and in libingot_cudnn.

Each library runs the fastest of the algorithms that cudnnFindConvolutionForwardAlgorithm lists. They are timed anew,
since cuDNN's own order counts the host's time. A time is the median over replays of a CUDA graph of 20 calls, so it
leaves out the host; a second pair is for the calls made directly. It needs an idle GPU, and PyTorch for its cuDNN.
"""

import argparse
import ctypes
import statistics
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

NHWC, HALF, FLOAT, CROSS_CORRELATION, TENSOR_OP_MATH = 1, 2, 0, 1, 1
ALGORITHMS, CALLS = 16, 20


class Layer(NamedTuple):
    size: int
    channels: int
    filters: int
    taps: int
    stride: int


class Performance(ctypes.Structure):
    _fields_ = (("algo", c_int), ("status", c_int), ("time", c_float), ("memory", c_size_t), ("math", c_int * 5))


def resnet50_layers() -> Counter[Layer]:
    layers = Counter([Layer(224, 3, 64, 7, 2)])
    size, channels = 56, 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            layers.update([Layer(size, channels, width, 1, 1), Layer(size, width, width, 3, stride)])
            layers.update([Layer(size, channels, 4 * width, 1, stride)] if block == 0 else [])
            size, channels = size // stride, 4 * width
            layers.update([Layer(size, width, channels, 1, 1)])
    return layers


class Library:
    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        self.handle = self.make("")
        self("SetStream", self.handle, c_void_p(torch.cuda.current_stream().cuda_stream))

    def __call__(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, "cudnn" + name)(*arguments):
            raise RuntimeError(f"cudnn{name} failed with {status}")

    def make(self, kind: str) -> c_void_p:
        made = c_void_p()
        self("Create" + kind, byref(made))
        return made

    def prepare(self, layer: Layer, x: torch.Tensor, w: torch.Tensor, y: torch.Tensor) -> list[Callable[[], None]]:
        """A call for each algorithm that works."""
        source, result, weights, conv = (
            self.make(f"{k}Descriptor") for k in ("Tensor", "Tensor", "Filter", "Convolution")
        )
        self("SetTensor4dDescriptor", source, NHWC, HALF, *x.shape)
        self("SetTensor4dDescriptor", result, NHWC, HALF, *y.shape)
        self("SetFilter4dDescriptor", weights, HALF, NHWC, *w.shape)
        window = [layer.taps // 2] * 2 + [layer.stride] * 2 + [1, 1]
        self("SetConvolution2dDescriptor", conv, *window, CROSS_CORRELATION, FLOAT)
        self("SetConvolutionMathType", conv, TENSOR_OP_MATH)
        found, count = (Performance * ALGORITHMS)(), c_int()
        descriptors = source, weights, conv, result
        self("FindConvolutionForwardAlgorithm", self.handle, *descriptors, ALGORITHMS, byref(count), found)

        def run(algorithm: int, workspace: torch.Tensor) -> None:
            image, kernel, output, spare = (c_void_p(tensor.data_ptr()) for tensor in (x, w, y, workspace))
            inputs = byref(c_float(1)), source, image, weights, kernel, conv, algorithm, spare, c_size_t(len(workspace))
            self("ConvolutionForward", self.handle, *inputs, byref(c_float(0)), result, output)

        runs: list[Callable[[], None]] = []
        for algorithm in {each.algo for each in found[: count.value] if each.status == 0}:
            # Some are listed for another math type only.
            with suppress(RuntimeError):
                size = c_size_t()
                self("GetConvolutionForwardWorkspaceSize", self.handle, *descriptors, algorithm, byref(size))
                call = partial(run, algorithm, torch.empty(size.value, dtype=torch.uint8, device="cuda"))
                call()
                runs.append(call)
        return runs


def microseconds(run: Callable[[], None], captured: bool, replays: int = 16) -> float:
    def repeat() -> None:
        for _ in range(CALLS):
            run()

    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        repeat()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(replays)]
    for event in events:
        (graph.replay if captured else repeat)()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))) * 1000 / CALLS


def compare(libraries: list[Library], layer: Layer, batch: int) -> list[float]:
    def tensor(count: int, channels: int, size: int) -> torch.Tensor:
        return torch.randn(count, size, size, channels, device="cuda", dtype=torch.half).permute(0, 3, 1, 2)

    x, w = tensor(batch, layer.channels, layer.size), tensor(layer.filters, layer.channels, layer.taps)
    w /= w[0].numel() ** 0.5
    outputs = [tensor(batch, layer.filters, layer.size // layer.stride) for _ in libraries]
    runs = [
        min(each.prepare(layer, x, w, y), key=partial(microseconds, captured=True, replays=2))
        for each, y in zip(libraries, outputs, strict=True)
    ]
    times = [microseconds(run, captured) for captured in (True, False) for run in runs]
    torch.testing.assert_close(*outputs, rtol=5e-3, atol=1e-2)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 32])
    options = parser.parse_args()
    torch.cuda.set_stream(torch.cuda.Stream())
    print(f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}")
    libraries = [Library("libcudnn.so.9"), Library(str(options.build.resolve() / "lib/libingot_cudnn.so"))]
    for batch in options.batch:
        print(
            f"\nbatch {batch}: size, channels, filters, taps, stride; uses; cuDNN and Ingot in us, captured and direct"
        )
        totals = [0.0] * 4
        for layer, uses in resnet50_layers().items():
            times = compare(libraries, layer, batch)
            totals = [total + uses * time for total, time in zip(totals, times, strict=True)]
            print(*(f"{number:5}" for number in (*layer, uses)), *(f"{time:8.1f}" for time in times), flush=True)
        print(f"{'all 53':35}", *(f"{total:8.1f}" for total in totals))


if __name__ == "__main__":
    main()
