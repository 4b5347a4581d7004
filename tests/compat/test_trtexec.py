"""ingot-trtexec, as the scripts written for TensorRT's trtexec see it."""

import json
import math
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

BRIEFLY = ["--duration=0", "--warmUp=0"]
ADD = "g (float[N, 3] left, float[N, 3] right) => (float[N, 3] sum) { sum = Add(left, right) }"
STAGES = ["Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency"]


class Trtexec:
    def __init__(self, program):
        self.program = program
        self.version = 101600

    def attempt(self, words, status, verdict):
        command = [str(self.program), *words]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stderr
        lines = result.stdout.splitlines()
        for line, state in [(lines[0], "RUNNING"), (lines[-1], verdict)]:
            assert line == f"&&&& {state} TensorRT.trtexec [TensorRT v{self.version}] [b0] # {' '.join(command)}"
        return result

    def __call__(self, *words):
        return self.attempt([*BRIEFLY, *words], 0, "PASSED")

    def error(self, *words):
        return "\n".join(logged(self.attempt(words, 1, "FAILED").stderr, "E"))

    def outputs(self, *words):
        self(*words, "--exportOutput=outputs.json")
        return {
            output["name"]: np.reshape(
                output["values"], [int(size) for size in output["dimensions"].split("x") if size]
            )
            for output in read("outputs.json")
        }


@pytest.fixture
def trtexec(ingot):
    return Trtexec(ingot.program.with_name("ingot-trtexec"))


@pytest.fixture
def add(save_model):
    return f"--onnx={save_model(ADD)}"


def logged(stream, level="I"):
    return re.findall(rf"^\[\d\d/\d\d/\d{{4}}-\d\d:\d\d:\d\d\] \[{level}\] (.*)$", stream, re.MULTILINE)


def read(path):
    return json.loads(Path(path).read_text())


def test_the_usual_command_builds_an_engine_that_matches_onnxruntime(trtexec, digits, digit_samples):
    words = [f"--onnx={digits}", "--workspace=4096", "--device=0", "--saveEngine=model.engine", "--fp16"]
    log = trtexec.attempt(words, 0, "PASSED").stdout
    assert float(re.search(r"Total Host Walltime: (\S+) s", log)[1]) >= 2.99
    size = float(re.search(r"Created engine with size: (\S+) MiB", log)[1])
    assert size == pytest.approx(Path("model.engine").stat().st_size / 2**20, rel=1e-5)

    images = np.load(digit_samples)
    images.tofile("images.raw")
    shapes = "--shapes=images:" + "x".join(map(str, images.shape))
    expected = onnxruntime.InferenceSession(digits).run(None, {"images": images})[0]
    for way in ["--useCudaGraph", "--noDataTransfers", "--infStreams=2", "--dumpProfile"]:
        found = trtexec.outputs("--loadEngine=model.engine", shapes, "--loadInputs=images:images.raw", way)
        assert np.linalg.norm(found["probabilities"] - expected) <= 5e-3 * np.linalg.norm(expected)


def test_the_summary_follows_from_the_exported_times(trtexec, add):
    lines = logged(trtexec(add, "--iterations=40", "--avgRuns=8", "--percentile=50,90", "--exportTimes=t.json").stdout)
    times = read("t.json")
    assert len(times) == 40
    assert sum(line.startswith("Average on 8 runs - GPU latency: ") for line in lines) == 5
    summary = dict(line.split(": ") for line in lines[lines.index("=== Performance summary ===") + 1 :])
    assert list(summary) == ["Throughput", *STAGES, "Total Host Walltime", "Total GPU Compute Time"]

    for query in times:
        query["enqueueMs"] = query["endEnqMs"] - query["startEnqMs"]
        assert query["computeMs"] == query["endComputeMs"] - query["startComputeMs"] > 0
        assert query["latencyMs"] == pytest.approx(query["h2dMs"] + query["computeMs"] + query["d2hMs"])
    for stage, key in zip(STAGES, ["latencyMs", "enqueueMs", "h2dMs", "computeMs", "d2hMs"], strict=True):
        values = sorted(query[key] for query in times)
        expected = {"min": values[0], "max": values[-1], "mean": np.mean(values), "median": np.median(values)}
        expected |= {"percentile(50%)": values[19], "percentile(90%)": values[35]}
        found = {name: float(value) for name, value in re.findall(r"(\S+) = (\S+) ms", summary[stage])}
        assert found == pytest.approx(expected, rel=1e-5)
    seconds = (times[-1]["endD2hMs"] - times[0]["startH2dMs"]) / 1000
    assert float(summary["Throughput"].removesuffix(" qps")) == pytest.approx(40 / seconds, rel=1e-5)


