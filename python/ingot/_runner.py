from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _core
from ._arrays import Array, to_array, to_tensor
from ._errors import InvalidError, UnsupportedError
from ._network import Value

Inputs = Mapping[str, Any] | Sequence[Any]


def in_order(inputs: Inputs, ports: Sequence[Value]) -> Sequence[Any]:
    if isinstance(inputs, (dict, Mapping)):
        arrays = [inputs[port.name] for port in ports if port.name in inputs]
        if len(arrays) == len(inputs) == len(ports):
            return arrays
        found = f"the names {list(inputs)}"
    elif isinstance(inputs, (list, tuple)):
        if len(inputs) == len(ports):
            return inputs
        found = f"{len(inputs)} in a list"
    else:
        found = f"one {type(inputs).__name__}"
    raise InvalidError(f"expected a dict or a list of the inputs {list(ports)}, but found {found}")


def on_host(array: Any) -> Any:
    """PyTorch and CuPy do not let NumPy copy from a GPU."""
    if hasattr(array, "detach"):
        return array.detach().cpu()
    return array.get() if type(array).__module__ == "cupy" else array


def host_tensors(inputs: Inputs, ports: Sequence[Value]) -> list[_core.Tensor]:
    tensors = []
    for port, array in zip(ports, in_order(inputs, ports), strict=True):
        try:
            tensors.append(to_tensor(on_host(array)))
        except (UnsupportedError, TypeError, ValueError) as error:
            raise InvalidError(f'input "{port.name}" must be an array of {port.dtype}: {error}') from error
    return tensors


class Runner:
    """Lends each run of an engine a context that no other thread is using."""

    def __init__(self, handle: _core.Engine, gpu: int | None) -> None:
        self.handle = handle
        self.gpu = gpu
        self.inputs = tuple(map(Value, handle.inputs()))
        self.outputs = tuple(map(Value, handle.outputs()))
        # A context's runs must be on one stream, so idle ones are kept by stream. Runs on host arrays are under None.
        self._idle: defaultdict[int | None, list[_core.Context]] = defaultdict(list)

    def run_on_host(self, arrays: Sequence[Any]) -> list[Array]:
        return list(map(to_array, self._with_context(None, _core.Context.run, host_tensors(arrays, self.inputs))))

    def enqueue(
        self, shapes: list[Sequence[int]], addresses: list[int], allocate: Callable[[int, list[int]], int], stream: int
    ) -> None:
        self._with_context(stream, _core.Context.enqueue, shapes, addresses, allocate, stream)

    def _with_context(self, stream: int | None, method: Callable[..., Any], *arguments: Any) -> Any:
        idle = self._idle[stream]
        try:
            context = idle.pop()
        except IndexError:
            context = _core.Context(self.handle)
        try:
            return method(context, *arguments)
        finally:
            idle.append(context)
