from functools import partial, reduce
from typing import Any

import torch

from ..._network import Value
from .._builder import Builder, Tensor, require
from .._symbols import inverse
from ._table import converts
from .movement import axis_of

REDUCTIONS = {"sum": "add", "add": "add", "prod": "mul", "multiply": "mul", "amax": "max", "amin": "min"}


def from_zero(b: Builder, index: Tensor, size: Any) -> Value:
    """For operators in which a negative index is an error. ONNX counts it from the end, so it is moved out of range."""
    wide = b.cast(index, torch.int64)
    return b.add("Where", b.add("Less", wide, 0), b.add("Sub", wide, size), wide)


def require_axes(*tensors: Tensor) -> None:
    require(all(tensor.ndim for tensor in tensors), "it indexes with or into a scalar")


@converts("embedding")
def embedding(b: Builder, out: torch.Tensor, table: Tensor, index: Tensor, *_: Any) -> Value:
    return b.add("Gather", table, from_zero(b, index, table.shape[0]))


@converts("index_select")
def index_select(b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Tensor) -> Value:
    shape = x.shape or [1]
    return b.add("Gather", b.reshape(x, shape), from_zero(b, index, shape[dim]), axis=axis_of(x, dim))


@converts("gather")
def gather(b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Tensor, *_: Any) -> Value:
    require_axes(x, index)
    return b.add("GatherElements", x, from_zero(b, index, x.shape[dim]), axis=axis_of(x, dim))


def scatter(
    b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Tensor, source: Any, how: str = "", own: bool = True
) -> Value:
    require_axes(x, index)
    require(not how or (how in REDUCTIONS and own and x.dtype != torch.bool), f"Ingot has no such {how} in a scatter")
    updates = b.cast(source, x.dtype)
    for axis in range(source.ndim if isinstance(source, Tensor) else 0):
        updates = b.slice(updates, axis, 0, index.shape[axis])
    places, updates = from_zero(b, index, x.shape[dim]), b.expand(updates, index.shape)
    return b.add("ScatterElements", x, places, updates, axis=axis_of(x, dim), reduction=REDUCTIONS.get(how, "none"))


converts("scatter scatter_reduce")(scatter)
converts("scatter_add")(partial(scatter, how="add"))


class Subscript:
    """NumPy's advanced indexing, in which None takes a whole axis. ONNX wants the indexed axes first."""

    def __init__(self, b: Builder, x: Tensor, indices: list[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        require(given and all(index.dtype in (torch.int64, torch.int32) for index in given.values()), "it takes a mask")
        axes = list(given)
        whole = [axis for axis in range(x.ndim) if axis not in given]
        self.order = axes + whole
        self.whole_sizes = [x.shape[axis] for axis in whole]

        values = [b.cast(index, torch.int64) for index in given.values()]
        self.shape = b.add("Shape", reduce(partial(b.add, "Add"), values))
        columns = [b.add("Unsqueeze", b.add("Expand", value, self.shape), b.sizes([-1])) for value in values]
        self.places = b.add("Concat", *columns, axis=-1)

        # The indices' axes stand where the indexed ones did if those are neighbours, and otherwise first.
        rank = max(index.ndim for index in given.values())
        before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        self.result_order = [*range(rank, rank + before), *range(rank), *range(rank + before, rank + len(whole))]


@converts("index.Tensor _unsafe_index")
def index(b: Builder, out: torch.Tensor, x: Tensor, indices: list[Tensor | None]) -> Value:
    *whole, last = indices
    if last is not None and not any(whole) and last.dtype in (torch.int64, torch.int32):
        return b.add("Gather", x, last, axis=len(whole))
    subscript = Subscript(b, x, indices)
    return b.transpose(b.add("GatherND", b.transpose(x, subscript.order), subscript.places), subscript.result_order)


@converts("index_put _unsafe_index_put")
def index_put(
    b: Builder, out: torch.Tensor, x: Tensor, indices: list[Tensor | None], source: Tensor, accumulates: bool
) -> Value:
    require(not accumulates or x.dtype != torch.bool, "it sums booleans")
    updates = b.cast(source, x.dtype)
    mask = indices[0] if len(indices) == 1 else None
    if mask is not None and mask.dtype == torch.bool and source.ndim == 0:
        condition = b.reshape(mask, mask.shape + [1] * (x.ndim - mask.ndim))
        return b.add("Where", condition, b.add("Add", x, updates) if accumulates else updates, x)

    subscript = Subscript(b, x, indices)
    rank = len(subscript.result_order)
    updates = b.reshape(updates, ([1] * rank + source.shape)[source.ndim :])
    shape = b.add("Concat", subscript.shape, b.sizes(subscript.whole_sizes), axis=0)
    updates = b.add("Expand", b.transpose(updates, inverse(subscript.result_order)), shape)
    reduction = "add" if accumulates else "none"
    result = b.add("ScatterND", b.transpose(x, subscript.order), subscript.places, updates, reduction=reduction)
    return b.transpose(result, inverse(subscript.order))


def put_along(b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor, adds: bool) -> Value:
    require_axes(x, index, source)
    checked = Tensor(from_zero(b, index, x.shape[dim]), index.fake)
    return index_put(b, out, x, [*[None] * axis_of(x, dim), checked], source, adds)


converts("index_copy")(partial(put_along, adds=False))


@converts("index_add")
def index_add(b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any) -> Value:
    return put_along(b, out, x, dim, index, Tensor(b.add("Mul", source, alpha), source.fake), adds=True)


@converts("index_fill")
def index_fill(b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Tensor, filler: Any) -> Value:
    """Unlike `index_copy`, into which PyTorch decomposes it, it takes negative indices."""
    require_axes(x)
    count = index.shape or [1]
    zeros, ones = b.expand(b.cast(0, torch.int32), [x.shape[dim]]), b.expand(b.cast(1, torch.int32), count)
    chosen = b.cast(b.add("ScatterElements", zeros, b.reshape(index, count), ones), torch.bool)
    along_axis = b.reshape(chosen, [x.shape[dim], *[1] * (x.ndim - 1 - axis_of(x, dim))])
    return b.add("Where", along_axis, b.cast(filler, x.dtype), x)
