"""ONNX's own node tests. Each passes, or is listed in node_test_exceptions.txt with what is checked in its place.

INGOT_TEST_CASES=word keeps those whose names hold that word.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from runtime import UNSUPPORTED, IngotError, Model, problems_of, to_ports, why_no_gpu

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
ALL_NAMES = sorted(path.name.removeprefix("test_") for path in FOLDER.iterdir())
NAMES = [name for name in ALL_NAMES if os.environ.get("INGOT_TEST_CASES", "") in name]
LINES = Path(__file__).with_name("node_test_exceptions.txt").read_text().splitlines()
EXCEPTIONS = [line.split(maxsplit=2) for line in LINES if line and not line.startswith("#")]


def read_value(path, declared):
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def read_ports(folder, kind, values):
    read = [(read_value(folder / f"{kind}_{i}.pb", value.type), value.type) for i, value in enumerate(values)]
    return [port for value, declared in read for port in to_ports(value, declared)]


def assert_same(found, expected):
    """With the tolerances of ONNX's own runner."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(found, expected)
        return
    rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
    np.testing.assert_allclose(found.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=1e-7)


def assert_same_form(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)


def assert_same_or_saturated(found, expected):
    assert_same_form(found, expected)
    assert ((found == expected) | (found == -128) | (found == 127)).all()


def assert_same_near_zero(found, expected):
    assert_same(np.where(np.abs(found - expected) < 3e-7, expected, found), expected)


COMPARISONS = {
    "random": assert_same_form,
    "outdated": assert_same_form,
    "saturates": assert_same_or_saturated,
    "rounds": assert_same_near_zero,
}


def run_case(name, device):
    folder = FOLDER / f"test_{name}"
    graph = onnx.load(folder / "model.onnx").graph
    for data in sorted(folder.glob("test_data_set_*")):
        inputs = read_ports(data, "input", graph.input)
        with Model(folder / "model.onnx", device, fixed=inputs) as model:
            for found, expected in zip(model(*inputs), read_ports(data, "output", graph.output), strict=True):
                COMPARISONS.get(exception_for(name), assert_same)(found, expected)


@pytest.fixture(params=["reference", "cpu", "cuda"])
def outcomes(request):
    """All at once, since compiling a GPU's kernels is what takes the time."""
    device = request.param
    if device == "cuda" and why_no_gpu():
        pytest.skip(why_no_gpu())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) if device == "cuda" else 1) as pool:
        return {name: pool.submit(run_case, name, device) for name in NAMES}


def exception_for(name):
    return next((kind for pattern, kind, _ in EXCEPTIONS if fnmatch(name, pattern)), None)


def test_each_passes_or_is_a_listed_exception(outcomes):
    surprises = []
    for name, outcome in outcomes.items():
        error, kind = outcome.exception(), exception_for(name)
        is_refused = isinstance(error, IngotError) and error.status == UNSUPPORTED
        as_listed = is_refused if kind == "refused" else error is None
        if not as_listed:
            surprises.append(f"{name}: {' '.join(str(error or 'passes, but is listed').split())[:400]}")
    assert not surprises, f"{len(surprises)} of {len(outcomes)}:\n" + "\n".join(surprises)


def test_none_is_taken_for_invalid():
    for name in (name for name in NAMES if exception_for(name) != "refused"):
        model = onnx.load(FOLDER / f"test_{name}/model.onnx")
        inputs = read_ports(FOLDER / f"test_{name}/test_data_set_0", "input", model.graph.input)
        assert problems_of(model, inputs) == [], name


def test_every_listed_exception_names_a_test():
    assert [pattern for pattern, _, _ in EXCEPTIONS if not any(fnmatch(name, pattern) for name in ALL_NAMES)] == []
