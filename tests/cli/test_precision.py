import json
import os
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)
CPU = ("--device", "cpu")


def normal(*shape, scale=1.0):
    return (np.random.default_rng(sum(shape)).standard_normal(shape) * scale).astype(np.float32)


@pytest.fixture
def make(save_model):
    """Saves a graph with these weights. Each node is named after its result."""

    def save(graph, **weights):
        model = onnx.load(save_model(graph))
        model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
        for node in model.graph.node:
            node.name = f"/{node.output[0]}/{node.op_type}"
        onnx.save(model, "model.onnx")
        return "model.onnx"

    return save


@pytest.fixture
def residual(make):
    np.savez("samples.npz", x=normal(20, 3, 12, 12))
    np.save("x.npy", normal(2, 3, 12, 12))
    graph = """g (float[n, 3, 12, 12] x) => (float[n, 10] y) {
        stem = Conv<pads=[1, 1, 1, 1]>(x, w0)  a = Relu(stem)
        first = Conv<pads=[1, 1, 1, 1]>(a, w1)  b = Relu(first)
        second = Conv(b, w2)  shortcut = Conv(a, w3)  sum = Add(second, shortcut)  c = Relu(sum)
        third = Conv<pads=[1, 1, 1, 1]>(c, w4)  again = Add(third, c)  d = Relu(again)
        pooled = GlobalAveragePool(d)  flat = Flatten(pooled)  y = MatMul(flat, w5) }"""
    shapes = [(16, 3, 3, 3), (16, 16, 3, 3), (32, 16, 1, 1), (32, 16, 1, 1), (32, 32, 3, 3), (32, 10)]
    return make(graph, **{f"w{i}": normal(*shape, scale=0.1 + i / 100) for i, shape in enumerate(shapes)})


@pytest.fixture
def product(make):
    return make("g (float[n, 16] x) => (float[n, 16] y) { y = MatMul(x, w) }", w=np.eye(16, dtype=np.float32))


def run(ingot, model, *flags, given="x.npy"):
    ingot("run", model, "--input", given, "--output", "out", *flags)
    return np.load("out/output_0.npy")


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def operand_types(ingot, engine):
    """By layer: the type of the first input of its product or convolution."""
    kernels = json.loads(ingot("inspect", engine, "--json").stdout)["plans"][0]["kernels"]
    return {
        layer.split("/")[1]: kernel["inputs"][0]["type"]
        for kernel in kernels
        for layer in kernel["layers"]
        if layer.endswith(("Conv", "MatMul")) and {"conv", "matmul"} & set(kernel["operation"].split())
    }


def build(ingot, model, *flags):
    return ingot("build", model, "-o", "model.engine", *CPU, *flags)


def ranges_in(path):
    entries = [line.rpartition(": ") for line in Path(path).read_text().splitlines()[1:]]
    return {name: 127 * struct.unpack(">f", bytes.fromhex(digits))[0] for name, _, digits in entries}


def calibrated(ingot, model, samples, method="minmax"):
    build(ingot, model, "--precision=int8", "--calibration", samples, "--calibration-method", method,
          "--calibration-cache=ranges")  # fmt: skip
    ranges = ranges_in("ranges")
    Path("ranges").unlink()
    return ranges


def test_int8_quantises_all_but_the_stem_and_keeps_activations_in_bytes(ingot, residual):
    build(ingot, residual, "--precision=int8", "--calibration=samples.npz")
    quantised = dict.fromkeys(["first", "second", "shortcut", "third", "y"], "uint8")
    assert operand_types(ingot, "model.engine") == {"stem": "float16"} | quantised
    kernels = json.loads(ingot("inspect", "model.engine", "--json").stdout)["plans"][0]["kernels"]
    for layer in ("/first/Conv", "/shortcut/Conv"):
        (kernel,) = (kernel for kernel in kernels if layer in kernel["layers"])
        assert (kernel["inputs"][0]["type"], kernel["outputs"][0]["type"]) == ("uint8", "uint8")


