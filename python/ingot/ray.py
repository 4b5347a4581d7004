"""Batch inference with Ray Data: `dataset.map_batches(Predictor, fn_constructor_args=[engine])`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray

from ._arrays import Array
from ._engine import Engine, load
from ._errors import InvalidError
from ._network import Path


def assigned_threads() -> int:
    """Outside a worker it is 0, which means every core."""
    if not ray.is_initialized() or ray.get_runtime_context().get_task_id() is None:
        return 0
    return max(1, math.floor(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))


class Predictor:
    """Runs an engine on each batch, and adds a column for each output.

    `engine` is an Engine, its bytes, or a path that every worker can read. On the CPU it uses as many threads as Ray
    gave the worker. `columns` names the column of each input that has another name than its column. `keep` lists the
    columns that stay; by default those that are no input.
    """

    def __init__(
        self, engine: Engine | Path | bytes, columns: Mapping[str, str] | None = None, keep: Sequence[str] | None = None
    ) -> None:
        if not isinstance(engine, Engine):
            engine = load(engine, threads=assigned_threads())
        elif engine.device == "cpu" and engine._threads == 0:
            engine = load(engine._handle.serialize(), device="cpu", threads=assigned_threads())
        self.engine = engine
        self._columns = {port.name: port.name for port in engine.inputs} | dict(columns or {})
        self._keep = keep

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Any]:
        missing = [column for column in (*self._columns.values(), *(self._keep or ())) if column not in batch]
        if missing:
            raise InvalidError(f"the batch has the columns {list(batch)}, but not {missing}")
        outputs = self.engine.run({name: np.asarray(batch[column]) for name, column in self._columns.items()})
        keep = [name for name in batch if name not in self._columns.values()] if self._keep is None else self._keep
        return {name: batch[name] for name in keep} | outputs
