"""Inputs and outputs: their types in each release, scales, shape tensors, and sizes that depend on data."""

import numpy as np
import pytest

ARG_MAX = "g (float[2, 3] x) => (int64[2] y) { y = ArgMax <axis = 1, keepdims = 0> (x) }"
EXPAND = "g (float[1] x, int64[2] s) => (float[A, B] y) { y = Expand(x, s) }"
NON_ZERO = "g (float[4] x) => (int64[1, K] y) { y = NonZero(x) }"
RELU = "g (float[4] x) => (float[4] y) { y = Relu(x) }"


def addresses(*arrays):
    return [array.ctypes.data for array in arrays]


@pytest.mark.parametrize(("release", "name"), [(7, "INT32"), (8, "INT32"), (10, "INT64"), (11, "INT64")])
def test_the_release_decides_the_width_of_integers(release, name, make_rig):
    rig = make_rig(ARG_MAX, release)
    assert rig.network.get_output(0).dtype.name == rig.build().get_tensor_dtype("y").name == name
    assert rig.run(x=np.eye(3)[[2, 1]]) == [2, 1]


def test_layers_after_a_model_see_int32_in_release_eight(trt, make_rig):
    rig = make_rig(ARG_MAX, release=8)
    y = rig.network.get_output(0)
    rig.network.unmark_output(y)
    layer = rig.network.add_elementwise(y, rig.constant([10, 20], "int32"), trt.ElementWiseOperation.SUM)
    assert rig.run(layer, x=np.eye(3)[[2, 1]]) == [12, 21]


@pytest.mark.parametrize(("operation", "wanted"), [("MIN", [1, 2]), ("MAX", [2**31 - 1] * 2)])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_models_largest_int64_is_the_largest_int32_in_release_eight(operation, wanted, is_edited, trt, make_rig):
    rig = make_rig(f"g (int64[2] x) => (int64[2] y) <int64 k = {{{2**63 - 1}}}> {{ y = {operation.title()}(x, k) }}", 8)
    if is_edited:
        rig.network[0].op = trt.ElementWiseOperation[operation]
    assert rig.run(x=[1, 2]) == wanted


def test_an_old_script_that_names_no_release_never_gets_int64_unawares(ingot, make_rig, memory):
    rig = make_rig(ARG_MAX)
    x, y = memory(np.eye(3)[[2, 1]]), memory([-7] * 4, np.int32)
    assert (
        rig.builder.build_engine(rig.network, rig.config)
        .create_execution_context()
        .execute_async_v2(addresses(x, y), 0)
    )
    memory.wait()
    assert y.tolist() == [2, 1, -7, -7]
    with pytest.raises(ingot.InvalidError, match="INGOT_TENSORRT_VERSION=8"):
        rig.build().create_execution_context().execute_async_v2(addresses(x, y), 0)


@pytest.mark.parametrize(("release", "names"), [(8, ["x", "y", "x [profile 1]", "y [profile 1]"]), (10, ["x", "y"])])
def test_from_release_ten_a_tensor_has_one_address(release, names, make_rig, memory):
    rig = make_rig("g (float[N] x) => (float[N] y) { y = Neg(x) }", release)
    rig.add_profile("x", [1], [1], [4])
    rig.add_profile("x", [2], [2], [2])
    engine = rig.build()
    assert list(engine) == names
    context = engine.create_execution_context()
    assert context.set_input_shape("x", [4])
    assert context.set_optimization_profile_async(1, 0)
    y = memory(np.zeros(context.get_tensor_shape("y")))
    assert context.execute_v2([0] * (len(names) - 2) + addresses(memory([1, 2]), y))
    assert y.tolist() == [-1, -2]