@pytest.mark.parametrize(("precision", "limit"), [("int8", 0.02), ("fp8", 0.08)])
def test_bytes_are_near_fp32_and_alike_on_each_device(ingot, residual, precision, limit):
    exact = run(ingot, residual, *CPU)
    build(ingot, residual, "--precision", precision, "--calibration=samples.npz")
    rounded = run(ingot, "model.engine", "--device=reference")
    assert limit / 20 < error(rounded, exact) < limit
    for device in ("cpu", "auto"):
        assert error(run(ingot, "model.engine", "--device", device), rounded) < limit / 2
    assert "cosine" in ingot("verify", "model.engine", "--source", residual, "--input", "x.npy").stdout


def test_a_cache_gives_the_same_engine_whatever_its_line_ends(ingot, residual, tmp_path):
    flags = ("--precision=int8", *CPU)
    from_data = run(ingot, residual, *flags, "--calibration=samples.npz", "--calibration-cache=ranges")
    text = (tmp_path / "ranges").read_text()
    assert text.startswith("TRT-8601-EntropyCalibration2\n")
    assert {"x", "a", "sum", "y"} <= set(ranges_in("ranges"))
    foreign = text.replace("TRT-8601", "TRT-8XXX") + "(Unnamed Layer* 9) [Shuffle]_output: 3c008912"
    (tmp_path / "windows").write_bytes(foreign.replace("\n", " \r\n").encode())
    assert np.array_equal(run(ingot, residual, *flags, "--calibration-cache=ranges"), from_data)
    assert np.array_equal(run(ingot, residual, *flags, "--calibration=windows"), from_data)


@pytest.fixture
def retrain(make):
    """Writes a model whose hidden layer is this many times its input, and whose output is its input."""
    graph = "g (float[n, 16] x) => (float[n, 16] y) { h = MatMul(x, a)  r = Abs(h)  y = MatMul(r, b) }"
    np.save("x.npy", np.abs(normal(64, 16)))
    return lambda gain: make(graph, a=np.eye(16, dtype=np.float32) * gain, b=np.eye(16, dtype=np.float32) / gain)


@pytest.mark.parametrize("samples", ["--calibration=x.npy", "--input=x.npy"])
def test_samples_win_over_a_cache_for_other_weights(ingot, retrain, samples):
    for gain in (1, 20):
        build(ingot, retrain(gain), "--precision=int8", samples, "--calibration-cache=ranges")
        assert error(run(ingot, "model.engine", *CPU), np.load("x.npy")) < 0.03
        assert ranges_in("ranges")["r"] == pytest.approx(gain * ranges_in("ranges")["x"], rel=0.1)
    assert "other weights" not in build(ingot, retrain(20), "--precision=int8", "--calibration-cache=ranges").stderr
    assert "other weights" in build(ingot, retrain(1), "--precision=int8", "--calibration-cache=ranges").stderr


def test_a_cache_from_elsewhere_loses_to_samples_but_not_to_one_input_and_is_kept(ingot, retrain):
    foreign = "TRT-8601-EntropyCalibration2\nx: 3c008912\nr: 3c008912\n"
    Path("ranges").write_text(foreign)
    for flags, is_used in (
        (["--calibration-cache=ranges", "--calibration=x.npy"], False),
        (["--calibration=ranges", "--calibration=x.npy"], False),
        (["--calibration-cache=ranges", "--input=x.npy"], True),
    ):
        build(ingot, retrain(20), "--precision=int8", *flags)
        assert (error(run(ingot, "model.engine", *CPU), np.load("x.npy")) > 0.5) == is_used
        assert Path("ranges").read_text() == foreign


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x: 3c008912\n", "starts with"),
        ("TRT-1-MinMaxCalibration\nx: 3c00", "line 2"),
        ("TRT-1-MinMaxCalibration\n\nx: 7fc00000\n", "line 3"),
        ("TRT-1-MinMaxCalibration\nx: bf800000\n", "not negative"),
        ("TRT-1-MinMaxCalibration\nother: 3c008912\n", "none of the model's tensors"),
    ],
)
def test_a_bad_cache_is_explained_and_kept(ingot, product, tmp_path, text, message):
    (tmp_path / "ranges").write_text(text)
    assert message in ingot.error("build", product, "-o", "m.engine", "--precision=int8", "--calibration-cache=ranges")
    assert (tmp_path / "ranges").read_text() == text


