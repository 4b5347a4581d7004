"""The defaults in TensorRT's headers, other than those of layers, and the formula of every plain operation."""

import json
import math

import numpy as np
import pytest

# By object: what its getters give when it is new. Text stands for an enumerator.
DEFAULTS = {
    "builder": {"max_threads": 1, "max_batch_size": 1, "error_recorder": None, "gpu_allocator": None},
    "config": {"avg_timing_iterations": 1, "builder_optimization_level": 3, "max_aux_streams": -1, "DLA_core": -1}
    | {"max_num_tactics": -1, "default_device_type": "GPU", "engine_capability": "STANDARD", "int8_calibrator": None}
    | {"profiling_verbosity": "LAYER_NAMES_ONLY", "hardware_compatibility_level": "NONE", "quantization_flags": 0}
    | {"runtime_platform": "SAME_AS_BUILD", "tiling_optimization_level": "NONE", "num_optimization_profiles": 0},
    "profile": {"extra_memory_target": 1},
    "network": {"has_implicit_batch_dimension": False, "num_inputs": 1, "num_layers": 1},
    "input": {"location": "DEVICE", "dynamic_range": None, "broadcast_across_batch": False, "is_shape_tensor": False},
    "parser": {"num_errors": 0, "num_subgraphs": 0},
    "runtime": {"max_threads": 1, "engine_host_code_allowed": False, "temporary_directory": None},
    "engine": {
        "num_optimization_profiles": 1,
        "engine_capability": "STANDARD",
        "num_aux_streams": 0,
        "refittable": True,
    },
    "context": {"active_optimization_profile": 0, "enqueue_emits_profile": True, "debug_sync": False, "profiler": None}
    | {"persistent_cache_limit": 0, "unfused_tensors_debug_state": False, "all_binding_shapes_specified": True},
    "refitter": {"weights_validation": True, "max_threads": 1},
}


@pytest.mark.parametrize("kind", DEFAULTS)
def test_defaults(kind, trt, log, make_rig):
    rig = make_rig("g (float[1] x) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }")
    rig.config.set_flag(trt.BuilderFlag.REFIT)
    engine = rig.build()
    objects = vars(rig) | {
        "profile": rig.builder.create_optimization_profile(),
        "input": rig.network.get_input(0),
        "runtime": trt.Runtime(log),
        "engine": engine,
        "context": engine.create_execution_context(),
        "refitter": trt.Refitter(engine, log),
    }
    found = {name: getattr(objects[kind], name) for name in DEFAULTS[kind]}
    assert {name: getattr(value, "name", value) for name, value in found.items()} == DEFAULTS[kind]


def test_only_tf32_starts_as_set(trt, log):
    config = trt.Builder(log).create_builder_config()
    assert [flag.name for flag in trt.BuilderFlag if config.get_flag(flag)] == ["TF32"]


def test_a_debug_listener_is_kept(trt, make_rig):
    """Polygraphy gives one to every context."""
    context = make_rig("g (float[1] x) => (float[1] y) { y = Neg(x) }").build().create_execution_context()
    listener = trt.IDebugListener()
    assert context.set_debug_listener(listener) and context.get_debug_listener() is listener
    assert not context.set_tensor_debug_state("y", True)


# The formulas that NumPy lacks, or has under another name.
UNARY = {"RECIP": np.reciprocal, "NEG": np.negative, "ERF": np.vectorize(math.erf), "NOT": np.logical_not} | {
    f"A{name}".upper(): getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
BINARY = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum, "SUB": np.subtract}
BINARY |= {"DIV": np.divide, "POW": np.power, "FLOOR_DIV": np.floor_divide}
LOGICAL = {"AND": np.logical_and, "OR": np.logical_or, "XOR": np.logical_xor}
REDUCTIONS = {"AVG": np.mean}


def formula_of(operation, others):
    return others.get(operation.name) or getattr(np, operation.name.lower())


