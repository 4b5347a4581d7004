"""Ingot under stock onnxruntime, against that program's own CPU provider. It runs on the GPU if there is one."""

import ctypes
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

NAME = "IngotExecutionProvider"
LAYERS = "(float[n,32] x) => (float[n,32] y) { a = MatMul(x, A)  r = Relu(a)  y = MatMul(r, B) }"


@pytest.fixture(autouse=True, scope="module")
def registered(build_folder):
    ort.disable_telemetry_events()
    ort.register_execution_provider_library(NAME, str(build_folder / "lib/libonnxruntime_ep_ingot.so"))
    yield
    ort.unregister_execution_provider_library(NAME)


@pytest.fixture
def layers(make_model, normal):
    return make_model(LAYERS, A=normal(32, 32), B=normal(32, 32, seed=1))


def open_session(model, whole=True, log_level=2, **provider_options):
    ort.set_default_logger_severity(log_level)
    options = ort.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    return ort.InferenceSession(model, options, providers=[(NAME, provider_options)], enable_fallback=False)


def expected_of(model, **inputs):
    return ort.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)


def compare(session, model, **inputs):
    for found, expected in zip(session.run(None, inputs), expected_of(model, **inputs), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def error_of(session, model, x):
    (found,), (expected,) = session.run(None, {"x": x}), expected_of(model, x=x)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_a_trained_model_runs_whole_at_any_batch_size(digits, labelled_digits):
    session, (_, images) = open_session(str(digits)), labelled_digits
    assert session.get_providers()[0] == NAME
    for count in (3, 1, 8):
        compare(session, str(digits), **{session.get_inputs()[0].name: images[:count]})


def test_a_squeeze_with_an_empty_list_of_axes_gives_the_rank_of_each_run(make_model, normal):
    model = make_model("(float[n,1] x) => (float[] y) { s = Squeeze(x, A)  y = Sigmoid(s) }", A=np.zeros(0, np.int64))
    session = open_session(model)
    for count in (3, 1):
        compare(session, model, x=normal(count, 1))


def test_subgraphs_read_inputs_weights_and_results_from_outside(make_model, normal):
    graph = """(float[n,4] x, float[4] only_inside, int64 trips) => (float[n,4] y, float[t,n,4] all) {
        r = Relu(x)
        y, all = Loop(trips, , x) <body = b (int64 i, bool go, float[n,4] s) => (bool on, float[n,4] t, float[n,4] e)
            <int64 one = {1}> {
            on = Identity(go)  late = Greater(i, one)
            t = If(late) <then_branch = p () => (float[n,4] u) { u = MatMul(s, W) },
                          else_branch = q () => (float[n,4] v) { v = Sum(s, r, only_inside) }>
            e = Neg(t) }> }"""
    model = make_model(graph, W=normal(4, 4))
    session = open_session(model)
    for rows, trips in ((2, 4), (2, 1), (5, 3)):
        compare(session, model, x=normal(rows, 4), only_inside=normal(4), trips=np.array(trips))


def test_sizes_may_depend_on_data(make_model):
    model = make_model("(float[n] x) => (int64[1,k] at, float[n] y) { at = NonZero(x)  y = Neg(x) }")
    session = open_session(model)
    for x in ([], [1, 0, 2], [0, 0, 3], [0, 0, 0], [1, 2, 3], []):
        compare(session, model, x=np.array(x, np.float32))


def test_a_list_of_one_serves_as_a_scalar(make_model, normal):
    model = make_model("(float[n] x, float gain) => (float[n] y) { y = Mul(x, gain) }")
    compare(open_session(model), model, x=normal(3), gain=normal(1))


def test_a_models_functions_and_sequences_are_taken_too(make_model, normal, capfd):
    function = '<domain: "local", opset_import: ["" : 18]> Twice (a) => (b) { b = Add(a, a) }'
    graph = """(float[n,2] x) => (float[m,2] y) {
        t = local.Twice(x)  s = SequenceConstruct(t, x)  y = ConcatFromSequence <axis = 0> (s) }"""
    model = make_model(graph, function)
    compare(open_session(model), model, x=normal(3, 2))
    assert "stay with" not in capfd.readouterr().err


def test_an_initializer_that_is_an_input_can_be_overridden(make_model, normal):
    model = make_model("(float[4] x, float[4] b) => (float[4] y) { y = Add(x, b) }", b=normal(4, seed=1))
    session = open_session(model)
    compare(session, model, x=normal(4))
    compare(session, model, x=normal(4), b=normal(4, seed=2))


def test_weights_too_large_to_embed_are_used_and_cached_rightly(make_model, tmp_path):
    table = np.zeros((17 << 10, 1 << 10), np.float32)
    for value in (1, 2):
        table[-1, -1] = value
        model = make_model("(int64[1] i) => (float[1,1024] y) { y = Gather(T, i) }", T=table)
        assert open_session(model, cache_path=tmp_path).run(None, {"i": np.array([-1])})[0][0, -1] == value


PARTLY = {
    "an operator": (
        """a = Relu(x)  b = ai.onnx.ml.Binarizer <threshold = 0.5> (a)  c = Add(a, b)
        d = ai.onnx.ml.Binarizer <threshold = 1.5> (c)  y = Sum(a, c, d)""",
        ["2 of 5 nodes stay with onnxruntime: 2 Binarizer", "ai.onnx.ml.Binarizer"],
    ),
    "an operator in a subgraph": (
        """m = ReduceMax <keepdims = 0> (x)  go = Cast <to = 9> (m)
        z = If(go) <then_branch = p () => (float[n,4] u) { u = ai.onnx.ml.Binarizer(x) },
                    else_branch = q () => (float[n,4] v) { v = Neg(x) }>  y = Add(z, x)""",
        ["1 If", "Binarizer"],
    ),
    "a sequence at the boundary": (
        """s = SequenceConstruct(x, x)  m = ReduceMax <keepdims = 0> (x)  go = Cast <to = 9> (m)
        y = If(go) <then_branch = p () => (float[n,4] u) { u = ai.onnx.ml.Binarizer(x) },
                    else_branch = q () => (float[n,4] v) { v = ConcatFromSequence <axis = 0> (s) }>""",
        ["1 If, 1 SequenceConstruct", 'its output "s" is not a tensor'],
    ),
    "a rank that varies": ("r = Relu(x)  s = Squeeze(r)  h = Shape(s)  y = Cast <to = 1> (h)", ["1 Squeeze", "rank"]),
}


@pytest.mark.parametrize("case", PARTLY)
def test_what_ingot_lacks_stays_with_onnxruntime_and_is_logged(make_model, normal, capfd, case):
    nodes, words = PARTLY[case]
    model = make_model(f"(float[n,4] x) => (float[] y) {{ {nodes} }}")
    session = open_session(model, whole=False, log_level=1)
    log = capfd.readouterr().err
    assert log.count("stay with onnxruntime") == 1
    assert " nodes on c" in log
    for word in words:
        assert word in log
    for rows in (3, 1):
        compare(session, model, x=normal(rows, 4))


def test_an_index_out_of_range_fails_its_own_run_only(make_model, normal):
    model = make_model("(int64[n] i) => (float[n,4] y) { y = Gather(T, i) }", T=normal(10, 4))
    session = open_session(model)
    compare(session, model, i=np.array([1, 9]))
    with pytest.raises(InvalidArgument, match=r"\b12\b"):
        session.run(None, {"i": np.array([1, 12])})
    compare(session, model, i=np.array([-1, 0]))


def test_fp16_is_used_and_an_overflow_still_gives_the_right_answer(layers, normal):
    session = open_session(layers, trt_fp16_enable=True)
    on_gpu = any(device.ep_metadata.get("device") == "cuda:0" for device in ort.get_ep_devices())
    assert (1e-5 if on_gpu else -1) < error_of(session, layers, normal(5, 32)) < 5e-3
    assert error_of(session, layers, normal(5, 32) * 20000) < 5e-3


@pytest.mark.parametrize("native", [False, True])
def test_int8_takes_either_kind_of_calibration_table(layers, normal, tmp_path, native):
    from onnxruntime.quantization.calibrate import CalibrationMethod, TensorsData
    from onnxruntime.quantization.quant_utils import write_calibration_table

    ranges = {"x": 4.0, "a": 20.0, "r": 20.0, "y": 80.0}
    if native:
        lines = [f"{name}: {struct.pack('>f', most / 127).hex()}\n" for name, most in ranges.items()]
        (tmp_path / "table").write_text("TRT-8601-EntropyCalibration2\n" + "".join(lines))
    else:
        limits = {name: (np.float32([-most]), np.float32([most])) for name, most in ranges.items()}
        write_calibration_table(TensorsData(CalibrationMethod.MinMax, limits), dir=tmp_path)
    session = open_session(
        layers,
        trt_int8_enable=True,
        trt_engine_cache_path=tmp_path,
        trt_int8_calibration_table_name="table" if native else "calibration.flatbuffers",
        trt_int8_use_native_calibration_table=native,
    )
    assert 3e-3 < error_of(session, layers, normal(5, 32)) < 5e-2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trt_fp16_enable": "maybe"}, "trt_fp16_enable: expected True or False"),
        ({"precision": "fp17"}, "fp17"),
        ({"trt_profile_opt_shapes": "x:3xx"}, "expected NAME:1x3x224x224"),
        ({"trt_profile_opt_shapes": "x:3x31"}, "31"),
        ({"precision": "int8", "calibration_cache": "absent"}, "cannot read the calibration table"),
        ({"precision": "int8", "calibration_cache": __file__}, "is neither TensorRT's calibration cache"),
    ],
)
def test_a_wrong_option_is_refused(layers, options, words):
    with pytest.raises(Exception, match=words):
        open_session(layers, **options)


