import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, to_array, to_tensor
from ._errors import DeviceError, InvalidError
from ._frameworks import Framework, framework_for
from ._log import log, logger
from ._network import Network, OnnxModel, Path, Refittable, Value, file_bytes
from ._options import Progress, Samples, Shapes, make_options, read_bytes, set_samples
from ._runner import Inputs, Runner, host_tensors, in_order


class Engine:
    """A network made ready for a device, by `build` or `load`. Threads may share it, and it can be pickled."""

    def __init__(self, handle: _core.Engine, wanted_device: str, threads: int) -> None:
        gpu = int(wanted_device.partition(":")[2] or 0) if handle.device() == "cuda" else None
        self._handle = handle
        self._wanted_device = wanted_device
        self._threads = threads
        self._runner = Runner(handle, gpu)
        self._frameworks: dict[type, Framework | None] = {}
        self.inputs = self._runner.inputs
        self.outputs = self._runner.outputs
        #: Those that `refit` can replace.
        self.weights = tuple(map(Value, handle.weights()))
        self._output_names = [port.name for port in self.outputs]
        #: "cuda:N", "cpu" or "reference", or "none" for an engine that was built for targets.
        self.device = handle.device() if gpu is None else f"cuda:{gpu}"

    def run(self, inputs: Inputs, *, wait: bool = False) -> dict[str, Any]:
        """Takes inputs by name or in order, and gives outputs by name.

        If the inputs are all PyTorch's, all CuPy's or all JAX's, so are the outputs. Otherwise they are NumPy's.
        A run on PyTorch's or CuPy's GPU arrays is only enqueued, so its failure comes later: see `synchronize`. With
        `wait` it raises its own failure, and is done again if FP16 overflows.
        """
        arrays = in_order(inputs, self.inputs)
        framework = self._framework_of(arrays[0]) if arrays else None
        for array in arrays[1:]:
            if self._framework_of(array).__class__ is not framework.__class__:
                framework = None
        results = framework.run(arrays, wait) if framework else self._runner.run_on_host(arrays)
        return dict(zip(self._output_names, results, strict=False))

    def synchronize(self) -> None:
        """Waits for the runs on GPU arrays, which `run` only enqueues, and raises the error of any that has failed.

        It reports on replays of a captured CUDA graph too, but does not wait for those.
        """
        self._runner.wait()

    def time(self, inputs: Inputs, repeats: int = 100) -> list[float]:
        """The milliseconds of each run, with the inputs already on the device."""
        return _core.Context(self._handle, log).time(host_tensors(inputs, self.inputs), repeats)

    def profile(self, inputs: Inputs, repeats: int = 10) -> list[dict[str, Any]]:
        """Each kernel with its layers, tactic, time, operations and bytes."""
        profile = _core.Context(self._handle, log).profile(host_tensors(inputs, self.inputs), repeats)
        return list(json.loads(profile)["kernels"])

    def describe(self) -> dict[str, Any]:
        """Inputs, outputs, operators, plans, kernels and memory."""
        return dict(json.loads(self._handle.describe()))

    def calibration_cache(self) -> bytes:
        """The ranges that `build` used, in the form of TensorRT's calibration cache. Empty if there were none."""
        return self._handle.calibration_cache()

    def refit(self, weights: Mapping[str, Any] | OnnxModel) -> None:
        """Replaces any of the weights: with arrays in host memory, by name, or from an ONNX model or safetensors.

        A failure changes nothing. A run on another thread has all the old weights or all the new.
        """
        if isinstance(weights, Mapping):
            self._handle.refit({name: to_tensor(array) for name, array in weights.items()})
        elif isinstance(weights, str | os.PathLike):
            self._handle.refit_file(os.fspath(weights))
        else:
            self._handle.refit_memory(file_bytes(weights))

    def weight(self, name: str) -> Array | None:
        """The present value of one of `weights`, to read. It is None until an engine without weights is refitted."""
        tensor = self._handle.weight(name)
        if tensor is None:
            return None
        array = to_array(tensor)
        array.flags.writeable = False
        return array

    def save(self, path: Path, *, weights: bool = True) -> None:
        """Without `weights` the file lacks those that can be refitted, and its engine needs them before it runs."""
        (self._handle if weights else self._handle.without_weights()).save(os.fspath(path))

    def __reduce__(self) -> tuple[Callable[..., "Engine"], tuple[bytes, str, int]]:
        return unpickle, (self._handle.serialize(), self._wanted_device, self._threads)

    def __repr__(self) -> str:
        return f"<ingot.Engine on {self.device}: {list(self.inputs)} -> {list(self.outputs)}>"

    def _framework_of(self, array: Any) -> Framework | None:
        try:
            return self._frameworks[type(array)]
        except KeyError:
            return self._frameworks.setdefault(type(array), framework_for(array, self._runner))


