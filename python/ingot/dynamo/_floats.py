"""Keeps Python's floats as inputs of a graph. Dynamo passes each in a tensor, which the graph reads with `item`."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import torch
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.symbolic_convert import TensorifyState
from torch.utils._sympy.symbol import SymT, symbol_is_type


@contextmanager
def symbolic_floats() -> Iterator[None]:
    """Switches off a pass of PyTorch's that compiles again for each value of a float, in all but simple arithmetic."""
    with mock.patch("torch._functorch._aot_autograd.graph_compile.tensorify_python_scalars"):
        yield


def drop_constant_floats() -> None:
    """Has Dynamo trace again without the floats that must keep their values anyway, as passing each takes time."""
    context = torch._guards.TracingContext.try_get()
    fixed = context.fake_mode.shape_env.replacements if context else []
    names = [str(symbol) for symbol in fixed if symbol_is_type(symbol, SymT.FLOAT)]
    if not all(map(TensorifyState.should_specialize, names)):
        for name in names:
            TensorifyState.specialize(name)
        raise TensorifyScalarRestartAnalysis


def holds_float(tensor: torch.Tensor) -> bool:
    return bool(tensor.ndim == 0 and tensor.dtype == torch.float64 and tensor.device.type == "cpu")