def test_only_an_unknown_option_that_is_not_tensorrts_is_a_warning(layers, capfd):
    open_session(layers, device_id=0, trt_max_workspace_size=1 << 30, precison="fp16")
    log = capfd.readouterr().err
    assert '"precison" is not used' in log
    assert "trt_max" not in log


def test_profile_shapes_become_the_engines_plans(layers, ingot, tmp_path):
    shapes = {f"trt_profile_{kind}_shapes": f"x:{rows}x32" for kind, rows in (("min", 2), ("opt", 3), ("max", 5))}
    open_session(layers, trt_engine_cache_enable=True, trt_engine_cache_path=tmp_path / "made", **shapes)
    (engine,) = (tmp_path / "made").iterdir()
    plans = ingot("inspect", engine, "--json").stdout.replace(" ", "").replace("\n", "")
    assert all(f'"x":[{rows},32]' in plans for rows in (2, 3, 5))


def test_a_second_start_loads_the_engine_unless_anything_has_changed(make_model, layers, normal, tmp_path, capfd):
    def is_loaded(model, **options):
        session = open_session(model, log_level=1, cache_path=tmp_path, **options)
        assert error_of(session, model, normal(3, 32)) < 5e-3
        return "loaded the cached engine" in capfd.readouterr().err

    assert [is_loaded(layers), is_loaded(layers)] == [False, True]
    (engine,) = tmp_path.iterdir()
    changed = normal(32, 32, seed=1)
    changed[7, 7] += 1
    assert not is_loaded(make_model(LAYERS, A=normal(32, 32), B=changed))
    assert not is_loaded(layers, precision="fp16")
    engine.write_bytes(engine.read_bytes()[:-100])
    assert [is_loaded(layers), is_loaded(layers)] == [False, True]


