"""IRefitter, and engines without weights."""

import ctypes

import numpy as np
import pytest

MODEL = """g (float[1, 1, 1, 2] x) => (float[1, 1, 1, 2] y)
    <float[1, 1, 1, 1] w = {%d}, float[1] b = {0}, float[1] c = {%d}> {
    [conv] s = Conv(x, w, b)
    y = Add(s, c)
}"""


def floats(*values):
    return np.array(values, np.float32)


@pytest.fixture
def run(memory):
    def run(context):
        y = memory([0, 0])
        return y.tolist() if context.execute_v2([memory([1, 2]).ctypes.data, y.ctypes.data]) else None

    return run


@pytest.fixture
def layers(trt, make_rig):
    """A convolution whose kernel has a name, and a scale that changes nothing."""
    rig = make_rig()
    kernel = floats(2)
    convolution = rig.network.add_convolution_nd(rig.input([[[[1, 2]]]]), 1, (1, 1), kernel, floats(0))
    scale = rig.network.add_scale(convolution.get_output(0), trt.ScaleMode.CHANNEL, floats(0), floats(1))
    convolution.name, scale.name = "conv", "norm"
    assert rig.network.set_weights_name(kernel, "w")
    rig.network.mark_output(scale.get_output(0))
    return rig


def test_weights_are_set_by_role_or_by_name(trt, layers, log, run, memory):
    layers.config.set_flag(trt.BuilderFlag.REFIT)
    engine = layers.build()
    context, refitter = engine.create_execution_context(), trt.Refitter(engine, log)
    names, roles = refitter.get_all()
    assert (names, [role.name for role in roles]) == (["conv"] * 2 + ["norm"] * 2, ["KERNEL", "BIAS", "SHIFT", "SCALE"])
    assert refitter.get_all_weights() == ["conv BIAS", "norm SCALE", "norm SHIFT", "w"]
    assert engine.refittable and run(context) == [2, 4]

    kernel, shift = floats(3), trt.Weights(trt.float32, memory([100]).ctypes.data, 1)
    assert refitter.set_named_weights("w", kernel) and refitter.set_weights("norm", trt.WeightsRole.SCALE, floats(10))
    assert refitter.set_named_weights("norm SHIFT", shift, trt.TensorLocation.DEVICE)
    assert refitter.get_missing() == ([], []) and run(context) == [2, 4]
    assert refitter.refit_cuda_engine() and run(context) == [130, 160]
    kernel[0] = 4
    assert refitter.refit_cuda_engine_async(0) and run(context) == [140, 180]


def test_weights_that_do_not_fit_are_refused(trt, layers, log):
    with pytest.raises(ValueError, match=r"BuilderFlag\.REFIT"):
        trt.Refitter(layers.build(), log)
    layers.config.set_flag(trt.BuilderFlag.REFIT_INDIVIDUAL)
    assert layers.network.mark_weights_refittable("w") and not layers.network.mark_weights_refittable("v")
    refitter = trt.Refitter(layers.build(), log)
    assert refitter.get_all_weights() == ["w"]
    assert (refitter.get_weights_prototype("w").size, refitter.get_weights_prototype("v").size) == (1, -1)
    assert not refitter.set_named_weights("w", floats(1, 2)) and "must be 1 values of float32" in log.errors
    assert not refitter.set_named_weights("w", np.float16([1]))
    assert not refitter.set_weights("conv", trt.WeightsRole.BIAS, floats(1))


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_stripped_engine_takes_a_models_weights(is_edited, trt, make_rig, log, run):
    rig = make_rig(MODEL % (2, 0))
    if is_edited:
        rig.network[0].stride_nd = (1, 1)
    rig.config.set_flag(trt.BuilderFlag.STRIP_PLAN)
    engine = rig.build()
    context, refitter = engine.create_execution_context(), trt.Refitter(engine, log)
    assert refitter.get_missing_weights() == ["b", "c", "w"]
    assert not refitter.refit_cuda_engine() and run(context) is None
    assert trt.OnnxParserRefitter(refitter, log).refit_from_bytes(make_rig(MODEL % (3, 10)).model.SerializeToString())
    assert refitter.refit_cuda_engine() and run(context) == [13, 16]
    assert refitter.set_weights("conv", trt.WeightsRole.BIAS, floats(100))
    assert refitter.refit_cuda_engine() and run(context) == [113, 116]
    assert run(trt.Runtime(log).deserialize_cuda_engine(engine.serialize()).create_execution_context()) == [113, 116]


def test_a_captured_graph_gets_the_new_weights(gpu, trt, layers, log, memory):
    layers.config.set_flag(trt.BuilderFlag.REFIT)
    engine = layers.build()
    context, y = engine.create_execution_context(), memory([0, 0])
    for name, array in zip(engine, (memory([1, 2]), y), strict=True):
        context.set_tensor_address(name, array.ctypes.data)
    driver, (stream, graph, ready) = memory.driver, (ctypes.c_void_p() for _ in range(3))
    assert driver.cuStreamCreate(ctypes.byref(stream), 1) == driver.cuStreamBeginCapture_v2(stream, 0) == 0
    assert context.execute_async_v3(stream.value)
    assert driver.cuStreamEndCapture(stream, ctypes.byref(graph)) == 0
    assert driver.cuGraphInstantiateWithFlags(ctypes.byref(ready), graph, ctypes.c_uint64(0)) == 0
    refitter = trt.Refitter(engine, log)
    for factor in (5, 7):
        assert refitter.set_named_weights("w", floats(factor)) and refitter.refit_cuda_engine()
        assert driver.cuGraphLaunch(ready, stream) == 0
        memory.wait()
        assert y.tolist() == [factor, 2 * factor]
    assert driver.cuGraphExecDestroy(ready) == driver.cuGraphDestroy(graph) == 0


def test_release_eight_lets_go_of_weights_after_a_refit(trt, make_rig, log, run):
    rig = make_rig(MODEL % (2, 0), release=8)
    rig.config.set_flag(trt.BuilderFlag.REFIT)
    engine = rig.build()
    refitter, buffer = trt.Refitter(engine, log), floats(0)
    for name, buffer[0] in ("w", 3), ("c", 10):
        assert refitter.set_named_weights(name, buffer) and refitter.refit_cuda_engine()
    assert run(engine.create_execution_context()) == [13, 16]


def test_an_edited_model_takes_new_constant_nodes(trt, make_rig, log, run):
    model = "g (float[2] x) => (float[2] y) { c = Constant <value = float[1] {%d}> () y = Add(x, c) }"
    rig = make_rig(model % 1)
    rig.network[1].op = trt.ElementWiseOperation.PROD
    rig.config.set_flag(trt.BuilderFlag.REFIT)
    engine = rig.build()
    refitter = trt.Refitter(engine, log)
    assert trt.OnnxParserRefitter(refitter, log).refit_from_bytes(make_rig(model % 5).model.SerializeToString())
    assert refitter.refit_cuda_engine() and run(engine.create_execution_context()) == [5, 10]
