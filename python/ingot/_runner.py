import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _core
from ._arrays import Array, to_array, to_tensor
from ._errors import InvalidError, UnsupportedError
from ._log import log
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


class UsedStreams(threading.local):
    """The streams on which a thread has enqueued runs."""

    def __init__(self) -> None:
        self.streams: set[int] = set()


class Runner:
    """Lends each run of an engine a context that no other thread is using."""

    def __init__(self, handle: _core.Engine, gpu: int | None) -> None:
        self.handle = handle
        self.gpu = gpu
        #: Such an engine takes its inputs in host memory, since it may have to read them.
        self.is_deferred = handle.is_deferred()
        self.inputs = tuple(map(Value, handle.inputs()))
        self.outputs = tuple(map(Value, handle.outputs()))
        # A context's runs follow one another, so idle ones are kept by stream, and streams overlap. Runs that wait are
        # under None.
        self._idle: defaultdict[int | None, list[_core.Context]] = defaultdict(list)
        self._used = UsedStreams()

    def run_on_host(self, arrays: Sequence[Any]) -> list[Array]:
        return list(map(to_array, self._with_context(None, _core.Context.run, host_tensors(arrays, self.inputs))))

    def enqueue(
        self,
        shapes: list[Sequence[int]],
        addresses: list[int],
        allocate: Callable[[int, list[int]], int],
        stream: int,
        waits: bool = False,
    ) -> None:
        """A run that waits can be done again if FP16 overflows."""
        if waits or self.gpu is None:
            self._with_context(None, _core.Context.enqueue, shapes, addresses, allocate, stream, True)
        else:
            self._used.streams.add(stream)
            self._with_context(stream, _core.Context.enqueue, shapes, addresses, allocate, stream, False)

    def wait(self) -> None:
        for stream in list(self._idle):
            self._with_each_idle(stream, _core.Context.wait)

    def _with_context(self, stream: int | None, method: Callable[..., Any], *arguments: Any) -> Any:
        idle = self._idle[stream]
        # The context that is lent reports its own failures. This thread's earlier runs may have had others.
        for used in self._used.streams:
            if used != stream or len(idle) > 1:
                self._with_each_idle(used, _core.Context.check)
        try:
            context = idle.pop()
        except IndexError:
            context = _core.Context(self.handle, log)
        try:
            return method(context, *arguments)
        finally:
            idle.append(context)

    def _with_each_idle(self, stream: int | None, method: Callable[[_core.Context], None]) -> None:
        idle = self._idle[stream]
        for context in list(idle):
            try:
                idle.remove(context)
            except ValueError:  # Another thread has taken it, and will hear of any failure.
                continue
            try:
                method(context)
            finally:
                idle.append(context)
