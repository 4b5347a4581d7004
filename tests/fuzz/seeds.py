"""Small valid files for each reader to start from. All are made here."""

import io
import itertools
import struct
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper
from PIL import ExifTags, Image

GRAPHS = [
    """(float[n,1,4,4] x) => (float[] y)
        <float[2,1,1,1] w = {1, 2}, int64[2] sizes = {0, -1}, int64[2] picks = {0, 3}> {
        c = Conv <strides = [1, 1], pads = [0, 1, 0, 1]> (x, w)  p = MaxPool <kernel_shape = [2, 2]> (c)
        r = Reshape(p, sizes)  g = Gather <axis = 1> (r, picks)  y = Softmax <axis = -1> (g) }""",
    """(float[n] x, int64 trips, bool flag) => (float[] y, int64[] places) {
        y = Loop(trips, "", x) <body = a (int64 i, bool go, float[] v) => (bool on, float[] next) { on = Identity(go)
            next = If(flag) <then_branch = b () => (float[] p) { p = Concat <axis = 0> (v, x) },
                             else_branch = c () => (float[] q) { q = RandomNormalLike(v) }> }>
        places = NonZero(y) }""",
    """(float[t,1,2] x) => (float[] y, int64[] best) <float[1,3,2] w = {1, 2, 3, 4, 5, 6}, float[1,3,1] r = {1, 2, 3},
        int64[1] k = {1}, float[4] scales = {1, 1, 2, 1.5}> {
        h = GRU <hidden_size = 1, linear_before_reset = 1> (x, w, r)  large = Resize <mode = "linear"> (h, "", scales)
        y, best = TopK <axis = 2> (large, k) }""",
    """(string[n] x) => (bool[] y, int64[] count) {
        words, count = StringSplit <delimiter = ","> (x)
        y = RegexFullMatch <pattern = "(?i)[a-c]+(x|y{2,3})?"> (words) }""",
]


def models() -> Iterator[onnx.ModelProto]:
    for graph in GRAPHS:
        yield onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g {graph}')


def one_node_models() -> Iterator[onnx.ModelProto]:
    """Each operator on a few guesses at its inputs. Those that are wrong are often a byte or two from right."""
    schemas = [schema for schema in onnx.defs.get_all_schemas() if schema.domain == ""]
    kinds = onnx.defs.OpSchema.AttrType
    values: dict[object, Any] = {kinds.INT: 1, kinds.FLOAT: 0.5, kinds.INTS: [1, 1], kinds.FLOATS: [0.5, 2.0]}
    shapes: list[list[str | int]] = [["n", 2], [1, 2, 2, 2]]
    for schema, shape, all_of_them in itertools.product(schemas, shapes, (False, True)):
        inputs, weights = [], []
        for formal in schema.inputs[: None if all_of_them else schema.min_input]:
            if "tensor(float)" in formal.types:
                inputs.append(helper.make_tensor_value_info(formal.name, onnx.TensorProto.FLOAT, shape))
            else:
                weights.append(numpy_helper.from_array(np.ones(2 if all_of_them else 1, np.int64), formal.name))
        settings = {
            name: values[formal.type]
            for name, formal in schema.attributes.items()
            if formal.type in values and (all_of_them or formal.required)
        }
        names = [formal.name for formal in schema.inputs[: len(inputs) + len(weights)]]
        node = helper.make_node(schema.name, names, ["result"])
        node.attribute.extend(helper.make_attribute(name, value) for name, value in settings.items())
        graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name="result")], weights)
        yield helper.make_model(graph)


def onnx_files(_build: Path, _scratch: Path) -> Iterator[bytes]:
    return (model.SerializeToString() for model in itertools.chain(models(), one_node_models()))


def engine_files(build: Path, scratch: Path) -> Iterator[bytes]:
    for model, precision in zip(models(), itertools.cycle(["fp16", "fp32"])):
        onnx.save(model, scratch / "seed.onnx")
        words = ["build", "seed.onnx", "-o", "seed.engine", "--device", "cpu", "--precision", precision, "--quiet"]
        subprocess.run([build / "bin/ingot", *words], cwd=scratch, check=True)
        yield (scratch / "seed.engine").read_bytes()


def numpy_files(_build: Path, _scratch: Path) -> Iterator[bytes]:
    numbers = np.arange(6).reshape(2, 3)
    for array in (numbers.astype(">f4"), np.asfortranarray(numbers), numbers > 2, numbers.astype("U2"), np.array(b"a")):
        for save in (np.save, np.savez, np.savez_compressed):
            file = io.BytesIO()
            save(file, array)
            yield file.getvalue()
    yield numpy_helper.from_array(numbers.astype(np.float16), "x").SerializeToString()
    yield numpy_helper.from_array(np.array(["a", "bc"], object), "x").SerializeToString()
    yield helper.make_tensor("x", onnx.TensorProto.DOUBLE, [1, 2], [1, 2]).SerializeToString()


def picture_files(_build: Path, _scratch: Path) -> Iterator[bytes]:
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 17, 3), np.uint8))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    modes = {"JPEG": ["RGB", "L", "CMYK"], "PNG": ["RGBA", "P", "1", "I;16"]}
    settings: list[dict[str, Any]] = [{}, {"exif": turned, "progressive": True}]
    for kind in modes:
        for mode, setting in itertools.product(modes[kind], settings):
            file = io.BytesIO()
            picture.convert("L" if mode == "I;16" else "RGB").convert(mode).save(file, kind, **setting)
            yield file.getvalue()


def safetensors_files(_build: Path, _scratch: Path) -> Iterator[bytes]:
    for dtype in (np.float32, np.float16, np.int8):
        yield safetensors.numpy.save({"w": np.ones((2, 3), dtype)})
        yield safetensors.numpy.save({"w": np.ones((2, 3), dtype), "other": np.ones(1, bool)}, {"format": "pt"})


def calibration_files(_build: Path, _scratch: Path) -> Iterator[bytes]:
    lines = [
        "TRT-8601-EntropyCalibration2",
        f"images: {struct.pack('>f', 0.01).hex()}",
        "(Layer* 1) a: b: 3c010a14",
        "",
    ]
    return (end.join(lines).encode() for end in ("\n", "\r\n"))


def elf_files(_build: Path, scratch: Path) -> Iterator[bytes]:
    source = "int puts(const char*); int main(void) { return puts(0); }"
    (scratch / "versions").write_text("ONE { global: main; };")
    library = ["-shared", "-fPIC", "-Wl,-soname,libseed.so.1,-rpath,$ORIGIN,--version-script,versions"]
    for flags in ([], library, [*library, "-Wl,--hash-style=sysv,--disable-new-dtags"]):
        command = ["cc", "-xc", "-", "-w", "-s", "-Wl,-z,noseparate-code", *flags, "-o", "seed"]
        subprocess.run(command, input=source, text=True, cwd=scratch, check=True)
        yield (scratch / "seed").read_bytes()


READERS: dict[str, Callable[[Path, Path], Iterator[bytes]]] = {
    "onnx": onnx_files,
    "engine": engine_files,
    "numpy": numpy_files,
    "picture": picture_files,
    "safetensors": safetensors_files,
    "calibration": calibration_files,
    "elf": elf_files,
}


def write_seeds(reader: str, build: Path, scratch: Path) -> Path:
    """Adds them to the folder `scratch / reader`, and returns that."""
    folder = scratch / reader
    folder.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(READERS[reader](build, scratch)):
        (folder / f"seed-{number}").write_bytes(contents)
    return folder
