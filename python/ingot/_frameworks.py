"""Runs an engine on the arrays of PyTorch, CuPy and JAX, where they lie. None of those is imported here."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any

from . import _core
from ._arrays import numpy_type
from ._errors import InvalidError
from ._runner import Runner


class Framework(ABC):
    """One engine's way with one library's arrays. Each run passes through here, so the constructor does all it can."""

    def __init__(self, library: Any, runner: Runner) -> None:
        self.library = library
        self.runner = runner

    @abstractmethod
    def run(self, arrays: Sequence[Any], waits: bool) -> list[Any]:
        """Arrays on another device than the engine's are copied, and the results come back to the first one's."""

    def require_types(self, found: list[Any], expected: list[Any]) -> None:
        if found == expected:
            return
        for port, dtype, wanted in zip(self.runner.inputs, found, expected, strict=True):
            if dtype != wanted:
                raise InvalidError(f'input "{port.name}" must be a tensor of {port.dtype}, but is of {dtype}')


class Torch(Framework):
    def __init__(self, torch: Any, runner: Runner) -> None:
        super().__init__(torch, runner)
        self.input_types = [getattr(torch, port.dtype, None) for port in runner.inputs]
        self.output_types = [getattr(torch, port.dtype, port.dtype) for port in runner.outputs]
        self.device = torch.device("cpu") if runner.gpu is None else torch.device("cuda", runner.gpu)
        self.reaches_device = not runner.is_deferred and (runner.gpu is None or torch.cuda.is_available())
        # The public way makes an object, which takes longer than all the rest of a run.
        self.current_stream = getattr(
            torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
        )

    def run(self, arrays: Sequence[Any], waits: bool) -> list[Any]:
        self.require_types([tensor.dtype for tensor in arrays], self.input_types)
        if not self.reaches_device:
            return [self.library.from_numpy(each).to(arrays[0].device) for each in self.runner.run_on_host(arrays)]
        device, gpu = self.device, self.runner.gpu
        # Any copies must live until the work is on the stream.
        dense = [
            tensor
            if tensor.device == device and tensor.is_contiguous() and not tensor.is_neg()
            else tensor.to(device).resolve_neg().contiguous()
            for tensor in arrays
        ]
        results: list[Any] = [None] * len(self.output_types)

        def allocate(output: int, shape: list[int]) -> Any:
            result = results[output] = self.library.empty(shape, dtype=self.output_types[output], device=device)
            return result.data_ptr()

        stream = 0 if gpu is None else self.current_stream(gpu)
        goes_back = dense[0] is not arrays[0] and arrays[0].device != device
        shapes, addresses = [each.shape for each in dense], [each.data_ptr() for each in dense]
        self.runner.enqueue(shapes, addresses, allocate, stream, waits or goes_back)
        return [result.to(arrays[0].device) for result in results] if goes_back else results


class NumpyLike(Framework):
    def __init__(self, library: Any, runner: Runner) -> None:
        super().__init__(library, runner)
        self.input_types = [numpy_type(port._handle.type) for port in runner.inputs]
        self.output_types = [numpy_type(port._handle.type) for port in runner.outputs]


class Cupy(NumpyLike):
    def run(self, arrays: Sequence[Any], waits: bool) -> list[Any]:
        cupy, gpu = self.library, self.runner.gpu
        self.require_types([array.dtype for array in arrays], self.input_types)
        if self.runner.is_deferred or [array.device.id for array in arrays].count(gpu) != len(arrays):
            with cupy.cuda.Device(arrays[0].device.id):
                return list(map(cupy.asarray, self.runner.run_on_host(arrays)))
        if cupy.cuda.runtime.getDevice() != gpu:
            with cupy.cuda.Device(gpu):
                return self.run(arrays, waits)
        dense = [array if array.flags.c_contiguous else array.copy() for array in arrays]
        results: list[Any] = [None] * len(self.output_types)

        def allocate(output: int, shape: list[int]) -> Any:
            result = results[output] = cupy.ndarray(shape, self.output_types[output])
            return result.data.ptr

        stream = cupy.cuda.get_current_stream(gpu).ptr
        self.runner.enqueue([each.shape for each in dense], [each.data.ptr for each in dense], allocate, stream, waits)
        return results


class Jax(NumpyLike):
    """JAX shows no stream of its own. So Ingot's waits for the arrays, as DLPack arranges, and the run waits for it."""

    #: DLPack's number for CUDA's default stream.
    DEFAULT_STREAM = 1

    def __init__(self, jax: Any, runner: Runner) -> None:
        super().__init__(jax, runner)
        self.place = ("cpu", None) if runner.gpu is None else ("gpu", runner.gpu)
        self.enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        # Compiled, it is several times quicker to call.
        self.empty_on = cache(
            lambda device: jax.jit(
                jax.numpy.empty, static_argnums=(0, 1), out_shardings=jax.sharding.SingleDeviceSharding(device)
            )
        )

    def run(self, arrays: Sequence[Any], waits: bool) -> list[Any]:
        jax = self.library
        self.require_types([array.dtype for array in arrays], self.input_types)
        home = next(iter(arrays[0].devices()))
        place = (home.platform, None if home.platform == "cpu" else home.local_hardware_id)
        results: list[Any] = [None] * len(self.output_types)

        def allocate(output: int, shape: list[int]) -> int:
            results[output] = self.empty_on(home)(tuple(shape), self.output_types[output])
            return self.address_of(results[output])

        # Otherwise JAX would give 32 bits where 64 are asked for.
        with self.enable_x64(True):
            if self.runner.is_deferred or place != self.place or any(array.devices() != {home} for array in arrays):
                return list(jax.device_put(self.runner.run_on_host(arrays), home))
            addresses = list(map(self.address_of, arrays))
            try:
                self.runner.enqueue([array.shape for array in arrays], addresses, allocate, 0, waits=True)
            except BaseException:
                # JAX frees the results at once, and a run that has been interrupted may still write them.
                self.runner.wait()
                raise
        return results

    def address_of(self, array: Any) -> int:
        return _core.address_in_dlpack(
            array.__dlpack__(stream=None if self.runner.gpu is None else self.DEFAULT_STREAM)
        )


def framework_for(array: Any, runner: Runner) -> Framework | None:
    """None for anything that NumPy should take."""
    for name, array_type, framework in (("torch", "Tensor", Torch), ("cupy", "ndarray", Cupy), ("jax", "Array", Jax)):
        library = sys.modules.get(name)
        if isinstance(array, getattr(library, array_type, ())):
            return framework(library, runner)
    return None
