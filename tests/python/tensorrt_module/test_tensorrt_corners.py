"""Layers at the edges of what TensorRT's headers allow."""

import numpy as np
import pytest


def test_a_setting_replaces_the_input_that_stood_for_it(trt, make_rig):
    def run(add, index, given, name, setting):
        rig = make_rig()
        layer = add(rig.network, rig.input([[[[1, 2, 3, 4]]]]))
        layer.set_input(index, rig.constant(given, np.asarray(given).dtype.name.replace("float64", "float32")))
        setattr(layer, name, setting)
        assert layer.get_input(index) is None
        return rig.run(layer)

    def sliced(network, x):
        return network.add_slice(x, (0, 0, 0, 0), (1, 1, 1, 2), (1, 1, 1, 1))

    def counted(network, _):
        return network.add_fill((2,), trt.FillOperation.LINSPACE)

    def convolved(network, x):
        return network.add_convolution_nd(x, 1, (1, 4), np.ones(4, np.float32))

    assert run(lambda network, x: network.add_shuffle(x), 1, [4], "reshape_dims", (2, 2)) == [[1, 2], [3, 4]]
    assert run(lambda network, x: network.add_topk(x, trt.TopKOperation.MAX, 1, 8), 1, 3, "k", 2) == [[[[4, 3]]]]
    assert run(sliced, 1, [0, 0, 0, 1], "start", (0, 0, 0, 2)) == [[[[3, 4]]]]
    assert run(sliced, 2, [1, 1, 1, 3], "shape", (1, 1, 1, 1)) == [[[[1]]]]
    assert run(sliced, 3, [1, 1, 1, 2], "stride", (1, 1, 1, 3)) == [[[[1, 4]]]]
    assert run(sliced, 5, [3, 2, 1, 0], "axes", (0, 1, 2, 3)) == [[[[1, 2]]]]
    assert run(counted, 0, [5], "shape", (3,)) == [0, 1, 2]
    assert run(counted, 1, 5, "alpha", 7) == [7, 8]
    assert run(counted, 2, [5], "beta", 7) == [0, 7]
    assert run(convolved, 1, np.zeros((1, 1, 1, 4)), "kernel", np.full(4, 2, np.float32)) == [[[[20]]]]
    assert run(convolved, 2, [5.0], "bias", np.float32([7])) == [[[[17]]]]


def test_an_input_that_a_layer_does_not_have_is_refused(make_rig):
    rig = make_rig()
    layer = rig.network.add_softmax(rig.input([1, 2]))
    layer.set_input(1, rig.input([1, 2]))
    rig.network.mark_output(layer.get_output(0))
    assert "it has no input 1" in rig.refusal()


@pytest.mark.parametrize(
    ("start", "stride", "wanted"),
    [(1, 2, [1, 3]), (-3, 1, None), (-1, 2, None), (4, 1, None), (3, -3, [3, 0]), (2, -3, None), (5, 0, None)],
)
def test_a_strict_slice_never_leaves_its_input(start, stride, wanted, make_rig):
    rig = make_rig()
    layer = rig.network.add_slice(rig.input(range(5)), (0,), (2,), (stride,))
    layer.set_input(1, rig.input([start], "int32"))
    assert rig.run(layer) == wanted


@pytest.mark.parametrize(("reverse", "trips", "wanted"), [(True, 2, [2, 1]), (False, 4, [1, 2, 3, 0])])
def test_an_iterator_is_a_gather_by_the_number_of_the_trip(reverse, trips, wanted, trt, make_rig):
    rig = make_rig()
    loop = rig.network.add_loop()
    item = loop.add_iterator(rig.input([1, 2, 3]), 0, reverse).get_output(0)
    loop.add_trip_limit(rig.constant(trips, "int32"), trt.TripLimit.COUNT)
    assert rig.run(loop.add_loop_output(item, trt.LoopOutput.CONCATENATE)) == wanted


@pytest.mark.parametrize(
    ("dtype", "bounds", "wanted"), [("float32", {"alpha": 5, "beta": 1}, [5, 5]), ("int32", {"alpha": 0}, [0, 9])]
)
def test_a_clip_takes_its_lower_bound_last(dtype, bounds, wanted, trt, make_rig):
    rig = make_rig()
    layer = rig.network.add_activation(rig.input([-9, 9], dtype), trt.ActivationType.CLIP)
    for name, bound in bounds.items():
        setattr(layer, name, bound)
    assert rig.run(layer) == wanted


def test_scale_layers_quantise_under_explicit_precision(trt, make_rig):
    rig = make_rig(release=7)
    rig.network = rig.builder.create_network(0b11)
    rig.config.set_flag(trt.BuilderFlag.INT8)
    steps = rig.network.add_scale(rig.input([[[[0.7, 100]]]]), trt.ScaleMode.UNIFORM, scale=np.float32([4]))
    steps.set_output_type(0, trt.int8)
    floats = rig.network.add_scale(steps.get_output(0), trt.ScaleMode.UNIFORM, scale=np.float32([0.25]))
    assert rig.run(floats) == [[[[0.75, 31.75]]]]


def test_layers_of_one_name_cannot_have_two_precisions(trt, make_rig):
    rig = make_rig()
    rig.config.flags = 1 << trt.BuilderFlag.FP16 | 1 << trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS
    for precision in trt.float32, trt.float16:
        layer = rig.network.add_softmax(rig.input([1, 2]))
        layer.name, layer.precision = "same", precision
        rig.network.mark_output(layer.get_output(0))
    assert 'both named "same"' in rig.refusal()
