"""NumPy arrays as Ingot's host tensors and back, without copying."""

import contextlib
import importlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import UnsupportedError

Array = NDArray[Any]
ElementType = str | type | np.dtype[Any]

# Strings and the types narrower than a byte are left out, as NumPy stores those differently.
TYPE_NUMBERS: dict[str, int] = {
    _core.type_name(number): number for number in (*range(1, 8), *range(9, 14), *range(16, 21))
}


@cache
def type_number(dtype: ElementType) -> int:
    name = dtype if isinstance(dtype, str) and dtype in TYPE_NUMBERS else np.dtype(dtype).name
    if name not in TYPE_NUMBERS:
        raise UnsupportedError(f"arrays of {name} cannot be passed to Ingot")
    return TYPE_NUMBERS[name]


@cache
def numpy_type(number: int) -> np.dtype[Any]:
    name = _core.type_name(number)
    if name not in TYPE_NUMBERS:
        raise UnsupportedError(f"tensors of {name} cannot be passed to Python; cast them in the model")
    with contextlib.suppress(TypeError):
        return np.dtype(name)
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError:
        raise UnsupportedError(f"NumPy has no {name}: pip install ml_dtypes") from None
    return dtype


def to_tensor(value: Any) -> _core.Tensor:
    array = np.asarray(value)
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return _core.Tensor.wrap(type_number(array.dtype), array.shape, array.reshape(-1).view(np.uint8))


def to_array(tensor: _core.Tensor) -> Array:
    return tensor.view().view(numpy_type(tensor.type)).reshape(tensor.shape)
