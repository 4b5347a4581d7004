import pathlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any

from . import _core
from ._errors import InvalidError
from ._log import log
from ._network import Path, Value
from ._runner import host_tensors

Shapes = Mapping[str, Sequence[int]]
Progress = Callable[[str, int, int], object]
#: Each is what `Engine.run` takes, or one array if there is one input.
Samples = Iterable[Any]


def make_options(device: str, threads: int, memory_limit: int, progress: Progress | None) -> _core.Options:
    def go_on(stage: str, done: int, total: int) -> bool:
        # Merely running Python code here lets Ctrl-C raise its exception, which ends the build.
        if progress:
            progress(stage, done, total)
        return True

    options = _core.Options().device(device).threads(threads).memory_limit(memory_limit).on_progress(go_on)
    return options.on_log(log)


def read_bytes(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else pathlib.Path(file).read_bytes()


def set_samples(options: _core.Options, samples: Samples, ports: Sequence[Value]) -> None:
    if isinstance(samples, Mapping) or hasattr(samples, "shape"):
        raise InvalidError("`samples` must be an iterable of batches; put a single batch in a list")
    batches = iter(samples)
    # The library reads the arrays in place, so they are kept until the next batch.
    latest: list[_core.Tensor] = []

    def read(number: int) -> list[_core.Tensor]:
        for batch in batches:
            try:
                latest[:] = host_tensors([batch] if hasattr(batch, "shape") else batch, ports)
            except InvalidError as error:
                raise InvalidError(f"sample batch {number}: {error}") from error
            return latest
        return []

    try:
        count = len(samples) if isinstance(samples, Sized) else 0
    except TypeError:  # A DataLoader over a stream.
        count = 0
    options.samples(read, count)