def test_a_cache_that_cannot_be_written_is_only_a_warning(layers, normal, capfd):
    compare(open_session(layers, cache_path=__file__), layers, x=normal(3, 32))
    assert "the engine is not cached" in capfd.readouterr().err


def test_threads_share_a_session(layers, normal):
    session, inputs = open_session(layers), [normal(1 + seed % 3, 32, seed=seed) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs)))
    np.testing.assert_allclose(found, expected_of(layers, x=np.concatenate(inputs))[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_an_output_may_be_bound_even_to_its_input(layers, normal, place, request):
    if place == "cuda":
        request.getfixturevalue("cuda")
    session, x = open_session(layers), normal(3, 32)
    given, result = (ort.OrtValue.ortvalue_from_numpy(x.copy(), place) for _ in range(2))
    for output in (result, given):
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", given)
        binding.bind_ortvalue_output("y", output)
        session.run_with_iobinding(binding)
        np.testing.assert_allclose(output.numpy(), expected_of(layers, x=x)[0], rtol=1e-4, atol=1e-4)


def test_a_run_follows_the_callers_stream_on_the_callers_memory(layers, normal, cuda):
    x, y = normal(3, 32), np.empty((3, 32), np.float32)
    size = ctypes.c_size_t(x.nbytes)
    stream = cuda.make("cuStreamCreate", 1)
    pinned, x_memory, y_memory = (cuda.make(name, size) for name in ["cuMemAllocHost_v2"] + ["cuMemAlloc_v2"] * 2)
    session = open_session(layers, user_compute_stream=stream.value)
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape, x_memory.value)
    binding.bind_output("y", "cuda", 0, np.float32, y.shape, y_memory.value)
    for _ in range(3):
        x += 1
        ctypes.memmove(pinned, x.ctypes.data, x.nbytes)
        cuda("cuMemcpyAsync", x_memory, pinned, size, stream)
        session.run_with_iobinding(binding)
        cuda("cuMemcpyDtoH_v2", ctypes.c_void_p(y.ctypes.data), y_memory, size)
        np.testing.assert_allclose(y, expected_of(layers, x=x)[0], rtol=1e-4, atol=1e-4)


def test_the_cpu_can_be_chosen_beside_a_gpu(layers, normal, cuda, capfd):
    ort.set_default_logger_severity(1)
    options = ort.SessionOptions()
    options.log_severity_level = 1
    options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_metadata.get("device") == "cpu"], {})
    compare(ort.InferenceSession(layers, options), layers, x=normal(3, 32))
    assert "nodes on cpu" in capfd.readouterr().err
