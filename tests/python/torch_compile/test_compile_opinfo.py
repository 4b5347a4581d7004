"""Holds the back end against eager on the samples with which PyTorch tests its own operators.

INGOT_TEST_SAMPLES says how many of each operator's samples are tried in each type.
"""

import copy
import importlib.util
import math
import os
import sys
import types
import unittest
from collections import Counter

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
if not importlib.util.find_spec("expecttest"):  # PyTorch's test library wants it only as a base class.
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)

from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten  # noqa: E402

SAMPLES = int(os.environ.get("INGOT_TEST_SAMPLES", "3"))
TYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool]
#: Relative to each element, and to the largest one.
TOLERANCES = {torch.float32: (1e-5, 2e-6), torch.float16: (2e-3, 1e-3), torch.bfloat16: (1.6e-2, 8e-3)}
UNINITIALISED = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided resize_ resize_as_"
#: These may hang or abort on a NaN.
LAPACK = ("svd", "svd_lowrank", "pca_lowrank", "pinverse", "norm", "matrix_exp")
OPERATORS = [op for op in op_db if op.name not in UNINITIALISED.split() and not op.name.startswith("jiterator")]


def name_of(op):
    return f"{op.name}.{op.variant_test_name}".rstrip(".")


def seed():
    """Without a GPU, `torch.manual_seed` takes longer than a sample does."""
    torch.default_generator.manual_seed(0)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(0)


def spread(items, count):
    count = min(count, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]


def with_special_values(tensor):
    if not tensor.is_floating_point() or tensor.layout != torch.strided:
        return tensor
    special = torch.tensor([math.nan, math.inf, -math.inf, 0], dtype=tensor.dtype, device=tensor.device)
    flat = tensor.flatten().clone()
    places = torch.randperm(flat.numel())[:4]
    flat[places] = special[torch.randperm(4)[: len(places)]]
    return flat.view(tensor.shape)


