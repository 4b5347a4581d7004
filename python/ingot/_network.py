import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from . import _core
from ._arrays import Array, ElementType, to_tensor, type_number


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Path = str | os.PathLike[str]
OnnxModel = Path | bytes | ModelProto
#: True for a model's usual weights, or patterns of initializers' names, in which * stands for any text.
Refittable = bool | Sequence[str]


def file_bytes(model: bytes | ModelProto) -> Array:
    return np.frombuffer(model if isinstance(model, bytes) else model.SerializeToString(), np.uint8)


def split_operator(name: str) -> tuple[str, str]:
    """ "com.example.Snake" has the domain "com.example", and "Conv" has ONNX's own, which is empty."""
    domain, _, operator = name.rpartition(".")
    return domain, operator


class Value:
    """What flows through a network, or an input or output of an engine."""

    def __init__(self, handle: _core.Value) -> None:
        self._handle = handle
        self.name = handle.name
        self.dtype = _core.type_name(handle.type)
        #: A size that is known only when the engine runs is text, such as "batch".
        self.shape = tuple(
            text if size < 0 else size for size, text in zip(handle.shape, handle.shape_text, strict=True)
        )

    def __repr__(self) -> str:
        return f"{self.name or 'value'}: {self.dtype}[{', '.join(map(str, self.shape))}]"


class Network:
    """A model before it is built: empty, or an ONNX model to extend.

    `fixed` gives the values of those inputs whose elements decide axes or a rank. Others in it are ignored.
    `ranks` gives those of the inputs for which the model has none. What these two do not give is left to the runs.
    `refittable` says which of the model's weights `Engine.refit` can replace.
    """

    def __init__(
        self,
        model: OnnxModel | None = None,
        fixed: Mapping[str, Any] | None = None,
        *,
        refittable: Refittable = False,
        ranks: Mapping[str, int] | None = None,
    ) -> None:
        self._handle = _core.Network()
        self._handle.allow_late_planning()
        if refittable is True:
            self._handle.make_refittable()
        elif refittable:
            for pattern in [refittable] if isinstance(refittable, str) else refittable:
                self._handle.make_refittable(pattern)
        for name, array in (fixed or {}).items():
            self._handle.fix_input(name, to_tensor(array))
        for name, rank in (ranks or {}).items():
            self._handle.fix_rank(name, rank)
        if model is not None:
            self._parse(model)

    def add_input(self, name: str, dtype: ElementType, shape: Sequence[int | str]) -> Value:
        return Value(self._handle.add_input(name, type_number(dtype), shape))

    def add_weight(self, name: str, array: Any) -> Value:
        """A constant that `Engine.refit` can replace."""
        return Value(self._handle.add_weight(name, to_tensor(array)))

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> Value:
        """Adds an ONNX or custom operator. An input is a Value, an array for a constant, or None for one left out."""
        return self.add_many(operator, *inputs, results=1, name=name, **attributes)[0]

    def add_many(self, operator: str, *inputs: Any, results: int, name: str = "", **attributes: Any) -> list[Value]:
        """The same for an operator with several results."""
        settings = [
            _core.Attribute(key, to_tensor(value) if isinstance(value, np.ndarray) else value)
            for key, value in attributes.items()
        ]
        operands = [self._operand(item) for item in inputs]
        return list(map(Value, self._handle.add(*split_operator(operator), name, operands, settings, results)))

    def add_output(self, name: str, value: Value) -> None:
        self._handle.add_output(name, value._handle)

    def name_value(self, name: str, value: Value) -> None:
        """By this name it is found, given a range and listed in a calibration cache."""
        self._handle.name_value(name, value._handle)

    def find(self, name: str) -> Value:
        """An input, an output, or any value of a parsed model."""
        return Value(self._handle.find(name))

    def describe(self) -> dict[str, Any]:
        return dict(json.loads(self._handle.describe()))

    def _parse(self, model: OnnxModel) -> None:
        if isinstance(model, str | os.PathLike):
            self._handle.parse_file(os.fspath(model))
        else:
            self._handle.parse_memory(file_bytes(model))

    def _operand(self, item: Any) -> _core.Value:
        if item is None:
            return _core.Value()
        return item._handle if isinstance(item, Value) else self._handle.add_constant(to_tensor(item), "")