def test_the_schedule(trtexec, add):
    trtexec(add, "--streams=3", "--iterations=5", "--exportTimes=t.json")
    assert len(read("t.json")) == 15
    log = trtexec(add, "--warmUp=300", "--idleTime=10", "--sleepTime=1", "--useSpinWait", "--exportTimes=t.json").stdout
    assert int(re.search(r"Warmup completed (\d+) queries over 300 ms", log)[1]) > 0
    starts = [query["startEnqMs"] for query in read("t.json")]
    assert starts[0] >= 300
    assert min(np.diff(starts)) >= 10


@pytest.mark.parametrize(
    ("words", "precision"),
    [
        ([], "tf32"),
        (["--noTF32"], "fp32"),
        (["--fp16=0"], "fp16"),
        (["--bf16"], "bf16"),
        (["--best"], "fp16"),
        (["--int8", "--optShapesCalib=left:1x3"], "int8"),
        (["--fp8", "--int4", "--fp16"], "fp16"),
        (["--stronglyTyped", "--fp16", "--int8"], "model"),
    ],
)
def test_precision(words, precision, trtexec, ingot, add):
    assert "Throughput" not in trtexec(add, "--saveEngine=e", "--buildOnly", *words).stdout
    assert json.loads(ingot("inspect", "e", "--json").stdout)["precision"] == precision


@pytest.mark.parametrize(
    ("words", "batch"),
    [
        ([], 1),
        (["--shapes=left:4x3"], 4),
        (["--shapes='left':4x3,right:4x3"], 4),
        (["--shapes=*:5x3"], 5),
        (["--minShapes=*t:1x3", "--optShapes=*t:2x3", "--maxShapes=*t:8x3"], 2),
        (["--minShapes=*:1x3", "--maxShapes=*:8x3"], 8),
        (["--optShapes=*:2x3", "--shapes=left:6x3"], 6),
        (["--profile=0", "--optShapes=*:2x3", "--profile=1", "--optShapes=*:7x3", "--useProfile=1"], 7),
        (["--profile=0", "--optShapes=*:2x3", "--profile=1", "--optShapes=*:2x3", "--useProfile=1"], 2),
    ],
)
def test_shapes(words, batch, trtexec, add):
    assert trtexec.outputs(add, *words)["sum"].shape == (batch, 3)


def test_a_saved_engine_keeps_its_profiles(trtexec, add):
    trtexec(add, "--profile=0", "--optShapes=*:2x3", "--profile=1", "--optShapes=*:7x3", "--saveEngine=e")
    assert trtexec.outputs("--loadEngine=e", "--useProfile=1")["sum"].shape == (7, 3)
    log = trtexec("--loadEngine=e", "--dumpOptimizationProfile", "--timeDeserialize").stdout
    assert "Profile 1: opt=left:7x3,right:7x3" in logged(log)
    assert "Total deserialization time = " in log
    assert "created with Ingot version " in trtexec("--loadEngine=e", "--getPlanVersionOnly").stdout


def test_a_shape_tensor_is_given_by_its_values(trtexec, save_model):
    model = save_model("g (float[1] x, int64[2] size) => (float[A, B] y) { y = Expand(x, size) }")
    assert trtexec.outputs(f"--onnx={model}", "--shapes=size:4x5")["y"].shape == (4, 5)


