"""Each command's results, messages and exit status."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

COMMANDS = ["build", "run", "bench", "verify", "inspect"]
UNSUPPORTED = "g (float[2] x) => (float[2] y, float[2] z) { y = my.Frobnicate(x) z = my.Twiddle(x) }"
WITH_MY_DOMAIN = '"" : 18, "my" : 1'


def files_here():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def inspected(ingot, *words):
    return json.loads(ingot("inspect", *words, "--json").stdout)


@pytest.mark.parametrize("device", ["auto", "cpu", "reference"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("tf32", 5e-3), ("fp16", 5e-3), ("bf16", 4e-2)])
def test_build_then_run_matches_onnxruntime(device, precision, tolerance, ingot, digits, digit_samples):
    ingot("build", digits, "-o", "digits.engine", "--device", device, "--precision", precision)
    summary = ingot("run", "digits.engine", "--input", digit_samples, "--output", "out", "--device", device).stdout
    assert "probabilities: float32[10, 10]" in summary
    found = np.load("out/output_0.npy")
    expected = onnxruntime.InferenceSession(digits).run(None, {"images": np.load(digit_samples)})[0]
    assert found.dtype == np.float32
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


def test_outputs_are_numbered_in_the_models_order(ingot, save_model):
    model = save_model("g (float[2] x) => (float[2] z, int64[1] a) { a = Shape(x) z = Neg(x) }")
    np.save("x.npy", np.array([1, np.nan], np.float32))
    summary = ingot("run", model, "--input", "x.npy", "--output", "new/folder").stdout
    np.testing.assert_array_equal(np.load("new/folder/output_0.npy"), [-1, np.nan])
    np.testing.assert_array_equal(np.load("new/folder/output_1.npy"), [2])
    assert summary.index("z: float32[2]") < summary.index("a: int64[1]")


def test_an_input_that_decides_axes_is_fixed_from_its_file(ingot, save_model):
    model = save_model("g (float[2, 3] x, int64[1] axes) => (float[?] y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    np.savez("inputs.npz", x=np.ones((2, 3), np.float32), axes=np.array([1]))
    assert "planned when it runs" in ingot("build", model, "-o", "late.engine").stderr
    ingot("build", model, "-o", "sum.engine", "--input", "inputs.npz")
    for source in (model, "sum.engine", "late.engine"):
        assert "[3, 3]" in ingot("run", source, "--input", "inputs.npz").stdout


def test_a_size_that_a_node_cannot_take_is_explained(ingot, save_model):
    model = save_model("g (float[n] x) => (float[3] y, int64[3] i) <int64[1] k = {3}> { y, i = TopK(x, k) }")
    assert "must be at most the number there are, but found 3 and 2" in ingot.error("bench", model, "--shapes", "x:2")


def test_sizes_that_do_not_broadcast_are_named(ingot, save_model):
    model = save_model("g (float[n] x, float[m] y) => (float[] z) { z = Add(x, y) }")
    message = ingot.error("bench", model, "--shapes", "x:600,y:512")
    assert 'sizes must be the same or 1 (m = 512, from input "y", axis 0' in message


@pytest.mark.parametrize("where", [(), ("--target", "sm_86")])
def test_each_shapes_adds_a_plan(where, ingot, digits):
    shapes = ("--shapes", "images:1x1x8x8", "--shapes", "'images':64X1X8X8")
    ingot("build", digits, "-o", "digits.engine", *shapes, *where)
    plans = inspected(ingot, "digits.engine")["plans"]
    between = [3, 8, 23] if plans[0]["target"].startswith("sm_") else []
    assert [plan["shapes"] for plan in plans] == [{"images": [batch, 1, 8, 8]} for batch in (1, 64, *between)]


def test_shapes_take_names_with_colons_and_carry_to_other_inputs(ingot, save_model):
    model = onnx.load(save_model("g (float[n] a, float[n] b) => (float[n] c) { c = Add(a, b) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = "scope/a:0"
    onnx.save(model, "model.onnx")
    ingot("build", "model.onnx", "-o", "model.engine")
    result = json.loads(ingot("bench", "model.engine", "--shapes", "scope/a:0:7", "--repeats", 1, "--json").stdout)
    assert result["shapes"] == {"scope/a:0": [7], "b": [7]}


@pytest.mark.parametrize(("name", "written"), [("a,b", "a,b"), ("a:1,b", "'a:1,b'")])
def test_shapes_take_names_with_commas(name, written, ingot, save_model):
    model = onnx.load(save_model("g (float[n] x, float[m] z) => (float[k] y) { y = Concat<axis = 0>(x, z) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    onnx.save(model, "model.onnx")
    plans = inspected(ingot, "model.onnx", "--device", "cpu", "--shapes", f"{written}:3,z:5")["plans"]
    assert plans[0]["shapes"] == {name: [3], "z": [5]}


def test_an_engine_can_be_built_again_but_keeps_its_precision(ingot, digits, digit_samples):
    ingot("build", digits, "-o", "a.engine", "--precision", "fp16", "--device", "cpu", "--shapes", "images:4x1x8x8")
    ingot("build", "a.engine", "-o", "b.engine", "--device", "reference")
    description = inspected(ingot, "b.engine")
    assert description["precision"] == "fp16"
    assert [(plan["target"], plan["shapes"]) for plan in description["plans"]] == [
        ("reference", {"images": [4, 1, 8, 8]})
    ]
    assert "ONNX" in ingot.error("build", "a.engine", "-o", "c.engine", "--precision", "fp32")
    assert "ONNX" in ingot.error("run", "a.engine", "--input", digit_samples, "--precision", "fp32")


def test_an_engine_for_another_device_is_planned_again_unless_forbidden(ingot, digits, digit_samples):
    ingot("build", digits, "-o", "digits.engine", "--device", "reference")
    words = ("run", "digits.engine", "--input", digit_samples, "--device", "cpu")
    assert "reference" in ingot.error(*words, "--no-replan")
    assert "probabilities" in ingot(*words).stdout


def test_builds_for_gpus_that_are_not_here(ingot, digits):
    targets = [f"sm_{version}" for version in (75, 80, 86, 87, 89, 90, 100, 120)]
    result = ingot.attempt("build", digits, "-o", "digits.engine", "--precision", "fp16", "--target", *targets)
    if result.returncode == 1 and "needs NVRTC" in result.stderr:
        pytest.skip("this machine has no NVRTC")
    assert result.returncode == 0, result.stderr
    plans = inspected(ingot, "digits.engine")["plans"]
    assert [plan["target"] for plan in plans] == targets
    assert "did not compile" not in result.stderr
    assert not any(kernel["on_host"] for plan in plans for kernel in plan["kernels"])


def test_bench_prints_one_json_object(ingot, digits):
    words = ("bench", digits, "--device", "cpu", "--shapes", "images:16x1x8x8", "--repeats", 20, "--json")
    result = json.loads(ingot(*words, "--profile").stdout)
    assert (result["device"], result["runs"], result["shapes"]) == ("cpu", 20, {"images": [16, 1, 8, 8]})
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"]
    assert result["kernels"] == sum(kernel["launches"] for kernel in result["profile"]) > 0
    second_convolution = 2 * 16 * 8 * 8 * 32 * 16 * 3 * 3
    assert max(kernel["flops"] for kernel in result["profile"]) == pytest.approx(second_convolution, rel=0.05)
    assert "profile" not in json.loads(ingot(*words).stdout)


def test_bench_profile_names_layers(ingot, digits):
    text = ingot("bench", digits, "--repeats", 3, "--profile").stdout
    assert all(part in text for part in ("TFLOP/s", "GB/s", "/Conv", "median", "p99"))


def test_bench_report_is_one_page_with_every_kernel(ingot, digits):
    result = json.loads(ingot("bench", digits, "--repeats", 3, "--json", "--report", "pages/report.html").stdout)
    page = Path("pages/report.html").read_text()
    assert page.count('<tr id="k') == len(result["profile"])
    assert page.count("<circle") == sum(kernel["flops"] > 0 for kernel in result["profile"])
    assert not any(outside in page for outside in ("src=", "http", "<link", "nan"))


def test_inspect_describes_a_model(ingot, digits):
    description = inspected(ingot, digits, "--device", "cpu")
    assert description["inputs"] == [{"name": "images", "type": "float32", "shape": ["batch", 1, 8, 8]}]
    assert description["outputs"] == [{"name": "probabilities", "type": "float32", "shape": ["batch", 10]}]
    assert (description["format"], description["operators"]["Conv"], description["problems"]) == ("onnx", 2, [])
    assert [plan["target"] for plan in description["plans"]] == ["cpu"]
    text = ingot("inspect", digits).stdout
    assert all(part in text for part in ("float32[batch, 1, 8, 8]", "2  Conv", "kernels", "No problems"))


def test_inspect_lists_every_problem(ingot, save_model):
    model = save_model(UNSUPPORTED, opsets=WITH_MY_DOMAIN)
    result = ingot.attempt("inspect", model, "--json")
    assert result.returncode == 1
    assert [problem["kind"] for problem in json.loads(result.stdout)["problems"]] == ["unsupported"] * 2
    text = ingot.attempt("inspect", model).stdout
    assert all(part in text for part in ("2 problems", "Frobnicate", "Twiddle"))


def test_odd_names_stay_text(ingot, save_model):
    name = 'a"\n\x1b[31m*/</script>é'
    model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = Neg(x) }"))
    model.graph.output[0].name = model.graph.node[0].output[0] = model.graph.node[0].name = name
    onnx.save(model, "model.onnx")
    assert inspected(ingot, "model.onnx")["outputs"][0]["name"] == name
    assert "\x1b" not in ingot("inspect", "model.onnx", "--verbose").stdout
    assert "\x1b" not in ingot("bench", "model.onnx", "--repeats", 1, "--profile", "--report", "a.html").stdout
    page = Path("a.html").read_text()
    assert "&#60;/script&#62;é" in page
    assert "</script>" not in page


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "kind", ["missing", "folder", "empty", "truncated", "text", "pointer", "array", "cut engine", "pipe"]
)
def test_a_bad_model_file_gets_one_message(command, kind, ingot, digits, digit_samples):
    path = Path("bad model")
    contents = {
        "empty": b"",
        "truncated": digits.read_bytes()[:20000],
        "text": b"<!DOCTYPE html><html>Not found</html>",
        "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 40964\n",
        "array": digit_samples.read_bytes(),
    }
    if kind in contents:
        path.write_bytes(contents[kind])
    elif kind == "folder":
        path.mkdir()
    elif kind == "pipe":
        os.mkfifo(path)
    elif kind == "cut engine":
        ingot("build", digits, "-o", path, "--device", "cpu")
        os.truncate(path, path.stat().st_size // 2)
    message = ingot.error(command, path, *(["-o", "model.engine"] if command == "build" else []))
    assert message.count("bad model") == 1, message
    assert ("LFS" in message) == (kind == "pointer")


def test_a_failed_build_leaves_the_old_engine(ingot, digits, save_model):
    ingot("build", digits, "-o", "model.engine")
    model = save_model(UNSUPPORTED, opsets=WITH_MY_DOMAIN)
    before = files_here()
    assert "Frobnicate" in ingot.error("build", model, "-o", "model.engine")
    assert '"image"' in ingot.error("build", digits, "-o", "model.engine", "--shapes", "image:1x1x8x8")
    assert "[1, 1, 9, 8]" in ingot.error("build", digits, "-o", "model.engine", "--shapes", "images:1x1x9x8")
    assert "int8" in ingot.error("build", digits, "-o", "model.engine", "--precision", "int8")
    assert ingot.error("build", digits, "-o", "model.engine", "--device", "cuda:99")
    assert "its own model" in ingot.error("build", model, "-o", f"./{model}")
    assert "folder" in ingot.error("build", digits, "-o", ".")
    assert files_here() == before


def test_ctrl_c_stops_at_once_and_leaves_the_old_engine(ingot, digits):
    ingot("build", digits, "-o", "model.engine")
    before = Path("model.engine").read_bytes()
    os.mkfifo("pipe")
    command = [ingot.program, "build", digits, "-o", "model.engine", "--input", "pipe"]
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    with Path("pipe").open("w"):  # Returns once the build is under way and waiting for its input.
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=10)[1] == b"interrupted\n"
    assert process.returncode == -signal.SIGINT
    assert Path("model.engine").read_bytes() == before


def test_the_progress_bar_is_drawn_only_on_a_terminal(ingot, digits):
    screen, terminal = pty.openpty()
    command = [ingot.program, "build", digits, "-o", "model.engine", "--device", "cpu"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    os.write(terminal, b"end")
    drawn = os.read(screen, 1 << 16).decode()
    assert "░" in drawn
    assert "░" not in ingot(*command[1:]).stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "no command"),
        ("compile model.onnx", '"compile" is not a command'),
        ("build model.onnx", "--output"),
        ("run", "MODEL"),
        ("run model.onnx --fast", "--fast"),
        ("run model.onnx --device tpu", '"tpu"'),
        ("run model.onnx --precision fp12", '"fp12"'),
        ("run model.onnx --format csv", "csv"),
        ("run model.onnx --threads many", "many"),
        ("run model.onnx --quiet --verbose", "--quiet"),
        ("build model.onnx -o e --target h100", '"h100"'),
        ("build --target sm_90 model.onnx -o e", "put MODEL before --target"),
        ("run --input x.npy model.onnx --output out", "put MODEL before --input"),
        ("build model.onnx -o e --shapes 1x3", "NAME:1x3x224x224"),
        ("build model.onnx -o e --shapes x:1x-3", "NAME:1x3x224x224"),
        ("build model.onnx -o e --shapes x:1,3,8", "NAME:1x3x224x224"),
        ("build model.onnx -o e --shapes x:1x", "NAME:1x3x224x224"),
        ("bench model.onnx --shapes x:1 --shapes x:2", "takes one"),
        ("bench model.onnx --repeats 0", "--repeats"),
    ],
)
def test_bad_usage_exits_with_2(words, expected, ingot):
    assert expected in ingot.error(*words.split(), status=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, ingot):
    assert command in ingot("--help").stdout
    assert all(flag in ingot(command, "--help").stdout for flag in ("MODEL", "--device", "--precision", "--shapes"))


def test_new_weights_need_no_compilation(ingot, digits, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    model = onnx.load(digits)
    for tensor in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > 1:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.flip(weights) * 0.9, tensor.name))
    onnx.save(model, "retrained.onnx")

    def cache_after_building(source, engine):
        ingot("build", source, "-o", engine, "--precision", "fp16", "--target", "sm_86")
        return sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())

    assert cache_after_building(digits, "old.engine") == cache_after_building("retrained.onnx", "new.engine") != []
    assert (tmp_path / "old.engine").read_bytes() != (tmp_path / "new.engine").read_bytes()


@pytest.mark.parametrize("victim", ["models/weights.bin", "samples.npy"])
def test_build_overwrites_nothing_that_it_reads(victim, ingot, digits, digit_samples):
    Path("models").mkdir()
    onnx.save(onnx.load(digits), "models/model.onnx", save_as_external_data=True, location="weights.bin")
    Path("samples.npy").write_bytes(digit_samples.read_bytes())
    before = Path(victim).read_bytes()
    assert "overwrite" in ingot.error("build", "models/model.onnx", "--input", "images=samples.npy", "-o", victim)
    assert Path(victim).read_bytes() == before


def test_the_cpu_holds_one_copy_of_the_weights_even_from_onnx(ingot, save_model):
    layers, width = 32, 1024
    products = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(layers))
    model = onnx.load(save_model(f"g (float[1, {width}] x0) => (float[1, {width}] x{layers}) {{ {products} }}"))
    generator = np.random.default_rng(0)
    for i in range(layers):
        weights = generator.random((width, width), np.float32) / width
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{i}"))
    onnx.save(model, "model.onnx")
    megabytes = layers * width * width * 4 / 2**20
    assert ingot.peak_megabytes("bench", "model.onnx", "--device=cpu", "--repeats=1") < 1.5 * megabytes
