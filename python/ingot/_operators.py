"""Custom operators that are written in Python."""

import ctypes
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, ElementType, numpy_type, type_number
from ._errors import InvalidError
from ._network import Path, split_operator

#: An ingot_array of operators.h: its type, shape, address and bytes.
RawArray = tuple[int, list[int], int, int]
RawAttributes = dict[str, RawArray]
Operation = IntEnum("Operation", "ADD SUBTRACT MULTIPLY FLOOR_DIVIDE CEIL_DIVIDE MIN MAX")


def view(raw: RawArray) -> Array:
    """Of host memory that lasts only as long as the callback."""
    number, shape, address, size = raw
    memory: Any = (ctypes.c_char * size).from_address(address) if size else bytearray()
    return np.frombuffer(memory, numpy_type(number)).reshape(shape)


def read_attribute(raw: RawArray) -> Any:
    number, shape, address, size = raw
    if _core.type_name(number) != "string":
        return view(raw).copy() if shape else view(raw).item()
    text = ctypes.string_at(address, size).decode(errors="surrogateescape")
    return text.split("\0")[:-1] if shape else text[:-1]


def read_attributes(attributes: RawAttributes) -> dict[str, Any]:
    return {name: read_attribute(raw) for name, raw in attributes.items()}


@dataclass(frozen=True)
class Size:
    """In a shape rule, a size that is known only when the engine runs. It takes +, -, * and //."""

    _rule: "Rule"
    _handle: int

    def __add__(self, other: "int | Size") -> "int | Size":
        return self._rule._combine(Operation.ADD, self, other)

    def __sub__(self, other: "int | Size") -> "int | Size":
        return self._rule._combine(Operation.SUBTRACT, self, other)

    def __rsub__(self, other: int) -> "int | Size":
        return self._rule._combine(Operation.SUBTRACT, other, self)

    def __mul__(self, other: "int | Size") -> "int | Size":
        return self._rule._combine(Operation.MULTIPLY, self, other)

    def __floordiv__(self, other: "int | Size") -> "int | Size":
        return self._rule._combine(Operation.FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other: int) -> "int | Size":
        return self._rule._combine(Operation.FLOOR_DIVIDE, other, self)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True)
class RuleInput:
    dtype: str
    shape: tuple[int | Size, ...]
    #: The elements, if it is a constant.
    value: Array | None


class Rule:
    """What a shape rule sees of a node, and how it says what the node gives."""

    def __init__(self, attributes: RawAttributes, inputs: list[RawArray], output_count: int, address: int) -> None:
        self._address = address
        self.attributes = read_attributes(attributes)
        self.inputs = [
            RuleInput(_core.type_name(raw[0]), tuple(map(self._size, raw[1])), view(raw).copy() if raw[2] else None)
            for raw in inputs
        ]
        #: How many outputs the node names.
        self.output_count = output_count

    def add_output(self, dtype: ElementType, shape: Sequence[int | Size]) -> None:
        _core.rule_add_output(self._open(), type_number(dtype), list(map(self._handle, shape)))

    def require_equal(self, left: int | Size, right: int | Size, meaning: str) -> None:
        """Checked now if it can be, and otherwise before each run."""
        _core.rule_require_equal(self._open(), self._handle(left), self._handle(right), meaning)

    def set_kernel(self, source: str, blocks: int | Size, threads: int, sizes: Sequence[int | Size] = ()) -> None:
        """`source` defines `__device__ void kernel(inputs..., outputs..., long long sizes...)`."""
        _core.rule_set_kernel(self._open(), source, self._handle(blocks), threads, list(map(self._handle, sizes)))

    def min(self, left: int | Size, right: int | Size) -> int | Size:
        return self._combine(Operation.MIN, left, right)

    def max(self, left: int | Size, right: int | Size) -> int | Size:
        return self._combine(Operation.MAX, left, right)

    def _open(self) -> int:
        if not self._address:
            raise InvalidError("a Rule and its sizes can be used only until the shape rule returns")
        return self._address

    def _combine(self, operation: Operation, left: int | Size, right: int | Size) -> int | Size:
        return self._size(_core.rule_combine(self._open(), operation, self._handle(left), self._handle(right)))

    def _size(self, handle: int) -> int | Size:
        return handle if handle >= 0 else Size(self, handle)

    def _handle(self, size: int | Size) -> int:
        if isinstance(size, Size):
            size._rule._open()
            return size._handle
        return size if size >= 0 else _core.rule_combine(self._open(), Operation.SUBTRACT, 0, -size)


@dataclass(frozen=True)
class DeviceArray:
    """GPU memory for one launch. `torch.as_tensor` and `cupy.asarray` take it in place."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "data": (self.address, False), "typestr": self.dtype.str, "shape": self.shape}


def device_arrays(arrays: list[RawArray]) -> list[DeviceArray]:
    return [DeviceArray(address, numpy_type(number), tuple(shape)) for number, shape, address, _ in arrays]


Host = Callable[[list[Array], dict[str, Any]], Any]
Launch = Callable[[list[DeviceArray], list[DeviceArray], dict[str, Any], int], object]


class Callbacks:
    """What python/operators.cpp calls."""

    def __init__(self, rule: Callable[[Rule], object], host: Any, launch: Any) -> None:
        self._rule, self._host, self._launch = rule, host, launch

    def infer(self, attributes: RawAttributes, inputs: list[RawArray], output_count: int, address: int) -> None:
        rule = Rule(attributes, inputs, output_count, address)
        try:
            self._rule(rule)
        finally:
            rule._address = 0

    def host(self, attributes: RawAttributes, inputs: list[RawArray], outputs: list[RawArray]) -> None:
        # The function gets copies, since it, or a traceback, may keep them.
        returned = self._host([view(raw).copy() for raw in inputs], read_attributes(attributes))
        results = [np.asarray(result) for result in (returned if isinstance(returned, list | tuple) else [returned])]
        found = [(result.dtype.name, list(result.shape)) for result in results]
        expected = [(_core.type_name(number), shape) for number, shape, *_ in outputs]
        if found != expected:
            raise InvalidError(f"the shape rule says that the outputs are {expected}, but they are {found}")
        for raw, result in zip(outputs, results, strict=True):
            view(raw)[...] = result

    def launch(self, attributes: RawAttributes, inputs: list[RawArray], outputs: list[RawArray], stream: int) -> None:
        self._launch(device_arrays(inputs), device_arrays(outputs), read_attributes(attributes), stream)


def register_operator(
    name: str, rule: Callable[[Rule], object], *, host: Host | None = None, launch: Launch | None = None
) -> None:
    """Gives the whole process an operator named "domain.Type", in place of any that had the name.

    `host(inputs, attributes)` returns the output, or a list of them, as NumPy arrays. `launch(inputs, outputs,
    attributes, stream)` puts work on a CUDA stream that fills the outputs.
    """
    _core.register_operator(*split_operator(name), Callbacks(rule, host, launch), host is not None, launch is not None)


def unregister_operator(name: str) -> None:
    """Engines that exist keep it."""
    _core.unregister_operator(*split_operator(name))


def load_plugin(path: Path) -> None:
    """Registers the operators of a shared library."""
    _core.load_plugin(os.fspath(path))
