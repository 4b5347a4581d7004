"""PyTorch's symbolic sizes and scalars, which are SymPy expressions, and the strides that are made of them."""

from collections.abc import Callable, Iterable
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.printers import PythonPrinter

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
#: Stands in for a size that depends on data, where only the order of strides matters.
SOME_SIZE = 7


def expression(number: Any) -> sympy.Expr:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def simplified(item: Any) -> Any:
    """A symbolic number that PyTorch has found to be constant becomes a plain one."""
    if not isinstance(item, SYMBOLIC) or item.node.expr.free_symbols:
        return item
    return item.node.pytype(item.node.expr)


def symbols_in(items: Any) -> set[sympy.Symbol]:
    """Of the numbers and the tensors' shapes in any nest of lists."""
    numbers = (
        number for item in tree_leaves(items) for number in (item.shape if isinstance(item, torch.Tensor) else [item])
    )
    return {symbol for number in numbers if isinstance(number, SYMBOLIC) for symbol in number.node.expr.free_symbols}


def as_function(formula: sympy.Expr) -> tuple[Callable[..., Any], list[sympy.Symbol]]:
    """A function that works the formula out in Python's arithmetic, and the symbols whose values it takes."""
    symbols = sorted(formula.free_symbols, key=str)
    function = sympy.lambdify(symbols, formula, [SYMPY_INTERP], PythonPrinter)

    def evaluate(*values: Any) -> Any:
        return function(*values)

    return evaluate, symbols


def examples(sizes: Iterable[Any]) -> list[int]:
    def example(size: torch.SymInt) -> int:
        if size.node.hint is not None:
            return int(size.node.hint)
        formula, shape_env = size.node.expr, size.node.shape_env
        hints = {symbol: shape_env.create_symintnode(symbol, hint=None).node.hint for symbol in formula.free_symbols}
        return int(formula.xreplace({symbol: hint or SOME_SIZE for symbol, hint in hints.items()}))

    return [example(size) if isinstance(size, torch.SymInt) else size for size in sizes]


def memory_order(tensor: torch.Tensor) -> list[int] | None:
    """The axes from the outermost to the innermost, or None if the elements overlap or have gaps between them."""
    sizes, strides = examples(tensor.shape), examples(tensor.stride())
    if 0 in sizes:
        return list(range(tensor.ndim))
    if not symbols_in(tensor.stride()) <= symbols_in(tensor):
        return None
    order = sorted(range(tensor.ndim), key=lambda axis: (-strides[axis], -sizes[axis]))
    expected = 1
    for axis in reversed(order):
        if sizes[axis] != 1 and strides[axis] != expected:
            return None
        expected *= sizes[axis]
    return order


def inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