def test_a_range_sets_the_step_and_where_values_saturate(ingot, product):
    x = np.linspace(-3, 3, 32, dtype=np.float32).reshape(2, 16)
    np.save("x.npy", x)
    expected = np.clip(np.round(x / (2 / 127)), -128, 127) * (2 / 127)
    for setting in ("x=2", "*=2"):
        np.testing.assert_allclose(run(ingot, product, "--precision=int8", "--range", setting), expected, atol=1e-5)
    assert '"z"' in ingot.error("run", product, "--input=x.npy", "--precision=int8", "--range=z=2")


def test_methods_differ_in_what_they_clip(ingot, product):
    x = RANDOM.laplace(size=(4000, 16)).astype(np.float32)
    x[-1, 3] = -20
    np.save("samples.npy", x)
    assert calibrated(ingot, product, "samples.npy")["x"] == pytest.approx(20)
    assert calibrated(ingot, product, "samples.npy", "percentile:99")["x"] == pytest.approx(np.log(100), rel=0.03)
    assert 7 < calibrated(ingot, product, "samples.npy", "entropy")["x"] < 19


def test_large_tensors_are_drawn_from_in_every_channel(ingot, product):
    x = RANDOM.uniform(size=(1, 65536, 16)).astype(np.float32)
    x[..., 5] *= 4
    np.save("samples.npy", x)
    expected = np.percentile(x, 98)
    assert calibrated(ingot, product, "samples.npy", "percentile:98")["x"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("layout", ["compressed", "fortran", "doubles", "many arrays", "folder"])
def test_samples_come_in_many_layouts(ingot, product, tmp_path, layout):
    x = normal(19, 16)
    x[-1, 0] = 9
    if layout == "folder":
        (tmp_path / "samples.npz").mkdir()
        (tmp_path / "samples.npz/labels.txt").write_text("cat")
        for number, row in enumerate(x):
            np.save(f"samples.npz/{number}.npy", row)
    elif layout == "many arrays":
        np.savez("samples.npz", *x[:, None])
    else:
        stored = {"compressed": x, "fortran": np.asfortranarray(x), "doubles": x.astype(">f8")}[layout]
        np.savez_compressed("samples.npz", x=stored, labels=np.arange(19))
    assert calibrated(ingot, product, "samples.npz")["x"] == pytest.approx(9)


def test_several_inputs_are_cut_together(ingot, make, tmp_path):
    graph = """g (float[2, 16] a, float[2, 16] b, float[1] gain) => (float[2, 16] y) {
        difference = Sub(a, b)  scaled = Mul(difference, gain)  y = MatMul(scaled, w) }"""
    model = make(graph, w=normal(16, 16))
    arrays = {"b": normal(6, 16) - np.arange(6, dtype=np.float32)[:, None], "a": normal(6, 16), "gain": np.float32([3])}
    np.savez("samples.npz", **arrays)
    (tmp_path / "folder").mkdir()
    for name, array in arrays.items():
        np.save(f"folder/{name}.npy", array)
    for samples in ("samples.npz", "folder"):
        assert calibrated(ingot, model, samples)["scaled"] == pytest.approx(15)
    files = [f"--calibration=folder/{name}.npy" for name in reversed(arrays)]
    build(ingot, model, "--precision=int8", *files, "--calibration-method=minmax", "--calibration-cache=ranges")
    assert ranges_in("ranges")["scaled"] == pytest.approx(15)


def test_bad_samples_are_explained(ingot, product, tmp_path):
    def refusal(*flags):
        return ingot.error("build", product, "-o", "model.engine", "--precision=int8", *flags)

    assert "--calibration " in refusal()
    assert "--calibration " in refusal("--calibration-cache=absent")
    (tmp_path / "empty").mkdir()
    assert "no .npy" in refusal("--calibration=empty")
    for array, message in (
        (normal(4, 15), "shape differs"),
        (normal(0, 1, 16), "no samples"),
        (np.full((4, 16), np.nan, np.float32), "NaN"),
    ):
        np.save("samples.npy", array)
        assert message in refusal("--calibration=samples.npy")
    np.save("samples.npy", normal(40, 16))
    os.truncate("samples.npy", 2000)
    assert "cut short" in refusal("--calibration=samples.npy")
    assert not (tmp_path / "model.engine").exists()


def test_memory_does_not_grow_with_the_samples(ingot, make):
    model = make("g (float[1, 4096, 16] x) => (float[1, 4096, 16] y) { y = MatMul(x, w) }", w=normal(16, 16))

    def peak_megabytes(count):
        np.savez("samples.npz", x=np.broadcast_to(normal(4096, 16), (count, 4096, 16)))
        return ingot.peak_megabytes(
            "build", model, "-o", "m.engine", *CPU, "--precision=int8", "--calibration=samples.npz"
        )

    assert peak_megabytes(400) < peak_megabytes(40) + 20


@pytest.mark.parametrize("source", ["samples", "cache"])
def test_scores_beside_boxes_survive(ingot, make, tmp_path, source):
    graph = """g (float[1, 50, 16] x) => (float[1, 50, 24] y) {
        places = MatMul(x, to_boxes)  shares = Sigmoid(places)  boxes = Mul(shares, side)
        logits = MatMul(x, to_scores)  scores = Sigmoid(logits)
        joined = Concat<axis=2>(boxes, scores)  y = MatMul(joined, same) }"""
    weights = {"to_boxes": normal(16, 4), "to_scores": normal(16, 20, scale=0.3), "same": np.eye(24, dtype=np.float32)}
    model = make(graph, side=np.float32(640), **weights)
    np.save("samples", normal(8, 50, 16))
    np.save("x.npy", normal(1, 50, 16))
    ranges = {"x": 4, "boxes": 640, "scores": 1, "joined": 640}
    lines = [f"{name}: {struct.pack('>f', largest / 127).hex()}" for name, largest in ranges.items()]
    (tmp_path / "cache.npy").write_text("\n".join(["TRT-8601-EntropyCalibration2", *lines]))
    exact = run(ingot, model)
    found = run(ingot, model, "--precision=int8", "--calibration", f"{source}.npy")
    assert 1e-3 < error(found[..., 4:], exact[..., 4:]) < 0.03

    forced = ingot("verify", model, "--input=x.npy", "--precision=int8", "--range=joined=640").stdout
    assert "of axis 2" in forced
    assert "channel is lost" in forced


def test_channels_that_one_scale_would_erase_stay_in_floats(ingot, product):
    x = RANDOM.uniform(size=(64, 16)).astype(np.float32)
    x[:, :4] *= 640
    np.save("x.npy", x)
    assert error(run(ingot, product, "--precision=int8", "--calibration=x.npy")[:, 4:], x[:, 4:]) < 1e-3


def test_the_default_method_gives_up_on_outliers_and_its_cache_says_so(ingot, product):
    x = normal(512, 16)
    x[0, 0] = 200
    np.save("x.npy", x)
    flags = ("--precision=int8", "--calibration=x.npy")
    assert error(run(ingot, product, *flags, "--calibration-method=minmax")[1:], x[1:]) > 0.3
    assert error(run(ingot, product, *flags, "--calibration-cache=ranges"), x) < 1e-3
    assert error(run(ingot, product, "--precision=int8", "--calibration-cache=ranges"), x) < 1e-3
    assert ranges_in("ranges")["x"] < 20


@pytest.mark.parametrize(("outlier", "stays"), [(10, False), (18, True)])
def test_a_tensor_that_would_lose_more_than_3_percent_stays_in_floats(ingot, product, outlier, stays):
    x = normal(512, 16)
    x[0, 0] = outlier  # Rounding then costs 0.23% for each unit of this.
    np.save("x.npy", x)
    run(ingot, product, "--precision=int8", "--calibration=x.npy", "--calibration-cache=ranges")
    assert ("x (stays in floats)" in ranges_in("ranges")) == stays


@pytest.mark.parametrize("tokens", [[0], [5, 2]])
def test_layers_keep_their_own_ranges_and_pins_where_only_some_tokens_are_read(ingot, make, tokens):
    graph = """g (float[n, 8, 32] x) => (float[] y) {
        first = MatMul(x, large)  positive = Relu(first)  second = MatMul(positive, w)
        y = Gather<axis=1>(second, tokens) }"""
    model = make(graph, large=normal(32, 64, scale=50), w=normal(64, 16), tokens=np.array(tokens))
    np.save("x.npy", normal(20, 8, 32))
    int8 = ("--precision=int8", "--calibration=x.npy", "--calibration-method=minmax")
    assert error(run(ingot, model, *int8, *CPU), run(ingot, model, *CPU)) < 0.03
    build(ingot, model, *int8, "--pin=/second/MatMul=fp32")
    assert operand_types(ingot, "model.engine") == {"first": "int8", "second": "float32"}


def test_each_call_of_a_function_has_its_own_ranges_and_pins(ingot):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18, "local": 1]>
        g (float[n, 32] x) => (float[] y) { wide = local.Dense(x, large)  y = local.Dense(wide, w) }
        <domain: "local", opset_import: ["": 18]>
        Dense (a, weights) => (product) { size = Abs(a)  product = MatMul(size, weights) }""")
    weights = {"large": normal(32, 64, scale=50), "w": normal(64, 16)}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, "model.onnx")
    np.save("x.npy", normal(20, 32))
    int8 = ("--precision=int8", "--calibration=x.npy", "--calibration-method=minmax")
    assert error(run(ingot, "model.onnx", *int8, *CPU), run(ingot, "model.onnx", *CPU)) < 0.03
    build(ingot, "model.onnx", *int8, "--pin=wide/*=fp32")
    kernels = json.loads(ingot("inspect", "model.engine", "--json").stdout)["plans"][0]["kernels"]
    products = [kernel for kernel in kernels if "matmul" in kernel["operation"]]
    assert [kernel["inputs"][0]["type"] for kernel in products] == ["float32", "uint8"]
    assert "y/product" in products[1]["layers"]


def test_layers_of_one_name_share_no_range_that_suits_only_one(ingot, make):
    graph = "g (float[n, 32] x) => (float[] y) { wide = MatMul(x, large)  y = MatMul(wide, w) }"
    model = onnx.load(make(graph, large=normal(32, 64, scale=50), w=normal(64, 16)))
    np.save("x.npy", normal(20, 32))
    expected = run(ingot, "model.onnx", *CPU)
    for node in model.graph.node:
        node.name = "MatMul"
    onnx.save(model, "model.onnx")
    assert error(run(ingot, "model.onnx", "--precision=int8", "--calibration=x.npy", *CPU), expected) < 0.03


def test_pins_choose_by_node_or_result_and_later_ones_win(ingot, residual):
    pins = ["/*/Conv=fp32", "/f*t/*=fp16", "third=int8", "/absent/*=fp32"]
    result = build(ingot, residual, "--precision=int8", "--calibration=samples.npz", *(f"--pin={pin}" for pin in pins))
    assert 'matches the pin "/absent/*"' in result.stderr
    expected = dict.fromkeys(["stem", "second", "shortcut"], "float32") | {"first": "float16", "third": "uint8"}
    assert operand_types(ingot, "model.engine") == expected | {"y": "uint8"}
    ingot("build", "model.engine", "-o", "again.engine", *CPU)
    assert operand_types(ingot, "again.engine") == expected | {"y": "uint8"}

    build(ingot, residual, "--pin=/third/Conv=bf16")
    narrow = {layer: kind for layer, kind in operand_types(ingot, "model.engine").items() if kind != "float32"}
    assert narrow == {"third": "bfloat16"}
    assert "PATTERN=PRECISION" in ingot.error("run", residual, "--pin=/third/Conv=int4", status=2)


@pytest.mark.parametrize("kind", ["float", "float16"])
def test_samples_keep_what_would_overflow_in_fp32(ingot, make, kind):
    graph = f"""g ({kind}[n, 8] x) => ({kind}[n, 8] y) {{
        first = MatMul(x, w)  positive = Relu(first)  second = MatMul(positive, w)  y = MatMul(second, small) }}"""
    dtype = np.float32 if kind == "float" else np.float16
    model = make(graph, w=np.full((8, 8), 64, dtype), small=np.full((8, 8), 1 / 1024, dtype))
    np.save("x.npy", np.ones((2, 8), dtype))
    without_samples = run(ingot, model, "--precision=fp16", "--device=reference")
    assert (without_samples == (2048 if kind == "float" else np.inf)).all()
    log = build(ingot, model, "--precision=fp16", "--input=x.npy").stderr
    assert '"/second/MatMul" in FP32: its result reaches 2.62e+05' in log
    assert "/first/" not in log
    assert operand_types(ingot, "model.engine")["first"] == "float16"
    assert (run(ingot, "model.engine", "--device=reference") == 2048).all()


@pytest.fixture
def one_delicate_layer(make):
    """The second layer takes the difference of two large numbers."""
    graph = """g (float[n, 32] x) => (float[n, 32] y) {
        first = MatMul(x, a)  moved = Add(first, offset)  second = MatMul(moved, b)
        positive = Relu(second)  third = MatMul(positive, c)  smooth = Tanh(third)  y = MatMul(smooth, a) }"""
    b = normal(32, 32, scale=0.2)
    np.save("x.npy", normal(8, 32))
    turn = np.linalg.qr(normal(32, 32))[0]
    return make(graph, a=turn, offset=np.float32(30), b=b - b.mean(0), c=turn.T / 2)


@pytest.mark.parametrize(
    ("precision", "limit", "expected"),
    [
        ("int8", 0.04, {"first": "int8", "second": "float16", "third": "uint8", "y": "int8"}),
        ("fp16", 2e-3, {"first": "float16", "second": "float32", "third": "float16", "y": "float16"}),
        ("int8", 1e-9, dict.fromkeys(["first", "second", "third", "y"], "float32")),
    ],
)
def test_a_limit_on_the_error_raises_only_what_it_must(ingot, one_delicate_layer, precision, limit, expected):
    exact = run(ingot, one_delicate_layer, *CPU)
    flags = ("--precision", precision, "--calibration=x.npy")
    assert error(run(ingot, one_delicate_layer, *flags), exact) > limit
    assert 'raising "/second/MatMul"' in build(ingot, one_delicate_layer, *flags, "--max-error", limit).stderr
    assert operand_types(ingot, "model.engine") == expected
    assert error(run(ingot, "model.engine", *CPU), exact) <= limit


def test_verify_says_where_the_error_grows(ingot, one_delicate_layer):
    flags = ("--input=x.npy", "--precision=int8", "--calibration=x.npy", "--tolerance=0.03")
    result = ingot.attempt("verify", one_delicate_layer, *flags)
    assert result.returncode == 1
    assert 'grows most at "second"' in result.stdout
    assert "--calibration or --input" in ingot.error("build", one_delicate_layer, "-o", "m.engine", "--max-error=0.1")


def test_the_reference_rounds_to_tf32(ingot, product):
    x = np.float32([1 + 2**-12, 1 + 2**-11, 1 + 2**-10, -3e38, 1e-30, *range(11)])[None]
    np.save("x.npy", x)
    expected = ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
    assert np.array_equal(run(ingot, product, "--precision=tf32", "--device=reference"), expected)
    assert np.array_equal(run(ingot, product, "--precision=fp32", "--device=reference"), x)
