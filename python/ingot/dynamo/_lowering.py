"""Turns one ATen operator into Ingot's: by its converter, or else by PyTorch's decomposition of it into others."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sympy
import torch
from sympy.logic.boolalg import Boolean
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import log as shapes_log
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .._errors import Error, UnsupportedError
from ._builder import Builder, Tensor, require
from ._converters import converter_for
from ._decompositions import decomposition_of
from ._symbols import SYMBOLIC, simplified


def lower(builder: Builder, operator: OpOverload, args: Any, kwargs: Any, fake: Any, used: Collection[int] = ()) -> Any:
    """Gives a Tensor for each of `fake`. Of several results, those that are not `used` may be None."""
    require(operator.namespace in ("aten", "prims") and not operator._schema.is_mutable, f"Ingot has no {operator}")
    args, kwargs = tree_map_only(SYMBOLIC, simplified, (args, kwargs))
    converter = converter_for(operator)
    try:
        require(converter, f"Ingot has no {operator}")
        result = conform(builder, converter(builder, fake, *in_schema_order(operator, args, kwargs)), fake)
        require(all(result[index] is not None for index in used), f"Ingot gives only the first result of {operator}")
    except Error:
        if not (decomposition := decomposition_of(operator)):
            raise
        return decompose(builder, operator, decomposition, args, kwargs, fake)
    return result


def in_schema_order(operator: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    rest = operator._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(parameter.name, parameter.default_value) for parameter in rest)]


def conform(builder: Builder, result: Any, fake: Any) -> Any:
    """Gives each result PyTorch's type and shape, so that sizes which are equal are also spelled alike."""
    if isinstance(fake, list | tuple):
        results = result if isinstance(result, list | tuple) else [result]
        padded = [*results, *[None] * (len(fake) - len(results))]
        return [None if one is None else conform(builder, one, like) for one, like in zip(padded, fake, strict=True)]
    return Tensor(builder.reshape(builder.cast(result, fake.dtype), fake.shape), fake)


def decompose(builder: Builder, operator: OpOverload, decomposition: Any, args: Any, kwargs: Any, fake: Any) -> Any:
    fakes = [item for item in tree_leaves(fake) if isinstance(item, FakeTensor)]
    require(fakes, f"{operator} gives no tensor")
    mode = Decomposition(builder)
    args, kwargs = tree_map_only(Tensor, mode.remember, (args, kwargs))
    fake_mode = fakes[0].fake_mode
    try:
        with keeping_symbols(fake_mode.shape_env), fake_mode, enable_python_dispatcher(), torch.no_grad(), mode:
            result = decomposition(*args, **kwargs)
        require(result is not NotImplemented, f"Ingot has no {operator} for these arguments")
    except Error:
        raise
    except Exception as error:
        # Decompositions refuse what they do not cover in all sorts of ways.
        raise UnsupportedError(f"PyTorch cannot decompose {operator} for these arguments: {error}") from error
    return conform(builder, tree_map_only(torch.Tensor, mode.recall, result), fake)


@contextmanager
def keeping_symbols(shape_env: Any) -> Iterator[None]:
    """Refuses a decomposition that would fix a size or a scalar, since every other value would be compiled anew."""

    def check_guard(guard: sympy.Basic, holds: sympy.Basic) -> None:
        is_bound = (
            isinstance(guard, Boolean) and not guard.is_Symbol and guard.func is not (sympy.Eq if holds else sympy.Ne)
        )
        require(is_bound, f"it would be compiled for one value of {', '.join(map(str, guard.free_symbols))}")

    # PyTorch would log each refusal as a failure of its own.
    with mock.patch.object(shape_env, "_check_frozen", check_guard), mock.patch.object(shapes_log, "disabled", True):
        yield


class Decomposition(TorchDispatchMode):
    """Lowers each operator that a decomposition calls on fake tensors."""

    def __init__(self, builder: Builder) -> None:
        super().__init__()
        self._builder = builder
        self._tensors: dict[int, Tensor] = {}

    def remember(self, tensor: Tensor) -> torch.Tensor:
        self._tensors[id(tensor.fake)] = tensor
        return tensor.fake

    def recall(self, fake: torch.Tensor) -> Tensor:
        if not isinstance(fake, FakeTensor):
            return Tensor(self._builder.constant(fake), fake)
        require(id(fake) in self._tensors, "its decomposition uses a result that Ingot does not give")
        return self._tensors[id(fake)]

    def __torch_dispatch__(self, operator: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if operator.namespace == "prim":  # These ask for a tensor's device or layout.
            return result
        args, kwargs = tree_map_only(torch.Tensor, self.recall, (args, kwargs or {}))
        tree_map_only(Tensor, self.remember, lower(self._builder, operator, args, kwargs, result))
        return result
