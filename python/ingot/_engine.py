import json
import logging
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import _core
from ._arrays import to_array, to_tensor
from ._errors import InvalidError, UnsupportedError
from ._network import Network, OnnxModel, Path, Value

Inputs = Mapping[str, Any] | Sequence[Any]
Shapes = Mapping[str, Sequence[int]]
Progress = Callable[[str, int, int], object]

logger = logging.getLogger("ingot")
LEVELS = {1: logging.WARNING, 2: logging.INFO}


class Engine:
    """A network made ready for a device, by `build` or `load`. Threads may share it, and it can be pickled."""

    def __init__(self, handle: _core.Engine, wanted_device: str, threads: int) -> None:
        self._handle = handle
        self._load_again = partial(load, device=wanted_device, threads=threads)
        # A context's runs must be on one stream, so idle ones are kept by stream. Runs on host arrays are under None.
        self._idle: defaultdict[int | None, list[_core.Context]] = defaultdict(list)
        self.inputs = tuple(map(Value, handle.inputs()))
        self.outputs = tuple(map(Value, handle.outputs()))
        #: "cuda:N", "cpu" or "reference", or "none" for an engine that was built for targets.
        self.device = (
            f"cuda:{int(wanted_device.partition(':')[2] or 0)}" if handle.device() == "cuda" else handle.device()
        )

    def run(self, inputs: Inputs) -> dict[str, Any]:
        """Takes inputs by name or in order, and gives outputs by name: PyTorch tensors for those, else NumPy arrays."""
        arrays = self._in_order(inputs)
        torch = sys.modules.get("torch")
        if torch and arrays and all(isinstance(array, torch.Tensor) for array in arrays):
            results = self._run_torch(torch, arrays)
        else:
            results = [
                to_array(tensor) for tensor in self._with_context(None, _core.Context.run, self._tensors(arrays))
            ]
        return {port.name: result for port, result in zip(self.outputs, results, strict=True)}

    def time(self, inputs: Inputs, repeats: int = 100) -> list[float]:
        """The milliseconds of each run, with the inputs already on the device."""
        return _core.Context(self._handle).time(self._tensors(self._in_order(inputs)), repeats)

    def profile(self, inputs: Inputs, repeats: int = 10) -> list[dict[str, Any]]:
        """Each kernel with its layers, tactic, time, operations and bytes."""
        profile = _core.Context(self._handle).profile(self._tensors(self._in_order(inputs)), repeats)
        return list(json.loads(profile)["kernels"])

    def describe(self) -> dict[str, Any]:
        """Inputs, outputs, operators, plans, kernels and memory."""
        return dict(json.loads(self._handle.describe()))

    def save(self, path: Path) -> None:
        self._handle.save(os.fspath(path))

    def __reduce__(self) -> tuple[Callable[[bytes], "Engine"], tuple[bytes]]:
        return self._load_again, (self._handle.serialize(),)

    def __repr__(self) -> str:
        return f"<ingot.Engine on {self.device}: {list(self.inputs)} -> {list(self.outputs)}>"

    def _in_order(self, inputs: Inputs) -> Sequence[Any]:
        if isinstance(inputs, list | tuple) and len(inputs) == len(self.inputs):
            return inputs
        if isinstance(inputs, Mapping):
            arrays = [inputs[port.name] for port in self.inputs if port.name in inputs]
            if len(arrays) == len(inputs) == len(self.inputs):
                return arrays
            found = f"the names {list(inputs)}"
        else:
            found = f"{len(inputs)} in a list" if isinstance(inputs, list | tuple) else f"one {type(inputs).__name__}"
        raise InvalidError(f"expected a dict or a list of the inputs {list(self.inputs)}, but found {found}")

    def _tensors(self, arrays: Sequence[Any]) -> list[_core.Tensor]:
        tensors = []
        for port, array in zip(self.inputs, arrays, strict=True):
            try:
                tensors.append(to_tensor(array))
            except (UnsupportedError, TypeError, ValueError) as error:
                raise InvalidError(f'input "{port.name}" must be an array of {port.dtype}: {error}') from error
        return tensors

    def _with_context(self, stream: int | None, method: Callable[..., Any], *arguments: Any) -> Any:
        idle = self._idle[stream]
        try:
            context = idle.pop()
        except IndexError:
            context = _core.Context(self._handle)
        try:
            return method(context, *arguments)
        finally:
            idle.append(context)

    def _run_torch(self, torch: Any, tensors: Sequence[Any]) -> list[Any]:
        """In place and on PyTorch's current stream. Tensors on another device are moved, and the results moved back."""
        on_gpu = self.device.startswith("cuda")
        device = torch.device(self.device if on_gpu else "cpu")
        for port, tensor in zip(self.inputs, tensors, strict=True):
            if tensor.dtype != getattr(torch, port.dtype, None):
                raise InvalidError(f'input "{port.name}" must be a tensor of {port.dtype}, but is of {tensor.dtype}')
        dense = [
            (tensor if tensor.device == device else tensor.to(device)).resolve_neg().contiguous() for tensor in tensors
        ]
        results: list[Any] = [None] * len(self.outputs)

        def allocate(output: int, shape: list[int]) -> int:
            results[output] = torch.empty(shape, dtype=getattr(torch, self.outputs[output].dtype), device=device)
            return int(results[output].data_ptr())

        stream = torch.cuda.current_stream(device).cuda_stream if on_gpu else 0
        shapes, addresses = [tensor.shape for tensor in dense], [tensor.data_ptr() for tensor in dense]
        self._with_context(stream, _core.Context.enqueue, shapes, addresses, allocate, stream)
        home = tensors[0].device
        return results if home == device else [result.to(home) for result in results]


def make_options(device: str, threads: int, progress: Progress | None) -> _core.Options:
    def go_on(stage: str, done: int, total: int) -> bool:
        # Merely running Python code here lets Ctrl-C raise its exception, which ends the build.
        if progress:
            progress(stage, done, total)
        return True

    options = _core.Options().device(device).threads(threads).on_progress(go_on)
    return options.on_log(lambda severity, message: logger.log(LEVELS.get(severity, logging.DEBUG), "%s", message))


def build(
    model: OnnxModel | Network,
    *,
    precision: str = "model",
    device: str = "auto",
    shapes: Shapes | Sequence[Shapes] = (),
    targets: Sequence[str] = (),
    threads: int = 0,
    progress: Progress | None = None,
) -> Engine:
    """Builds an engine from an ONNX model (a path, bytes or a ModelProto) or a Network.

    Each entry of `shapes` adds a plan tuned for those input shapes; other shapes still run. An engine for `targets`,
    such as ["sm_86"], needs no GPU to build, and can only be described, saved and pickled.
    """
    options = make_options(device, threads, progress).precision(precision)
    for plan, named_shapes in enumerate([shapes] if isinstance(shapes, Mapping) else shapes):
        for name, shape in named_shapes.items():
            options.shape(name, shape, plan)
    for target in [targets] if isinstance(targets, str) else targets:
        options.add_target(target)
    network = model if isinstance(model, Network) else Network(model)
    return Engine(_core.Engine.build(network._handle, options), device, threads)


def load(
    file: Path | bytes, *, device: str = "auto", threads: int = 0, replan: bool = True, progress: Progress | None = None
) -> Engine:
    """Loads an engine. One that has no plan for this device is planned again, unless `replan` is false."""
    options = make_options(device, threads, progress).replan(replan)
    if isinstance(file, bytes):
        return Engine(_core.Engine.load_memory(np.frombuffer(file, np.uint8), options), device, threads)
    return Engine(_core.Engine.load(os.fspath(file), options), device, threads)
