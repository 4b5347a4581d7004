from functools import partial
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._network import Value
from .._builder import Builder, Tensor, fixed, require
from ._table import converts
from .elementwise import widened


def per_axis(numbers: int | list[int], axes: int) -> list[int]:
    """One number serves for all."""
    listed = list(map(fixed, numbers if isinstance(numbers, list | tuple) else [numbers]))
    return listed * axes if len(listed) == 1 else listed


def batched(b: Builder, x: Tensor, axes: int) -> Value:
    require(x.dtype.is_floating_point, "it slides a window over integers")
    return x.value if x.ndim == axes + 2 else b.reshape(x, [1, *x.shape])


@converts("convolution")
def convolution(b: Builder, out: torch.Tensor, x: Tensor, weights: Tensor, bias: Tensor | None, *rest: Any) -> Value:
    stride, padding, dilation, transposed, output_padding, groups = rest
    axes = weights.ndim - 2
    settings = {
        "strides": per_axis(stride, axes),
        "pads": per_axis(padding, axes) * 2,
        "dilations": per_axis(dilation, axes),
        "group": fixed(groups),
    }
    if transposed:
        settings["output_padding"] = per_axis(output_padding, axes)
    return b.add("ConvTranspose" if transposed else "Conv", batched(b, x, axes), weights, bias, **settings)


def window(axes: int, taps: Any, stride: Any, padding: Any, ceil_mode: bool) -> dict[str, Any]:
    return {
        "kernel_shape": per_axis(taps, axes),
        "strides": per_axis(stride or taps, axes),
        "pads": per_axis(padding, axes) * 2,
        "ceil_mode": int(ceil_mode),
    }


def max_pool(axes: int, b: Builder, outs: Any, x: Tensor, *rest: Any) -> Value:
    taps, stride, padding, dilation, ceil_mode = rest
    settings = window(axes, taps, stride, padding, ceil_mode)
    return b.add("MaxPool", batched(b, x, axes), dilations=per_axis(dilation, axes), **settings)


def average_pool(axes: int, b: Builder, out: torch.Tensor, x: Tensor, *rest: Any) -> Value:
    taps, stride, padding, ceil_mode, counts_padding, divisor = rest
    require(divisor is None, "it has a divisor of its own")
    settings = window(axes, taps, stride, padding, ceil_mode)
    return b.add("AveragePool", batched(b, x, axes), count_include_pad=int(counts_padding), **settings)


for axes in (2, 3):
    converts(f"max_pool{axes}d_with_indices")(partial(max_pool, axes))
    converts(f"avg_pool{axes}d")(partial(average_pool, axes))


@converts("upsample_linear1d.default upsample_bilinear2d.default upsample_trilinear3d.default")
def interpolate(b: Builder, out: torch.Tensor, x: Tensor, _: Any, aligns_corners: bool, *scales: Any) -> Value:
    require(x.dtype.is_floating_point, "it interpolates integers")
    for scale, before, after in zip(scales, x.shape[2:], out.shape[2:], strict=True):
        is_ratio = scale is None or aligns_corners or statically_known_true(before * fixed(scale) == after)
        require(is_ratio, "its scale is not the ratio of its sizes")
    placing = "align_corners" if aligns_corners else "half_pixel"
    return b.add("Resize", x, None, None, b.sizes(out.shape), mode="linear", coordinate_transformation_mode=placing)


@converts("grid_sampler_2d grid_sampler_3d")
def grid_sample(b: Builder, out: torch.Tensor, x: Tensor, grid: Tensor, mode: int, padding: int, aligns: bool) -> Value:
    return b.add(
        "GridSample",
        *widened(b, out.dtype, x, grid),
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=int(aligns),
    )
