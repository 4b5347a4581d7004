"""A converter adds one ATen operator to a network, or raises UnsupportedError.

It is called with the builder, PyTorch's fake result, and then every argument of the operator's schema in order. What it
returns is cast and reshaped to match the fake result. Of several results it may give only the first few.

An operator that PyTorch can decompose needs a converter only if that lets Ingot choose a better kernel.
"""

from . import elementwise, indexing, matrix, movement, normalization, reductions, sources, windows
from ._table import converter_for

__all__ = [
    "converter_for",
    "elementwise",
    "indexing",
    "matrix",
    "movement",
    "normalization",
    "reductions",
    "sources",
    "windows",
]
