"""Where a run's inputs decide ranks or axes, the engine plans then, and keeps the plan."""

import logging
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> main {graph}')


def floats(*shape):
    return np.random.default_rng(len(shape)).uniform(-1, 1, shape).astype(np.float32)


def plannings(caplog):
    return sum("planning for them" in message for message in caplog.messages)


SUM = parse("(float[] x, int64[k] axes) => (float[] y) { r = Relu(x)  y = ReduceSum <keepdims = 0> (r, axes) }")


def check_sum(engine, shape, axes):
    x = floats(*shape)
    found = engine.run([x, np.array(axes)])["y"]
    np.testing.assert_allclose(found, np.maximum(x, 0).sum(tuple(axes)), rtol=1e-5, strict=True)


def test_each_rank_and_set_of_axes_is_planned_once(ingot, either_device, caplog):
    caplog.set_level(logging.INFO, "ingot")
    engine = ingot.build(SUM, device=either_device)
    assert [port.shape for port in engine.inputs] == [("any_shape",), ("k",)]
    for shape, axes in [((2, 3), [0]), ((2, 3), [1]), ((2, 3, 4), [1]), ((5, 7), [0]), ((4, 1, 2), [1])]:
        check_sum(engine, shape, axes)
    assert plannings(caplog) == 3


def test_the_caller_may_reuse_the_array_that_decided(ingot):
    engine, axes = ingot.build(SUM, device="cpu"), np.array([0])
    assert engine.run([floats(2, 3), axes])["y"].shape == (3,)
    axes[0] = 1
    assert engine.run([floats(2, 3), axes])["y"].shape == (2,)


def test_threads_share_more_plans_than_the_engine_keeps(ingot):
    engine = ingot.build(SUM, device="cpu", threads=1)
    cases = [((2,) * rank, [axis]) for rank in range(1, 7) for axis in range(-rank, rank)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda case: check_sum(engine, *case), cases * 2))


def test_the_file_keeps_the_model_and_its_external_data(ingot, tmp_path):
    model, weights = parse("(float[] x) => (float[] y) { y = MatMul(x, w) }"), floats(32, 16)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    ingot.build(tmp_path / "model.onnx", targets=["cpu"]).save(tmp_path / "model.engine")
    (tmp_path / "weights").unlink()
    loaded = ingot.load(tmp_path / "model.engine", device="cpu")
    for engine in (loaded, pickle.loads(pickle.dumps(loaded)), ingot.build(loaded, device="cpu")):
        for x in (floats(32), floats(2, 3, 32)):
            np.testing.assert_allclose(engine.run([x])["y"], x @ weights, atol=1e-5, strict=True)
    with pytest.raises(ingot.UnsupportedError, match="planning again is forbidden"):
        ingot.load(tmp_path / "model.engine", device="cpu", replan=False).run([floats(32)])


def test_the_length_of_a_shape_may_change(ingot, either_device):
    engine = ingot.build(parse("(float[n] x, int64[k] to) => (float[] y) { y = Reshape(x, to) }"), device=either_device)
    for shape in [(2, 6), (3, 4), (2, 3, 2), (12,)]:
        np.testing.assert_array_equal(engine.run([floats(12), np.array(shape)])["y"], floats(12).reshape(shape))


def test_sizes_that_an_operator_needs_fixed_are_planned_for(ingot, either_device, caplog):
    caplog.set_level(logging.INFO, "ingot")
    model = parse("""(float[n,m] x, int64[r,k] places) => (float[] y, float[] z)
        <int64[1] zero = {0}, int64[1] three = {3}> {
        y = GatherND(x, places)  n = Shape <end = 1> (x)  step = Div(n, three)  z = Slice(x, zero, n, zero, step) }""")
    engine = ingot.build(model, device=either_device)
    for shape, places in [((6, 2), [[1]]), ((6, 5), [[2], [4]]), ((6, 2), [[3, 1]]), ((9, 2), [[3, 1]])]:
        x = floats(*shape)
        found = engine.run([x, np.array(places)])
        np.testing.assert_array_equal(found["y"], x[tuple(np.transpose(places))], strict=True)
        np.testing.assert_array_equal(found["z"], x[:: len(x) // 3], strict=True)
    assert plannings(caplog) == 3


def test_the_kernel_of_a_transposed_convolution_may_be_free(ingot):
    engine = ingot.build(parse("(float[1,1,n] x, float[1,1,k] w) => (float[] y) { y = ConvTranspose(x, w) }"))
    for taps in (2, 5):
        x, w = floats(7), floats(taps)
        found = engine.run([x[None, None], w[None, None]])["y"]
        np.testing.assert_allclose(found, np.convolve(x, w)[None, None], atol=1e-6, strict=True)


def test_a_size_from_data_cannot_be_fixed(ingot):
    model = parse("(float[4,4] x, int64[4] i) => (float[] y) { places = Unique(i)  y = GatherND(x, places) }")
    with pytest.raises(ingot.UnsupportedError, match=r"GatherND.*export the model with that size fixed"):
        ingot.build(model, device="cpu")


def test_a_branch_may_give_an_output_another_rank(ingot, either_device, caplog):
    caplog.set_level(logging.INFO, "ingot")
    model = parse("""(float[n,3] x, bool flat) => (float[] y) <int64[1] all = {-1}> { y = If(flat) <
        then_branch = a () => (float[] p) { p = Reshape(x, all) },
        else_branch = b () => (float[] q) { q = Neg(x) }> }""")
    engine = ingot.build(model, device=either_device)
    for rows in (2, 5):
        x = floats(rows, 3)
        np.testing.assert_array_equal(engine.run([x, np.array(True)])["y"], x.ravel(), strict=True)
        np.testing.assert_array_equal(engine.run([x, np.array(False)])["y"], -x, strict=True)
    assert plannings(caplog) == 1


def test_bad_inputs_fail_only_their_own_run(ingot):
    engine = ingot.build(SUM, device="cpu")
    with pytest.raises(ingot.InvalidError, match=r'node "y" \(ReduceSum\)'):
        engine.run([floats(2, 3), np.array([2])])
    with pytest.raises(ingot.InvalidError, match='"x"'):
        engine.run([np.ones((2, 3), np.int32), np.array([0])])
    check_sum(engine, (2, 3), [0])


def test_other_problems_still_stop_the_build(ingot):
    with pytest.raises(ingot.Error, match="Frobnicate"):
        ingot.build(parse("(float[] x, float[2] v) => (float[] y, float[] z) { y = Relu(x)  z = Frobnicate(v) }"))
    with pytest.raises(ingot.UnsupportedError, match="does not give its rank"):
        ingot.build(SUM, device="cpu", pins={"r": "fp16"})
