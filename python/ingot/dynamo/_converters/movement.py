from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._network import Value
from .._builder import Builder, Tensor, fixed, require
from .._symbols import expression
from ._table import converts

END = 2**63 - 1


def axis_of(x: Tensor, dim: int) -> int:
    return int(fixed(dim) % max(x.ndim, 1))


def from_front(index: Any, size: Any) -> Any:
    is_negative = statically_known_true(index < 0)
    require(is_negative or statically_known_true(index >= 0), "an index may have either sign")
    return index + size if is_negative else index


@converts("view.default _unsafe_view squeeze unsqueeze")
@converts("prims.collapse_view prims.reshape prims.split_dim prims.squeeze")
def reshape(b: Builder, out: torch.Tensor, x: Tensor, *_: Any) -> Value:
    return x.value


@converts("as_strided")
def as_strided(b: Builder, out: torch.Tensor, x: Tensor, *_: Any) -> Value:
    """Global pooling keeps a tensor channels-last by changing only the strides of axes of size 1."""

    def layout(fake: torch.Tensor) -> list[Any]:
        axes = [(expression(size), expression(stride)) for size, stride in zip(fake.shape, fake.stride(), strict=True)]
        return [expression(fake.storage_offset()), *(axis for axis in axes if axis[0] != 1)]

    require(layout(out) == layout(x.fake), "it reads memory in another order")
    return x.value


@converts("permute prims.transpose")
def permute(b: Builder, out: torch.Tensor, x: Tensor, dims: list[int]) -> Value:
    return b.transpose(x, [axis_of(x, dim) for dim in dims])


@converts("t transpose.int")
def transpose(b: Builder, out: torch.Tensor, x: Tensor, first: int = 0, second: int = -1) -> Value:
    swaps = {axis_of(x, first): axis_of(x, second), axis_of(x, second): axis_of(x, first)}
    return b.transpose(x, [swaps.get(axis, axis) for axis in range(x.ndim)])


@converts("expand")
def expand(b: Builder, out: torch.Tensor, x: Tensor, *_: Any) -> Value:
    return b.expand(x, out.shape)


@converts("prims.broadcast_in_dim")
def broadcast_in_dim(b: Builder, out: torch.Tensor, x: Tensor, shape: list[Any], dims: list[int]) -> Value:
    sizes = dict(zip(dims, x.shape, strict=True))
    return b.expand(b.reshape(x, [sizes.get(axis, 1) for axis in range(out.ndim)]), out.shape)


@converts("copy")
def copy(b: Builder, out: torch.Tensor, x: Tensor, source: Any, *_: Any) -> Value:
    return b.expand(b.cast(source, out.dtype), out.shape)


@converts("repeat")
def repeat(b: Builder, out: torch.Tensor, x: Tensor, repeats: list[Any]) -> Value:
    raised = b.reshape(x, [1] * (len(repeats) - x.ndim) + x.shape)
    return b.add("Tile", raised, b.sizes(repeats)) if repeats else raised


@converts("slice.Tensor")
def slice_(b: Builder, out: torch.Tensor, x: Tensor, dim: int, start: Any, end: Any, step: int) -> Value:
    return b.slice(x, axis_of(x, dim), 0 if start is None else start, END if end is None else end, step)


@converts("select.int")
def select(b: Builder, out: torch.Tensor, x: Tensor, dim: int, index: Any) -> Value:
    start = from_front(index, x.shape[dim])
    return b.slice(x, axis_of(x, dim), start, start + 1)


@converts("split.Tensor split_with_sizes unsafe_split unsafe_split_with_sizes")
def split(b: Builder, outs: list[torch.Tensor], x: Tensor, _: Any, dim: int) -> list[Value]:
    lengths = b.sizes([out.shape[dim] for out in outs])
    return b.add_many("Split", x, lengths, results=len(outs), axis=axis_of(x, dim))


@converts("unbind.int")
def unbind(b: Builder, outs: list[torch.Tensor], x: Tensor, dim: int) -> list[Value]:
    return [select(b, out, x, dim, index) for index, out in enumerate(outs)]


@converts("flip prims.rev")
def flip(b: Builder, out: torch.Tensor, x: Tensor, dims: list[int]) -> Value:
    result = x.value
    for dim in dims if x.ndim else []:
        result = b.slice(result, axis_of(x, dim), -1, -END, -1)
    return result


@converts("cat prims.cat")
def cat(b: Builder, out: torch.Tensor, parts: list[Tensor], dim: int) -> Value:
    # A tensor of shape [0] may be joined to any.
    values = [b.cast(part, out.dtype) for part in parts if part.ndim == out.ndim]
    return b.add("Concat", *values, axis=fixed(dim) % out.ndim)


def replace_range(b: Builder, x: Tensor, axis: int, start: Any, end: Any, update: Value) -> Value:
    parts = b.slice(x, axis, 0, start), b.cast(update, x.dtype), b.slice(x, axis, end, END)
    return b.add("Concat", *parts, axis=axis)


@converts("slice_scatter")
def slice_scatter(
    b: Builder, out: torch.Tensor, x: Tensor, update: Tensor, dim: int, start: Any, end: Any, step: int
) -> Value:
    require(fixed(step) == 1, "it takes steps")
    start = torch.sym_max(from_front(0 if start is None else start, x.shape[dim]), 0)
    return replace_range(b, x, axis_of(x, dim), start, start + update.shape[dim], update.value)


@converts("select_scatter")
def select_scatter(b: Builder, out: torch.Tensor, x: Tensor, update: Tensor, dim: int, index: Any) -> Value:
    axis, start = axis_of(x, dim), from_front(index, x.shape[dim])
    return replace_range(b, x, axis, start, start + 1, b.add("Unsqueeze", update, b.sizes([axis])))


def pads_for(b: Builder, x: Tensor, amounts: list[Any]) -> Any:
    """PyTorch lists pairs from the last axis back, and ONNX all the beginnings and then all the ends."""
    unpadded = [0] * (x.ndim - len(amounts) // 2)
    return b.sizes([*unpadded, *amounts[::2][::-1], *unpadded, *amounts[1::2][::-1]])


@converts("constant_pad_nd")
def constant_pad(b: Builder, out: torch.Tensor, x: Tensor, amounts: list[Any], filler: Any) -> Value:
    return b.add("Pad", x, pads_for(b, x, amounts), b.cast(filler, x.dtype)) if amounts else x.value


def triangle(b: Builder, x: Tensor, diagonal: Any, upper: bool) -> Value:
    return b.add("Trilu", x, b.cast(diagonal, torch.int64), upper=int(upper))


@converts("triu")
def triu(b: Builder, out: torch.Tensor, x: Tensor, diagonal: Any) -> Value:
    return triangle(b, x, diagonal, upper=True)


@converts("tril")
def tril(b: Builder, out: torch.Tensor, x: Tensor, diagonal: Any) -> Value:
    return triangle(b, x, diagonal, upper=False)