def build(
    model: OnnxModel | Network | Engine,
    *,
    precision: str = "model",
    weights: str = "model",
    device: str = "auto",
    shapes: Shapes | Sequence[Shapes] = (),
    targets: Sequence[str] = (),
    tune: str = "quick",
    threads: int = 0,
    memory_limit: int = 0,
    progress: Progress | None = None,
    samples: Samples | None = None,
    calibration_method: str | None = None,
    calibration_cache: Path | bytes | None = None,
    ranges: Mapping[str, float] | None = None,
    pins: Mapping[str, str] | None = None,
    max_error: float = 0,
    refittable: Refittable = False,
) -> Engine:
    """Builds an engine from an ONNX model (a path, bytes or a ModelProto) or a Network, or plans an Engine afresh.

    Each entry of `shapes` adds a plan tuned for those input shapes; other shapes still run. An engine for `targets`,
    such as ["sm_86"], needs no GPU to build, and can only be described, saved and pickled.

    `tune` says how many candidate GPU kernels are timed: "none", "quick" or "full".

    `weights` may be "int4", "int8" or "fp8", to quantise the weights of matrix products and keep them packed.

    `samples` is any iterable of typical inputs, read once, for calibration and for `max_error`. `ranges` gives the
    largest magnitudes of tensors by name, and `pins` the precisions of nodes by a pattern such as "head/*".

    With `refittable`, which is True or a list of such patterns, `Engine.refit` can replace the model's weights.
    """
    options = make_options(device, threads, memory_limit, progress).precision(precision).max_error(max_error)
    options.weights(weights).tuning(tune)
    ranks = {}
    for plan, named_shapes in enumerate([shapes] if isinstance(shapes, Mapping) else shapes):
        for name, shape in named_shapes.items():
            options.shape(name, shape, plan)
            ranks[name] = len(shape)
    for target in [targets] if isinstance(targets, str) else targets:
        options.add_target(target)
    if calibration_method is not None:
        options.calibration_method(calibration_method)
    if calibration_cache is not None:
        options.calibration_cache(read_bytes(calibration_cache))
    for name, largest in (ranges or {}).items():
        options.range(name, largest)
    for pattern, pinned in (pins or {}).items():
        options.pin_precision(pattern, pinned)

    if not isinstance(model, Network | Engine):
        model = Network(model, refittable=refittable, ranks=ranks)
    elif refittable:
        raise InvalidError("`refittable` acts when a model is read: give it with the ONNX model, here or to `Network`")
    source = model._handle
    if samples is not None:
        set_samples(options, samples, list(map(Value, source.inputs())))
    handle = source.rebuild(options) if isinstance(source, _core.Engine) else _core.Engine.build(source, options)
    return Engine(handle, device, threads)


def load(
    file: Path | bytes,
    *,
    device: str = "auto",
    threads: int = 0,
    memory_limit: int = 0,
    replan: bool = True,
    progress: Progress | None = None,
) -> Engine:
    """Loads an engine. One that has no plan for this device is planned again, unless `replan` is false."""
    options = make_options(device, threads, memory_limit, progress).replan(replan)
    if isinstance(file, bytes):
        return Engine(_core.Engine.load_memory(np.frombuffer(file, np.uint8), options), device, threads)
    return Engine(_core.Engine.load(os.fspath(file), options), device, threads)


def unpickle(file: bytes, device: str, threads: int) -> Engine:
    try:
        return load(file, device=device, threads=threads)
    except DeviceError as error:
        if not device.startswith("cuda"):
            raise
        logger.warning("an engine for %s has arrived where that fails, so it takes another device: %s", device, error)
        return load(file, threads=threads)