def test_unary_operations(trt, make_rig):
    for operation in trt.UnaryOperation:
        dtype = "bool" if operation.name == "NOT" else "float32"
        x = np.array([-1.5, -0.5, 0, 0.25, 2.5] + [np.inf, np.nan] * operation.name.startswith("IS"), dtype)
        rig = make_rig()
        found = rig.run(rig.network.add_unary(rig.input(x, dtype), operation))
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(found, formula_of(operation, UNARY)(x), rtol=1e-5, err_msg=operation.name)


@pytest.mark.parametrize("numbers", ["float32", "int32"])
def test_elementwise_operations(numbers, trt, make_rig):
    for operation in trt.ElementWiseOperation:
        dtype = "bool" if operation.name in LOGICAL else numbers
        a, b = np.array([[-7, 7, 0, 3], [2, 2, 1, 3]], dtype)
        rig = make_rig()
        found = rig.run(rig.network.add_elementwise(rig.input(a, dtype), rig.input(b, dtype), operation))
        # Integers divide towards zero.
        wanted = formula_of(operation, BINARY | LOGICAL)(a, b).astype(dtype)
        np.testing.assert_allclose(found, wanted, rtol=1e-5, err_msg=operation.name)


def test_reductions(trt, make_rig):
    x = np.arange(-5.0, 7).reshape(2, 3, 2) + 0.5
    for operation in trt.ReduceOperation:
        rig = make_rig()
        found = rig.run(rig.network.add_reduce(rig.input(x), operation, 0b101, False))
        np.testing.assert_allclose(found, formula_of(operation, REDUCTIONS)(x, (0, 2)), err_msg=operation.name)


@pytest.mark.parametrize(
    ("mode", "padding"), [("WRAP", "wrap"), ("CLAMP", "edge"), ("FILL", "constant"), ("REFLECT", "reflect")]
)
def test_a_slice_outside_its_input(mode, padding, trt, make_rig):
    rig = make_rig()
    layer = rig.network.add_slice(rig.input([1, 2, 3]), (-4,), (11,), (1,))
    layer.mode = trt.SampleMode[mode]
    assert rig.run(layer) == np.pad([1, 2, 3], 4, padding).tolist()


@pytest.mark.parametrize(
    ("rounding", "wanted"),
    [("FLOOR", [0, 1, 3, 4]), ("CEIL", [0, 2, 3, 5]), ("HALF_UP", [0, 2, 3, 5]), ("HALF_DOWN", [0, 1, 3, 4])],
)
def test_a_nearest_resize_rounds_its_coordinates(rounding, wanted, trt, make_rig):
    rig = make_rig()
    layer = rig.network.add_resize(rig.input(range(6)))
    layer.shape, layer.nearest_rounding = (4,), trt.ResizeRoundMode[rounding]
    assert rig.run(layer) == wanted


@pytest.mark.parametrize(("mode", "shape"), [("UNIFORM", (1,)), ("CHANNEL", (2, 1, 1)), ("ELEMENTWISE", (2, 1, 2))])
def test_a_scale_multiplies_adds_and_raises(mode, shape, trt, make_rig):
    x = np.arange(1.0, 9).reshape(2, 2, 1, 2)
    shift, scale, power = (np.arange(math.prod(shape), dtype=np.float32).reshape(shape) + k for k in (1, 2, 0.5))
    rig = make_rig()
    found = rig.run(rig.network.add_scale(rig.input(x), trt.ScaleMode[mode], shift, scale, power))
    np.testing.assert_allclose(found, (x * scale + shift) ** power, rtol=1e-5)


def test_the_inspector_names_each_operand(trt, make_rig):
    engine = make_rig("g (float[3] x) => (float[3] y) { y = Neg(x) }").build()
    layer = json.loads(engine.create_engine_inspector().get_layer_information(0, trt.LayerInformationFormat.JSON))
    assert layer["Outputs"] == [{"Name": "y output 0", "Dimensions": [3], "Format/Datatype": "Row major linear FP32"}]
