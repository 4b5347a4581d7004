from typing import Any

import numpy as np
import torch

from ..._arrays import type_number
from ..._network import Value
from .._builder import Builder, require
from ._table import converts


@converts("full full_like fill.Scalar fill.Tensor prims.fill")
def full(b: Builder, out: torch.Tensor, _: Any, filler: Any, *rest: Any) -> Value:
    return b.expand(b.cast(filler, out.dtype), out.shape)


@converts("new_full")
def new_full(b: Builder, out: torch.Tensor, _: Any, shape: Any, filler: Any, *rest: Any) -> Value:
    return full(b, out, shape, filler)


@converts("scalar_tensor")
def scalar_tensor(b: Builder, out: torch.Tensor, number: Any, *_: Any) -> Value:
    return b.cast(number, out.dtype)


@converts("zeros zeros_like new_zeros empty empty_like new_empty empty_strided empty_permuted")
def zeros(b: Builder, out: torch.Tensor, *_: Any) -> Value:
    return full(b, out, None, 0)


@converts("ones ones_like new_ones")
def ones(b: Builder, out: torch.Tensor, *_: Any) -> Value:
    return full(b, out, None, 1)


def progression(b: Builder, out: torch.Tensor, start: Any, step: Any) -> Value:
    is_whole = all(isinstance(number, int | torch.SymInt) for number in (start, step))
    require(is_whole or out.dtype.is_floating_point, "it counts integers in steps that are floats")
    dtype = torch.int64 if is_whole else torch.float32
    places = b.add("Range", 0, b.reshape(b.add("Identity", b.sizes(out.shape)), []), 1)
    if not is_whole and all(isinstance(number, int | float) for number in (start, step)) and start != 0:
        # PyTorch works in doubles, which keeps the digits that cancel where the range passes zero.
        steps = b.add("Mul", b.add("Cast", places, to=type_number("float64")), np.array(step, np.float64))
        return b.add("Add", steps, np.array(start, np.float64))
    return b.add("Add", b.add("Mul", b.cast(places, dtype), step), start)


@converts("arange.default")
def arange(b: Builder, out: torch.Tensor, *_: Any) -> Value:
    return progression(b, out, 0, 1)


@converts("arange.start")
def arange_from(b: Builder, out: torch.Tensor, start: Any, *_: Any) -> Value:
    return progression(b, out, start, 1)


@converts("arange.start_step")
def arange_in_steps(b: Builder, out: torch.Tensor, start: Any, end: Any, step: Any, *_: Any) -> Value:
    return progression(b, out, start, step)


@converts("prims.iota")
def iota(b: Builder, out: torch.Tensor, length: Any, start: Any, step: Any, *_: Any) -> Value:
    return progression(b, out, start, step)