def test_int8_ports_are_scaled_by_their_ranges(trt, make_rig):
    rig = make_rig(RELU)
    rig.config.set_flag(trt.BuilderFlag.INT8)
    x, y = rig.network.get_input(0), rig.network.get_output(0)
    x.dtype = trt.int8
    assert "needs a range" in rig.refusal()
    x.dynamic_range = (-1, 1)
    np.testing.assert_allclose(rig.run(x=[127, 64, 0, -5]), [1, 64 / 127, 0, 0], atol=1e-3)
    y.dtype, y.dynamic_range = trt.int8, (-0.5, 0.5)
    assert rig.run(x=[127, 32, 1, -5]) == [127, 64, 2, 0]


def test_a_models_own_int8_input_is_scaled_once_it_has_a_range(make_rig):
    rig = make_rig("g (int8[2] x) => (float[2] y) { y = Cast <to = 1> (x) }")
    assert rig.run(x=[127, -64]) == [127, -64]
    rig.network.get_input(0).dynamic_range = (-63.5, 63.5)
    assert rig.run(x=[127, -64]) == [63.5, -32]


def test_int8_ports_are_calibrated_on_floats(trt, make_rig, memory):
    class Calibrator(trt.IInt8MinMaxCalibrator):
        batches = iter([addresses(memory([-4, 2, 1, 0]))])

        def get_batch(self, names):
            return next(self.batches, None)

    rig = make_rig(RELU)
    rig.config.set_flag(trt.BuilderFlag.INT8)
    rig.config.int8_calibrator = Calibrator()
    rig.network.get_input(0).dtype = rig.network.get_output(0).dtype = trt.int8
    assert rig.run(x=[-127, 50, 10, 127]) == [0, 100, 20, 127]


def test_a_quantized_model_stays_in_fp32_elsewhere_without_the_fp16_flag(trt, make_rig):
    rig = make_rig(
        """g (float[1, 1] x) => (float[1, 1] y) <float s = {100}, int8 z = {0}, float[1, 1] w = {1000.25}> {
            q = QuantizeLinear(x, s, z)
            d = DequantizeLinear(q, s, z)
            y = MatMul(d, w)
        }"""
    )
    rig.config.set_flag(trt.BuilderFlag.INT8)
    assert rig.run(x=[[1010]]) == [[1000250]]


def test_a_shape_tensor_is_read_on_the_host(trt, log, make_rig, memory):
    rig = make_rig(EXPAND)
    assert [rig.network.get_input(index).is_shape_tensor for index in range(2)] == [False, True]
    rig.add_profile("s", [1, 1], [2, 2], [4, 4], values=True)
    engine = rig.build()
    assert (engine.get_tensor_location("s").name, engine.is_shape_inference_io("s")) == ("HOST", True)
    assert engine.get_tensor_profile_values(0, "s") == [[1, 1], [2, 2], [4, 4]]
    context = engine.create_execution_context()
    assert (context.infer_shapes(), context.get_tensor_shape("y")) == (["s"], (-1, -1))

    sizes, y = np.zeros(2, np.int64), memory(np.zeros(8))
    for name, address in zip("xsy", addresses(memory([5]), sizes, y), strict=True):
        context.set_tensor_address(name, address)
    for sizes[:] in (1, 2), (2, 3):
        assert (context.infer_shapes(), context.get_tensor_shape("y")) == ([], tuple(sizes))
        assert context.get_max_output_size("y") == 4 * 4 * 4
        assert context.execute_async_v3(0)
        memory.wait()
        assert y.tolist() == [5] * sizes.prod() + [0] * (8 - sizes.prod())
    sizes[0] = 5
    assert not context.execute_async_v3(0)
    assert "not as [5, 3]" in log.errors


def test_the_largest_size_holds_for_all_that_the_profile_allows(make_rig):
    rig = make_rig(
        """g (int64[2] s) => (int64[N] y) <int64 zero = {0}, int64 one = {1}> {
            first = Gather(s, zero)
            end = Gather(s, one)
            y = Range(first, end, one)
        }"""
    )
    rig.add_profile("s", [0, 4], [1, 5], [4, 9], values=True)
    context = rig.build().create_execution_context()
    assert context.get_max_output_size("y") == 9 * 8
    with pytest.raises(ValueError, match="invalid"):
        len(context.get_tensor_strides("y"))


