"""Adds to a Network in PyTorch's terms: its types, its Python scalars and its symbolic sizes."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import sympy
import torch
from torch.utils._sympy import functions

from .._arrays import type_number
from .._errors import UnsupportedError
from .._network import Network, Value
from ._symbols import SYMBOLIC, as_function, expression, inverse, memory_order, simplified

HALVES = (torch.float16, torch.bfloat16)
# Doubles are left out, as Ingot has no fast kernels for them on the CPU.
TYPES = (torch.float32, *HALVES, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool)

#: Makes one input of an engine from the arguments of a call.
Feed = Callable[[Sequence[Any]], torch.Tensor]


@dataclass
class Tensor:
    """A value of the network, with the fake tensor by which PyTorch describes it."""

    value: Value
    fake: torch.Tensor

    def __post_init__(self) -> None:
        self.dtype = self.fake.dtype
        self.ndim = self.fake.ndim
        self.shape = [simplified(size) for size in self.fake.shape]


def value_of(item: Tensor | Value) -> Value:
    return item.value if isinstance(item, Tensor) else item


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def type_name(dtype: torch.dtype) -> str:
    require(dtype in TYPES, f"it works on {dtype}")
    return str(dtype).removeprefix("torch.")


def fixed(number: Any) -> Any:
    """For what an ONNX operator takes as an attribute."""
    require(not isinstance(number, SYMBOLIC), "an argument that must be constant varies")
    return number


def fits(number: float, dtype: torch.dtype) -> bool:
    if dtype.is_floating_point:
        return not math.isfinite(number) or abs(number) <= torch.finfo(dtype).max
    return dtype == torch.bool or bool(torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max)


class Builder:
    """`places` says which argument of a call holds the value of each symbol."""

    def __init__(self, device: torch.device, places: Mapping[sympy.Symbol, int], shape_env: Any) -> None:
        self.device = device
        self.network = Network()
        self.feeds: dict[str, Feed] = {}
        #: Given to the operators that are added next, for errors and for `pins`.
        self.name = ""
        self._places = places
        self._shape_env = shape_env
        self._axes: dict[sympy.Symbol, tuple[Value, int]] = {}
        self._sizes: dict[sympy.Expr, Value] = {}
        self._scalars: dict[sympy.Expr, Value] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """A Python number among the inputs takes the type of the last value among them."""
        return self.add_many(operator, *inputs, results=1, **attributes)[0]

    def add_many(self, operator: str, *inputs: Any, results: int, **attributes: Any) -> list[Value]:
        operands = [item.value if isinstance(item, Tensor) else item for item in inputs]
        for place, item in enumerate(operands):
            if isinstance(item, (int, float, *SYMBOLIC)):
                like = [other for other in inputs if isinstance(other, Value | Tensor)][-1]
                operands[place] = self.cast(item, getattr(torch, value_of(like).dtype))
        return self.network.add_many(operator, *operands, results=results, name=self.name, **attributes)

    def cast(self, item: Any, dtype: torch.dtype) -> Value:
        """Takes a tensor, a value or a number."""
        name = type_name(dtype)
        value = value_of(item) if isinstance(item, Tensor | Value) else self._scalar(simplified(item), dtype)
        if value.dtype == name:
            return value
        # PyTorch wraps a float that a narrow integer cannot hold.
        if "float" in value.dtype and dtype in (torch.uint8, torch.int8, torch.int16):
            value = self.cast(value, torch.int64)
        return self.add("Cast", value, to=type_number(name))

    def constant(self, tensor: torch.Tensor) -> Value:
        type_name(tensor.dtype)
        with torch.utils._python_dispatch._disable_current_modes():
            held = torch.float32 if tensor.dtype == torch.bfloat16 else tensor.dtype
            array = tensor.detach().to("cpu", held).numpy(force=True)
        return self.cast(self.add("Identity", array), tensor.dtype)

    def input(self, place: int, fake: torch.Tensor) -> Tensor:
        """Argument number `place`, read in the order in which it lies in memory."""
        dtype = type_name(fake.dtype)
        require(fake.layout == torch.strided, f"it works on {fake.layout}")
        if fake.device != self.device:
            require(fake.device.type == "cpu" and fake.ndim == 0, f"it reads from {fake.device}")
            return Tensor(self._host_scalar(fake.dtype, lambda arguments: arguments[place].item()), fake)

        order = memory_order(fake) or list(range(fake.ndim))
        is_permuted = order != sorted(order)
        sizes = [expression(fake.shape[axis]) for axis in order]
        value = self._input(
            dtype,
            [int(size) if size.is_number else str(size) for size in sizes],
            (lambda arguments: arguments[place].permute(order)) if is_permuted else lambda arguments: arguments[place],
        )
        for axis, size in enumerate(sizes):
            if size.is_Symbol:
                self._axes.setdefault(size, (value, axis))
        return Tensor(self.transpose(self.reshape(value, sizes), inverse(order)), fake)

    def reshape(self, item: Tensor | Value, shape: Sequence[Any]) -> Value:
        value = value_of(item)
        if all(isinstance(size, int) for size in shape) and tuple(shape) == value.shape:
            return value
        return self.add("Reshape", value, self.sizes(shape), allowzero=1)

    def expand(self, item: Tensor | Value, shape: Sequence[Any]) -> Value:
        return self.add("Expand", item, self.sizes(shape))

    def transpose(self, item: Tensor | Value, order: Sequence[int]) -> Value:
        value = value_of(item)
        return value if list(order) == sorted(order) else self.add("Transpose", value, perm=list(order))

    def slice(self, item: Tensor | Value, axis: int, start: Any, end: Any, step: int = 1) -> Value:
        return self.add("Slice", item, *(self.sizes([number]) for number in (start, end, axis, fixed(step))))

    def sizes(self, sizes: Sequence[Any]) -> Any:
        """A vector of integers that Ingot knows as expressions of its inputs' sizes."""
        formulas = [size if isinstance(size, int) else expression(size) for size in sizes]
        if all(isinstance(formula, int) or formula.is_number for formula in formulas):
            return np.array([int(formula) for formula in formulas], np.int64)
        return self.add("Concat", *(self._size(sympy.sympify(formula)) for formula in formulas), axis=0)

    def anchor(self) -> None:
        """An engine finds PyTorch, and the stream, through its inputs, so it needs at least one."""
        if not self.feeds:
            self._empty_input([], lambda _: ())

    def _input(self, dtype: str, shape: Sequence[int | str], feed: Feed) -> Value:
        name = f"input{len(self.feeds)}"
        self.feeds[name] = feed
        return self.network.add_input(name, dtype, shape)

    def _empty_input(self, names: list[str], sizes: Callable[[Sequence[Any]], Sequence[int]]) -> Value:
        device = self.device
        return self._input(
            "uint8",
            [*names, 0],
            lambda arguments: torch.empty((*sizes(arguments), 0), dtype=torch.uint8, device=device),
        )

    def _host_scalar(self, dtype: torch.dtype, number: Callable[[Sequence[Any]], Any]) -> Value:
        device = self.device

        def feed(arguments: Sequence[Any]) -> torch.Tensor:
            value = number(arguments)
            # Unlike a copy from the host, a fill does not wait for the GPU.
            return torch.full((), value if fits(value, dtype) else value * math.inf, dtype=dtype, device=device)

        return self._input(type_name(dtype), [], feed)

    def _scalar(self, number: Any, dtype: torch.dtype) -> Value:
        if not isinstance(number, SYMBOLIC):
            require(isinstance(number, int | float) and fits(number, dtype), f"{dtype} cannot hold {number}")
            held = "float32" if dtype == torch.bfloat16 else type_name(dtype)
            return self.add("Identity", np.array(number).astype(held))

        formula = number.node.expr
        if isinstance(number, torch.SymInt) and formula.free_symbols <= self._axes.keys():
            with suppress(UnsupportedError):
                return self.reshape(self._size(formula), [])
        is_float = isinstance(number, torch.SymFloat)
        require(dtype.is_floating_point or not is_float, f"it turns a Python float into {dtype}")
        if formula not in self._scalars:
            self._scalars[formula] = self._host_scalar(
                torch.float32 if is_float else torch.int64, self._reader(formula)
            )
        return self._scalars[formula]

    def _reader(self, formula: sympy.Expr) -> Callable[[Sequence[Any]], Any]:
        """Works the formula out from the arguments of a call."""
        require(formula.free_symbols <= self._places.keys(), f"nothing gives the value of {formula}")
        evaluate, symbols = as_function(formula)
        places = [self._places[symbol] for symbol in symbols]
        return lambda arguments: evaluate(*(arguments[place] for place in places))

    def _size(self, formula: sympy.Expr) -> Value:
        if formula not in self._sizes:
            self._sizes[formula] = self._compute_size(formula)
        return self._sizes[formula]

    def _compute_size(self, formula: sympy.Expr) -> Value:
        if formula.is_Integer:
            return self.add("Identity", np.array([int(formula)], np.int64))
        if formula.is_Symbol and formula in self._axes:
            value, axis = self._axes[formula]
            return self.add("Shape", value, start=axis, end=axis + 1)

        def never_negative(part: sympy.Expr) -> bool:
            return bool(self._shape_env.bound_sympy(part).lower >= 0)

        operator = ARITHMETIC.get(type(formula))
        if operator and (operator not in ("Div", "Mod") or all(map(never_negative, formula.args))):
            return reduce(lambda a, b: self.add(operator, a, b), map(self._size, formula.args))
        if isinstance(formula, sympy.Pow | functions.PowByNatural) and formula.args[1].is_Integer:
            return reduce(lambda a, b: self.add("Mul", a, b), [self._size(formula.args[0])] * int(formula.args[1]))

        # The host works out any other size, and passes it in the shape of an empty tensor, so that no run waits for it.
        require(formula.is_integer and never_negative(formula), f"the size {formula} may be negative")
        read = self._reader(formula)
        return self.add("Shape", self._empty_input([str(formula)], lambda arguments: [read(arguments)]), end=1)


ARITHMETIC = {
    sympy.Add: "Add",
    sympy.Mul: "Mul",
    functions.FloorDiv: "Div",
    functions.CleanDiv: "Div",
    functions.Mod: "Mod",
    functions.PythonMod: "Mod",
    functions.Max: "Max",
    functions.Min: "Min",
}
