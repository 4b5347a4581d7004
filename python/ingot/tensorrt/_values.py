"""The Python side of what crosses into the library: its objects, enumerations, shapes, weights and plugins' fields."""

import ctypes
import enum
import importlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

import numpy as np

from .._arrays import TYPE_NUMBERS, Array, numpy_type

Self = TypeVar("Self")
MODULE = "ingot.tensorrt"

#: NumPy's names, by DataType and by PluginFieldType.
DATA_TYPES = ("float32", "float16", "int8", "int32", "bool", "uint8", "float8_e4m3fn", "bfloat16", "int64")
FIELD_TYPES = ("float16", "float32", "float64", "int8", "int16", "int32", "S1", "V72", "uint8", "V2", "int64", "V1")


def native() -> Any:
    """It imports this module as it loads."""
    return importlib.import_module(f"{MODULE}._native")


class Scoped:
    """Older programs hold these in `with`, which ends nothing."""

    __slots__ = ()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Object(Scoped):
    """One of the library's objects. It has no dictionary, so setting an attribute that it lacks is an error."""

    __slots__ = ("__weakref__", "_address", "_kept", "_owner", "_ownership")
    _address: int
    #: The object that made it.
    _owner: Any
    #: A capsule that destroys it, or None if its owner does.
    _ownership: object
    _kept: dict[object, object]

    @classmethod
    def _at(cls, address: int, owner: object, ownership: object) -> "Object":
        made = object.__new__(cls)
        made._address, made._owner, made._ownership, made._kept = address, owner, ownership, {}
        return made

    def _become(self, other: "Object") -> None:
        self._address, self._owner, self._ownership, self._kept = other._address, other._owner, other._ownership, {}

    def _keep(self, key: object, value: object) -> None:
        holder = self
        while holder._ownership is None and holder._owner is not None:
            holder = holder._owner
        holder._kept[key] = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Object) and self._address == other._address

    def __hash__(self) -> int:
        return hash(self._address)


def make_class(name: str, base: type) -> type:
    return type(name, (base,) if issubclass(base, Object) else (Object, base), {"__slots__": (), "__module__": MODULE})


def extends(name: str) -> Callable[[type], type]:
    """Adds a class's members to the library's class of that name."""

    def extend(additions: type) -> type:
        for member, value in vars(additions).items():
            if callable(value) or isinstance(value, property):
                setattr(getattr(native(), name), member, value)
        return additions

    return extend


class Enumeration(enum.IntEnum):
    """TensorRT's print by name, and are true even when 0."""

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)


def make_enumeration(name: str, enumerators: str) -> Any:
    """From C++'s list, as "kFIRST, kSECOND, kOTHER = 0"."""
    members, value = {}, -1
    for enumerator in enumerators.split(","):
        member, _, given = enumerator.partition("=")
        member = member.strip().removeprefix("k").replace("KVCACHE", "KV_CACHE")
        members[member] = value = int(given) if given else value + 1
    make: Any = Enumeration
    return make(name, members, module=MODULE)


def nptype(dtype: int) -> type[np.generic]:
    if dtype >= len(DATA_TYPES):
        raise TypeError(f"NumPy has no type for {dtype}")
    return numpy_type(TYPE_NUMBERS[DATA_TYPES[dtype]]).type


def volume(shape: Iterable[int]) -> int:
    return math.prod(shape)


def read_array(address: int, dtype: Any, count: int) -> Array:
    return np.frombuffer(bytearray(ctypes.string_at(address, count * np.dtype(dtype).itemsize)), dtype)


class Dims(list[int]):
    """Like a tuple, but it can be changed."""

    MAX_DIMS = 8

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return repr(tuple(self))


class InvalidDims(Dims):
    """Sizes that are not set, or that could not be worked out."""

    def __len__(self) -> NoReturn:
        raise ValueError("these Dims are invalid: the log may say why")

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InvalidDims)

    def __repr__(self) -> str:
        return "(invalid)"


class Permutation(Dims):
    pass


class FixedDims(Dims):
    RANK = 0

    def __init__(self, *sizes: Any) -> None:
        super().__init__(sizes[0] if len(sizes) == 1 else sizes or [0] * self.RANK)
        if len(self) != self.RANK:
            raise ValueError(f"{type(self).__name__} takes {self.RANK} sizes")


class Dims2(FixedDims):
    RANK = 2


class Dims3(FixedDims):
    RANK = 3


class Dims4(FixedDims):
    RANK = 4


class DimsHW(Dims2):
    h = property(lambda self: self[0], lambda self, size: self.__setitem__(0, size))
    w = property(lambda self: self[1], lambda self, size: self.__setitem__(1, size))


class IHostMemory(bytes, Scoped):
    nbytes = property(len)
    dtype = property(lambda _: native().DataType.INT8)


class Weights:
    """From an array, which is used in place if it is contiguous, or from a type, an address and a count."""

    def __init__(self, a: Any = None, ptr: int = 0, count: int = 0, *, type: int = 0) -> None:
        if a is None or isinstance(a, Enumeration):
            self.dtype, self._address, self.size = native().DataType(a or type), ptr, count
            return
        self._array = np.require(a, requirements=["C", "A"])
        if self._array.dtype.name not in DATA_TYPES or not self._array.dtype.isnative:
            raise TypeError(f"weights cannot be {self._array.dtype}: convert them, as to float32")
        self.dtype = native().DataType(DATA_TYPES.index(self._array.dtype.name))
        self._address, self.size = self._array.ctypes.data, self._array.size

    def __len__(self) -> int:
        return self.size

    @property
    def nbytes(self) -> int:
        return math.ceil(self.size * float(self.dtype.itemsize))

    def numpy(self) -> Array:
        return read_array(self._address, nptype(self.dtype), self.size)


def read_weights(dtype: int, address: int, count: int) -> Array | Weights:
    """A copy, if NumPy has the type."""
    weights = Weights(dtype, address, count)
    return weights.numpy() if dtype < len(DATA_TYPES) and DATA_TYPES[dtype] in np.sctypeDict else weights


class PluginField:
    def __init__(self, name: str = "", data: Any = None, type: int | None = None) -> None:
        self.name = name
        self.data = data
        self.type = native().PluginFieldType.UNKNOWN if type is None else type

    @property
    def size(self) -> int:
        """How many elements it has, but never more than its bytes hold of its type."""
        view = memoryview(b"" if self.data is None else self.data)
        return view.nbytes // max(view.itemsize, np.dtype(FIELD_TYPES[min(self.type, len(FIELD_TYPES) - 1)]).itemsize)


class PluginFieldCollection(list[PluginField]):
    pass


def read_field(name: str, address: int, kind: int, count: int) -> PluginField:
    dtype = FIELD_TYPES[min(kind, len(FIELD_TYPES) - 1)]
    return PluginField(name, read_array(address, dtype, count if address else 0), kind)


class DimsExprs(list[Any]):
    def __init__(self, sizes: int | Iterable[Any] = 0) -> None:
        super().__init__([None] * sizes if isinstance(sizes, int) else sizes)


@dataclass
class PluginTensorDesc:
    dims: Dims = field(default_factory=Dims)
    type: int = 0
    format: int = 0
    scale: float = 1.0


@dataclass
class DynamicPluginTensorDesc:
    desc: PluginTensorDesc = field(default_factory=PluginTensorDesc)
    min: Dims = field(default_factory=Dims)
    opt: Dims = field(default_factory=Dims)
    max: Dims = field(default_factory=Dims)