def test_outputs_are_exact_and_may_depend_on_data(trtexec, save_model):
    model = save_model(
        "g (float[3] x, int64 n) => (int64[1, K] at, float[3] y, int64 m)"
        "{ at = NonZero(x) y = Reciprocal(x) m = Neg(n) }"
    )
    np.float32([2, 0, 4]).tofile("x.raw")
    np.int64([2**60 + 1]).tofile("n.raw")
    words = ["--shapes=n:scalar", "--loadInputs=x:x.raw,n:n.raw", "--dumpOutput", "--exportOutput=o.json"]
    lines = logged(trtexec(f"--onnx={model}", *words).stdout)
    assert lines[lines.index("y: (3)") + 1] == "0.5 inf 0.25"
    assert read("o.json") == [
        {"name": "at", "dimensions": "1x2", "values": [0, 2]},
        {"name": "y", "dimensions": "3", "values": [0.5, None, 0.25]},
        {"name": "m", "dimensions": "", "values": [-(2**60) - 1]},
    ]


def test_names_stay_text(trtexec, save_model):
    model = onnx.load(save_model("g (float[N] x) => (float[N] y) { y = Neg(x) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = "input:0"
    model.graph.output[0].name = model.graph.node[0].output[0] = '../"y"'
    onnx.save(model, "model.onnx")
    outputs = trtexec.outputs("--onnx=model.onnx", "--shapes=input:0:6", "--dumpRawBindingsToFile")
    given = np.fromfile("input_0.input.6.fp32.raw", np.float32)
    assert np.array_equal(np.fromfile("..__y_.output.6.fp32.raw", np.float32), -given)
    assert np.array_equal(np.float32(outputs['../"y"']), -given)


def test_profile_and_layers(trtexec, digits):
    words = [f"--onnx={digits}", "--dumpProfile", "--exportProfile=p.json", "--exportTimes=t.json"]
    lines = logged(trtexec(*words, "--exportLayerInfo=l.json").stdout)
    assert "=== Profile (10 iterations ) ===" in lines
    assert lines[-1].split()[-2:] == ["100.0", "Total"]
    assert "=== Performance summary ===" not in lines
    assert not Path("t.json").exists()
    count, *rows = read("p.json")
    assert count == {"count": 10}
    assert math.isclose(sum(row["percentage"] for row in rows), 100)
    assert all(math.isclose(row["timeMs"], 10 * row["averageMs"]) and row["medianMs"] >= 0 for row in rows)
    names = [row["name"] for row in rows]
    assert read("l.json") == {"Layers": names, "Bindings": ["images", "probabilities"]}

    trtexec(*words, "--separateProfileRun", "--profilingVerbosity=detailed", "--exportLayerInfo=l.json")
    assert len(read("t.json")) == 10
    layers = read("l.json")["Layers"]
    assert [layer["Name"] for layer in layers] == names
    assert layers[-1]["Outputs"] == [{"Dimensions": [1, 10], "Format/Datatype": "Row major linear FP32"}]


def product_model(save_model):
    """The sums of 64 inputs, 64 times over."""
    ones = ", ".join(["1"] * 64 * 64)
    return save_model(f"g (float[1, 64] x) => (float[1, 64] y) <float[64, 64] w = {{{ones}}}> {{ y = MatMul(x, w) }}")


@pytest.mark.parametrize("flag", ["--int8", "--best"])
def test_a_calibration_cache_gives_the_ranges(flag, trtexec, save_model):
    Path("cache").write_text(f"TRT-8601-EntropyCalibration2\nx: {np.array(1 / 127, '>f4').tobytes().hex()}\n")
    np.full(64, 3, np.float32).tofile("x.raw")
    found = trtexec.outputs(f"--onnx={product_model(save_model)}", flag, "--calib=cache", "--loadInputs=x:x.raw")
    np.testing.assert_allclose(found["y"], 64, rtol=2e-3)


@pytest.mark.parametrize("flag", ["--layerPrecisions", "--layerOutputTypes"])
def test_layers_are_held_to_a_precision(flag, trtexec, save_model):
    np.full(64, 1.0001, np.float32).tofile("x.raw")
    words = [f"--onnx={product_model(save_model)}", "--fp16", f"{flag}=y:fp32", "--loadInputs=x:x.raw"]
    np.testing.assert_array_equal(trtexec.outputs(*words)["y"], 64)
    np.testing.assert_allclose(trtexec.outputs(*words, "--precisionConstraints=obey")["y"], 64.0064, rtol=1e-5)


def test_inputs_and_outputs_take_other_types(trtexec, add):
    np.array([1, 2, 3], np.float16).tofile("left.raw")
    np.array([10, 20, 30], np.uint8).tofile("right.raw")
    formats = ["--inputIOFormats=fp16:chw,uint8:chw+hwc", "--outputIOFormats=int32:chw"]
    trtexec(add, *formats, "--loadInputs=left:left.raw,right:right.raw", "--dumpRawBindingsToFile", "--saveEngine=e")
    assert np.fromfile("sum.output.1.3.int32.raw", np.int32).tolist() == [11, 22, 33]
    assert 'built with "sum" as int32' in trtexec.error("--loadEngine=e", "--outputIOFormats=fp32:chw")


def test_a_plugin_serves_a_node_and_is_needed_to_load_the_engine(trtexec, save_model, build_folder):
    graph = "g (float[1, 2] x) => (float[1, 4] y) { y = example.Repeat <times = 2> (x) }"
    model = save_model(graph, opsets='"" : 18, "example" : 1')
    np.array([1, 2], np.float32).tofile("x.raw")
    library = build_folder / "lib/libtensorrt_plugin.so"
    trtexec(f"--onnx={model}", f"--staticPlugins={library}", "--saveEngine=e", "--skipInference")
    found = trtexec.outputs("--loadEngine=e", f"--plugins={library}", "--loadInputs=x:x.raw")
    assert found["y"].tolist() == [[1, 2, 1, 2]]
    assert "Repeat" in trtexec.error("--loadEngine=e")


@pytest.mark.parametrize(
    ("algorithm", "loss"),
    [("l0", 1 / 3), ("l1", 2 / 3), ("l2", 4 / 3), ("lInf", 2), ("cos", 1 - 20 / math.sqrt(14 * 30))],
)
def test_outputs_are_held_to_references(algorithm, loss, trtexec, save_model):
    model = save_model("g (float[3] x) => (float[3] y) { y = Abs(x) }")
    for name, values in {"a": [-1, 2, 3], "b": [1, 2, 5]}.items():
        np.array(values, np.float32).tofile(name)
    pairs = "--refPair=0 --loadInputs=x:b --loadRefOutputs=y:b --refPair=1 --loadInputs=x:a --loadRefOutputs=y:b"
    words = [f"--onnx={model}", f"--accuracyAlgorithm={algorithm}", *pairs.split()]
    printed = re.findall(r"Accuracy loss for tensor y \(\w+\): (\S+)", trtexec(*words, "--accuracyThreshold=3").stdout)
    assert list(map(float, printed)) == pytest.approx([0, loss], abs=1e-6)
    assert "--accuracyThreshold" in trtexec.error(*BRIEFLY, *words, "--accuracyThreshold=0.01")


def test_release_eleven_keeps_the_models_types_unless_a_flag_asks(trtexec, add, monkeypatch):
    monkeypatch.setenv("INGOT_TENSORRT_VERSION", "11")
    trtexec.version = 110100
    output = trtexec(add, "--dumpProfile", "--exportLayerInfo=layers.json").stdout
    assert "Precision: model" in output
    assert "Performance summary" in output
    assert [tensor["IOMode"] for tensor in read("layers.json")["I/O Tensors"]] == ["Input", "Input", "Output"]
    assert "Precision: fp16" in trtexec(add, "--stronglyTyped", "--fp16", "--skipInference").stdout


def test_tuning_flags_share_one_warning(trtexec, add):
    tuning = ["--memPoolSize=workspace:2GiB", "--tacticSources=-CUDNN", "--workspace=1", "--layerPrecisions=*:fp16"]
    harmless = ["--explicitBatch", "--batch=1", "--inputIOFormats=fp32:chw", "--skipInference", "--shapes=*:1x3"]
    (warning,) = logged(trtexec(add, *tuning, *harmless).stderr, "W")
    assert re.findall(r"--\w+", warning) == [word.partition("=")[0] for word in tuning]


@pytest.mark.parametrize(
    "words",
    [
        "--useDLACore=0",
        "--deploy=net.prototxt",
        "--safe",
        "--sparsity=force",
        "--batch=8",
        "--inputIOFormats=int8:chw",
        "--outputIOFormats=fp32:hwc",
    ],
)
def test_what_would_change_the_result_is_refused_by_name(words, trtexec, add):
    name = re.match(r"--\w+", words)[0]
    assert trtexec.error(add, "--saveEngine=e", *words.split()).startswith(f"Not supported: {name}")
    assert not Path("e").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--frobnicate=3", "Unknown option: --frobnicate 3"),
        ("--saveEngine e", "--saveEngine expects a file's name"),
        ("--iterations=ten", "--iterations expects a whole number"),
        ("--duration=nan", "--duration expects a number"),
        ("--percentile=101", "from 0 to 100"),
        ("--memPoolSize=pond:1", "workspace|"),
        ("--shapes=left", "NAME:VALUE"),
        ("--shapes=left:-1x3", "NAME:1x3x224x224"),
        ("--shapes=left:1x4", "expects float32[N, 3]"),
        ("--shapes=up:1x3", 'no input named "up"'),
        ("--minShapes=left:4x3 --maxShapes=left:2x3", "min <= opt <= max"),
        ("--profile=1 --optShapes=left:2x3", "no gaps"),
        ("--useProfile=1", "has 1 profile"),
        ("--loadInputs=left:model.onnx", "takes 12 bytes"),
        ("--loadInputs=up:model.onnx", 'no input named "up"'),
        ("--loadEngine=e --saveEngine=f", "cannot be used with"),
        ("--loadEngine=model.onnx", "must be built again"),
        ("--saveEngine=model.onnx", "overwrite its own model"),
        ("--onnx=absent.onnx", "absent.onnx"),
        ("--int8 --fp8", "cannot be used with"),
        ("--int8 --calib=absent.cache", "absent.cache"),
        ("--layerPrecisions=*:fp64", "fp32|fp16"),
        ("--plugins=absent.so", "compiled again against Ingot's NvInfer.h"),
    ],
)
def test_mistakes(words, message, trtexec, add):
    assert message in trtexec.error(add, *words.split())


def test_a_gpu_asked_for_by_number_is_not_replaced_by_the_cpu(trtexec, add):
    assert trtexec.error(add, "--device=999")


@pytest.mark.parametrize("words", [[], ["--help"]])
def test_help_under_tensorrts_name(words, build_folder):
    environment = os.environ | {"PATH": str(build_folder / "libexec/ingot/tensorrt")}
    assert "--saveEngine" in subprocess.check_output(["trtexec", *words], env=environment, text=True)


def test_a_stripped_engine_runs_once_it_is_refitted(trtexec, save_model):
    model = save_model("g (float[2] x) => (float[2] y) <float[2] w = {3, 4}> { zero = Sub(x, x) y = Add(zero, w) }")
    trtexec(f"--onnx={model}", "--stripWeights", "--saveEngine=e", "--skipInference")
    assert "lacks weights" in trtexec.error("--loadEngine=e")
    words = f"--refitFromOnnx={model}", "--dumpRefit", "--timeRefit", "--exportOutput=y.json"
    printed = trtexec("--loadEngine=e", *words).stdout
    assert "Refittable weights: w [2]" in printed and "Engine refitted in" in printed
    assert json.loads(Path("y.json").read_text())[0]["values"] == [3, 4]