def test_shape_bindings_are_set_and_read_apart_from_the_others(make_rig, memory):
    rig = make_rig(EXPAND, release=8)
    assert rig.network.mark_output_for_shapes(rig.network.add_shape(rig.network.get_output(0)).get_output(0))
    rig.add_profile("s", [1, 1], [2, 2], [4, 4], values=True)
    engine = rig.build()
    assert [engine.is_shape_binding(index) for index in range(4)] == [False, True, False, True]
    context = engine.create_execution_context()
    assert not context.all_shape_inputs_specified
    assert context.set_shape_input(1, [3, 1])
    assert context.get_shape(3) == context.get_binding_shape(2) == [3, 1]
    y = memory(np.zeros(3))
    assert context.execute_v2([memory([5]).ctypes.data, 0, y.ctypes.data, 0])
    assert y.tolist() == [5, 5, 5]


@pytest.mark.parametrize(("release", "width", "afterwards"), [(8, np.int32, (1, 3)), (10, np.int64, (1, -1))])
def test_an_output_sized_by_data_fits_its_largest_size(release, width, afterwards, make_rig, memory):
    context = make_rig(NON_ZERO, release).build().create_execution_context()
    assert context.get_tensor_shape("y") == (1, -1)
    y = memory([-1] * 4, width)
    assert context.get_max_output_size("y") == y.nbytes
    assert context.execute_v2(addresses(memory([1, 0, 2, 3]), y))
    assert (y.tolist(), context.get_tensor_shape("y"), context.get_max_output_size("y")) == (
        [0, 2, 3, -1],
        afterwards,
        y.nbytes,
    )
    # A program that now asked in order to allocate would get too little.
    assert context.set_input_shape("x", [4]) and context.get_tensor_shape("y") == (1, -1)


def test_suppression_and_a_varying_k_have_largest_sizes(trt, make_rig):
    rig = make_rig()
    boxes, scores = rig.input(np.zeros((2, 5, 4))), rig.input(np.zeros((2, 5, 3)))
    best = rig.network.add_topk(scores, trt.TopKOperation.MAX, 1, 0b10)
    best.set_input(1, rig.input(1, "int32"))
    for layer in rig.network.add_nms(boxes, scores, rig.constant(9, "int32")), best:
        rig.network.mark_output(layer.get_output(0))
    engine = rig.build()
    assert [engine.create_execution_context().get_max_output_size(engine[index]) for index in (3, 4)] == [
        30 * 3 * 4,
        30 * 4,
    ]


@pytest.mark.parametrize(("values", "places"), [([1, 0, 1, 0], [0, 2]), ([0] * 4, [])])
def test_an_allocator_is_asked_for_memory_and_told_the_shape(values, places, trt, make_rig, memory):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name, address, size, alignment):
            self.request = tensor_name, address, size
            return address

        def notify_shape(self, tensor_name, shape):
            self.shape = shape

    context = make_rig(NON_ZERO).build().create_execution_context()
    assert context.set_output_allocator("y", Allocator())
    y = memory([-1] * 4, np.int64)
    assert context.execute_v2(addresses(memory(values), y))
    allocator = context.get_output_allocator("y")
    assert (allocator.request, allocator.shape) == (("y", y.ctypes.data, max(8 * len(places), 1)), (1, len(places)))
    assert y[: len(places)].tolist() == places


def test_release_eleven_takes_ingots_flags_for_precision(trt, make_rig):
    rig = make_rig("g (float[1, 1] x) => (float[1, 1] y) { y = MatMul(x, x) }", release=11)
    exact = np.float32(30.01) ** 2
    assert rig.run(x=[[30.01]]) == [[exact]]
    rig.config.set_flag(trt.BuilderFlag.FP16)
    assert 0 < abs(rig.run(x=[[30.01]])[0][0] - exact) < 1
