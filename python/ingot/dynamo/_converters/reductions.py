import math
from functools import partial
from typing import Any

import torch

from ..._network import Value
from .._builder import Builder, Tensor, fixed, require
from ._table import converts
from .elementwise import operands, widened
from .movement import axis_of


def axes_of(x: Tensor, dims: int | list[int] | None) -> list[int]:
    """None, and for most operators an empty list too, stands for all."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    return sorted(axis_of(x, dim) for dim in listed) if x.ndim else []


def over(b: Builder, operator: str, x: Value, axes: list[int]) -> Value:
    return b.add(operator, x, b.sizes(axes)) if axes else x


def reduction(operator: str, b: Builder, out: torch.Tensor, x: Tensor, dims: Any = None, *_: Any) -> Value:
    return over(b, operator, operands(b, out.dtype, x)[0], axes_of(x, dims))


def whole_reduction(operator: str, b: Builder, out: torch.Tensor, x: Tensor, *_: Any) -> Value:
    return reduction(operator, b, out, x)


def listed_reduction(operator: str, b: Builder, out: torch.Tensor, x: Tensor, dims: Any = None, *_: Any) -> Value:
    """Here an empty list stands for no axis."""
    # Of bytes, `any` and `all` give bytes that are 0 or 1.
    dtype = torch.bool if operator in ("Any", "All") else out.dtype
    operator = {"Any": "ReduceMax", "All": "ReduceMin"}.get(operator, operator)
    return b.cast(over(b, operator, operands(b, dtype, x)[0], [] if dims == [] else axes_of(x, dims)), dtype)


for operator, along_some, along_all, along_listed in (
    ("ReduceSum", "sum.dim_IntList", "sum.default", "prims.sum"),
    ("ReduceMean", "mean.dim", "mean.default", ""),
    ("ReduceProd", "prod.dim_int", "prod.default", "prims.prod"),
    ("ReduceMax", "amax", "max.default", "prims.amax"),
    ("ReduceMin", "amin", "min.default", "prims.amin"),
    ("Any", "", "", "any"),
    ("All", "", "", "all"),
):
    converts(along_some)(partial(reduction, operator))
    converts(along_all)(partial(whole_reduction, operator))
    converts(along_listed)(partial(listed_reduction, operator))


def rows(b: Builder, x: Tensor, dtype: torch.dtype) -> Value:
    """A scalar counts as a row of one."""
    return b.reshape(operands(b, dtype, x)[0], x.shape or [1])


def place_of(extreme: str, b: Builder, out: torch.Tensor, x: Tensor, dim: int | None, *_: Any) -> Value:
    if dim is None:
        return b.add(f"Arg{extreme}", b.reshape(rows(b, x, x.dtype), [math.prod(x.shape)]))
    return b.add(f"Arg{extreme}", rows(b, x, x.dtype), axis=axis_of(x, dim))


def with_place(extreme: str, b: Builder, outs: Any, x: Tensor, dim: int, *_: Any) -> tuple[Value, Value]:
    return reduction(f"Reduce{extreme}", b, outs[0], x, dim), place_of(extreme, b, outs[1], x, dim)


for extreme in ("Max", "Min"):
    converts(f"arg{extreme.lower()}")(partial(place_of, extreme))
    converts(f"{extreme.lower()}.dim")(partial(with_place, extreme))


@converts("prims.var")
def variance(b: Builder, out: torch.Tensor, x: Tensor, dims: list[int], correction: float | None, *_: Any) -> Value:
    (value,), axes = widened(b, out.dtype, x), axes_of(x, dims)
    centered = b.add("Sub", value, over(b, "ReduceMean", value, axes))
    count = b.cast(math.prod(x.shape[axis] for axis in axes), torch.float32)
    freedom = b.add("Max", b.add("Sub", count, 1 if correction is None else correction), 0)
    return b.add("Div", over(b, "ReduceSum", b.add("Mul", centered, centered), axes), freedom)


def softmax(operator: str, b: Builder, out: torch.Tensor, x: Tensor, dim: int, *_: Any) -> Value:
    return b.add(operator, rows(b, x, out.dtype), axis=axis_of(x, dim))


converts("_softmax")(partial(softmax, "Softmax"))
converts("_log_softmax")(partial(softmax, "LogSoftmax"))


def accumulation(operator: str, b: Builder, out: torch.Tensor, x: Tensor, dim: int, *_: Any) -> Value:
    return b.add(operator, rows(b, x, out.dtype), b.sizes([axis_of(x, dim)]))


converts("cumsum")(partial(accumulation, "CumSum"))
converts("cumprod")(partial(accumulation, "CumProd"))


@converts("topk")
def topk(b: Builder, outs: Any, x: Tensor, count: Any, dim: int, largest: bool, *_: Any) -> list[Value]:
    require(x.ndim, "it sorts a scalar")
    settings = {"axis": axis_of(x, dim), "largest": int(fixed(largest))}
    return b.add_many("TopK", rows(b, x, x.dtype), b.sizes([count]), results=2, **settings)


@converts("sort.default")
def sort(b: Builder, outs: Any, x: Tensor, dim: int, descending: bool) -> list[Value]:
    return topk(b, outs, x, (x.shape or [1])[dim], dim, descending)


@converts("sort.stable")
def stable_sort(b: Builder, outs: Any, x: Tensor, _: bool, dim: int, descending: bool) -> list[Value]:
    return sort(b, outs, x, dim, descending)