def cases(op, device, dtype, count):
    """Each is a function and its tensors. Some samples come again, with NaN and infinities in the first tensor."""
    seed()
    samples = [(sample.input, sample.args, sample.kwargs) for sample in op.sample_inputs_func(op, device, dtype, False)]
    samples = [(sample, False) for sample in spread(samples, count)]
    if dtype.is_floating_point and not op.name.startswith("linalg") and op.name not in LAPACK:
        samples += [(sample, True) for sample, _ in spread(samples, (count + 1) // 2 if count > 1 else 0)]
    for sample, is_special in samples:
        leaves, structure = tree_flatten(sample)
        places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
        tensors = [leaves[place] for place in places]

        def function(*tensors, leaves=leaves, places=places, structure=structure):
            given = dict(zip(places, tensors, strict=True))
            first, args, kwargs = tree_unflatten([given.get(*leaf) for leaf in enumerate(leaves)], structure)
            return op.op(first, *args, **kwargs)

        if all(tensor.layout == torch.strided for tensor in tensors):
            yield function, [*map(with_special_values, tensors[:1]), *tensors[1:]] if is_special else tensors


def call(function, tensors):
    tensors = copy.deepcopy(tensors)
    seed()
    return tree_leaves(function(*tensors)), tensors


def is_close(found, expected):
    if not isinstance(expected, torch.Tensor):
        return found == expected or (found != found and expected != expected)
    if expected.layout != torch.strided:
        found, expected = found.to_dense(), expected.to_dense()
    if not (found.is_floating_point() or found.is_complex()):
        return torch.equal(found, expected)
    relative, to_largest = TOLERANCES.get(found.dtype, TOLERANCES[torch.float32])
    expected = expected.to(found.dtype).cdouble() if found.is_complex() else expected.to(found.dtype).double()
    largest = expected.abs().nan_to_num(0, 0, 0).max().item() if expected.numel() else 0
    return torch.allclose(found.to(expected.dtype), expected, relative, to_largest * max(largest, 1), equal_nan=True)


def difference(function, compiled, tensors, expected, layout):
    try:
        (found, found_inputs), (expected, expected_inputs) = call(compiled, tensors), expected
    except Exception as error:
        return f"raised {error!r}"

    def kinds(results):
        return [(one.dtype, one.shape, one.device) if isinstance(one, torch.Tensor) else type(one) for one in results]

    if kinds(found) != kinds(expected):
        return f"gave {kinds(found)}, not {kinds(expected)}"
    if not all(map(is_close, found + found_inputs, expected + expected_inputs)):
        # It is as good to be close to what eager gives without its own rounding.
        try:
            exact = call(
                function, tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, tensors)
            )[0]
        except Exception:
            exact = expected
        if not all(map(is_close, found + found_inputs, exact + expected_inputs)):
            return f"gave {found}, not {expected}, for {tensors}"
    if layout(found, found_inputs) != layout(expected, expected_inputs):
        return f"laid out {layout(found, found_inputs)}, not {layout(expected, expected_inputs)}"
    return None


def may_differ(op, tensors):
    """PyTorch promises no one answer here. docs/reference/python.md lists these cases."""
    if op.name in ("byte", "char", "short", "int", "long", "var_mean", "std_mean") or "grid_sample" in op.name:
        return not tensors[0].isfinite().all()
    if op.name in ("sort", "argsort", "topk"):
        return tensors[0].unique().numel() < tensors[0].numel()
    # The difference of two distances magnifies their rounding to 16 bits.
    return "triplet_margin" in op.name and tensors[0].element_size() == 2


def hold_against_eager(op, device, dtypes, count, trace, backend, layout):
    """`trace` gives PyTorch's own version of the traced function, and Ingot's."""
    counts, faults = Counter(), []
    for dtype in dtypes:
        for number, (function, tensors) in enumerate(cases(op, device, dtype, count)):
            backend.taken = backend.operators = 0
            try:
                expected = call(function, tensors)
                traced, make_compiled = trace(function, tensors)
            except Exception:
                counts["that PyTorch cannot run or trace"] += 1
                continue
            compiled = make_compiled()
            fault = difference(function, compiled, tensors, expected, layout) if compiled else None
            if fault and difference(function, traced, tensors, expected, layout):
                counts["that PyTorch's tracing changes or refuses"] += 1
            elif fault and may_differ(op, tensors):
                counts["that differ where PyTorch leaves the answer open"] += 1
            elif fault:
                counts["wrong"] += 1
                faults.append(f"{dtype}, case {number}: {fault}"[:1500])
            elif backend.taken:
                counts["right, all in Ingot" if backend.taken == backend.operators else "right, partly in Ingot"] += 1
            else:
                counts["left to PyTorch" if backend.operators else "with nothing to compute"] += 1
    return dict(counts), faults


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("op", OPERATORS, ids=name_of)
def test_operator(op, device, backend, assert_like_eager, record_property):
    def trace(function, tensors):
        graph = make_fx(torch.func.functionalize(function), tracing_mode="fake")(*copy.deepcopy(tensors))
        assert not any(
            getattr(node.target, "_schema", None) and node.target._schema.is_mutable for node in graph.graph.nodes
        )
        graph.graph.eliminate_dead_code()
        graph.recompile()

        def make_compiled():
            graph.graph.set_codegen(torch.fx.graph.CodeGen())
            boxed = backend.dynamo.compile_aten(graph, tensors, {"threads": 1})
            return (lambda *tensors: boxed(list(tensors))) if backend.taken else None

        return graph, make_compiled

    dtypes = [dtype for dtype in TYPES if op.supports_dtype(dtype, device)]
    counts, faults = hold_against_eager(op, device, dtypes, SAMPLES, trace, backend, assert_like_eager.layout)
    record_property(f"torch.compile on {device}, OpInfo samples through make_fx", counts)
    assert not faults, "\n".join(faults)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("op", OPERATORS, ids=name_of)
def test_operator_with_dynamic_sizes(op, device, backend, assert_like_eager, record_property):
    def trace(function, tensors):
        def compiled_by(compile_function):
            torch.compiler.reset()
            return compile_function(function, dynamic=True)

        traced = compiled_by(lambda *arguments, **settings: torch.compile(*arguments, backend="aot_eager", **settings))
        return traced, lambda: compiled_by(backend)

    dtypes = [dtype for dtype in TYPES if op.supports_dtype(dtype, device)][:1]
    counts, faults = hold_against_eager(
        op, device, dtypes, max(SAMPLES // 3, 1), trace, backend, assert_like_eager.layout
    )
    record_property(f"torch.compile on {device}, OpInfo samples with dynamic sizes", counts)
    assert not faults, "\n".join(faults)
