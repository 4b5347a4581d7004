"""Input files as people save them, and output files as NumPy and ONNX read them."""

import io
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 4
A = np.array([5, 7], np.float32)
B = np.array([1, 2], np.float32)
TYPES = [
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
]


@pytest.fixture
def negate(save_model):
    return save_model("g (float[n, 3, 4] x) => (float[n, 3, 4] y) { y = Neg(x) }", "negate.onnx")


@pytest.fixture
def subtract(save_model):
    return save_model("g (float[n] a, float[n] b) => (float[n] c) { c = Sub(a, b) }", "subtract.onnx")


@pytest.fixture
def identity(save_model):
    def make(dtype, shape="[n]"):
        name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
        return save_model(f"g ({name}{shape} x) => ({name}{shape} y) {{ y = Identity(x) }}")

    return make


@pytest.fixture
def output(ingot):
    def run(model, *inputs):
        ingot("run", model, *(word for given in inputs for word in ("--input", given)), "--output", "out")
        return np.load("out/output_0.npy")

    return run


def in_version(version):
    return lambda file: np.lib.format.write_array(file, X, version)


def from_python_2(file):
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 4L), }    \n"
    file.write(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + X.tobytes())


def as_zip64(file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 8)
        np.savez_compressed(file, other=B, x=X)


def zipped_by_the_finder(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"for the model"
        archive.writestr("__MACOSX/._x.npy", b"\0\5\x16\7")
        archive.writestr("x.npy", saved(SAVERS["plain"]))


SAVERS = {
    "plain": lambda file: np.save(file, X),
    "fortran": lambda file: np.save(file, np.asfortranarray(X)),
    "big-endian": lambda file: np.save(file, X.astype(">f4")),
    "big-endian fortran float64": lambda file: np.save(file, np.asfortranarray(X.astype(">f8"))),
    "float16": lambda file: np.save(file, X.astype(np.float16)),
    "version 2": in_version((2, 0)),
    "version 3": in_version((3, 0)),
    "python 2": from_python_2,
    "npz": lambda file: np.savez(file, x=X),
    "npz unnamed": lambda file: np.savez(file, X),
    "npz compressed": lambda file: np.savez_compressed(file, x=np.asfortranarray(X)),
    "npz with labels": lambda file: np.savez(file, labels=np.arange(2), x=X),
    "zip64": as_zip64,
    "finder": zipped_by_the_finder,
    "pb": lambda file: file.write(numpy_helper.from_array(X, "x").SerializeToString()),
    "pb with a stale name": lambda file: file.write(numpy_helper.from_array(X, "input_0").SerializeToString()),
    "pb with float_data": lambda file: file.write(
        onnx.helper.make_tensor("", 1, X.shape, X.ravel()).SerializeToString()
    ),
}


def saved(saver):
    file = io.BytesIO()
    saver(file)
    return file.getvalue()


@pytest.mark.parametrize("kind", SAVERS)
def test_reads(kind, negate, output):
    Path("array").write_bytes(saved(SAVERS[kind]))
    np.testing.assert_array_equal(output(negate, "array"), -X, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_passes_exactly(dtype, identity, output):
    limits = np.iinfo(dtype) if "int" in dtype else None
    array = np.array([limits.min, 1, limits.max] if limits else [0, 1 / 3, -2], dtype)
    np.save("x.npy", array.astype(array.dtype.newbyteorder(">")))
    np.testing.assert_array_equal(output(identity(dtype), "x.npy"), array, strict=True)


def test_scalars_and_empty_arrays(identity, negate, output):
    np.save("scalar.npy", np.float32(2.5))
    np.testing.assert_array_equal(output(identity("float32", ""), "scalar.npy"), np.float32(2.5), strict=True)
    np.save("empty.npy", X[:0])
    assert output(negate, "empty.npy").shape == (0, 3, 4)


def test_conversion_is_noted(ingot, negate):
    np.save("x.npy", X.astype(np.float64))
    assert "from float64 to float32" in ingot("run", negate, "--input", "x.npy").stderr
    assert ingot("run", negate, "--input", "x.npy", "--quiet").stderr == ""


def test_integers_convert_only_if_they_fit(ingot, identity, output):
    np.save("small.npy", np.array([1, -2], np.int32))
    np.testing.assert_array_equal(output(identity("int64"), "small.npy"), np.array([1, -2], np.int64), strict=True)
    np.save("large.npy", np.array([1, 2**40]))
    assert "1099511627776, which int32 cannot hold" in ingot.error("run", identity("int32"), "--input", "large.npy")


def test_types_that_numpy_lacks_pass_as_float32(identity, output):
    np.save("x.npy", np.array([1.5, 1 + 2**-10], np.float32))
    np.testing.assert_array_equal(output(identity("bfloat16"), "x.npy"), np.array([1.5, 1], np.float32), strict=True)


@pytest.mark.parametrize(
    "inputs",
    [
        ["a.npy", "b.npy"],
        ["b=b.npy", "a=a.npy"],
        ["b.npy", "a=a.npy"],
        ["named.npz"],
        ["ordered.npz"],
        ["a=named.npz", "b.npy"],
        ["b.pb", "a.pb"],
        ["lr=0.1/a.npy", "b=lr=0.1/b.npy"],
    ],
    ids=" ".join,
)
def test_inputs_go_by_name_and_then_by_order(inputs, subtract, output):
    Path("lr=0.1").mkdir()
    for name, array in {"a": A, "b": B}.items():
        np.save(f"{name}.npy", array)
        np.save(f"lr=0.1/{name}.npy", array)
        onnx.save_tensor(numpy_helper.from_array(array, name), f"{name}.pb")
    np.savez("named.npz", b=B, a=A)
    np.savez("ordered.npz", A, B)
    np.testing.assert_array_equal(output(subtract, *inputs), A - B)


def test_paths_with_spaces_and_accents(ingot, negate):
    folder = Path("mes données ü")
    folder.mkdir()
    Path(negate).rename(folder / "modèle 1.onnx")
    np.save(folder / "entrée 1.npy", X)
    ingot("build", folder / "modèle 1.onnx", "-o", folder / "нов 引擎" / "é.engine")
    ingot(
        "run", folder / "нов 引擎/é.engine", "--input", f"x={folder}/entrée 1.npy", "--output", folder / "résultats 1"
    )
    np.testing.assert_array_equal(np.load(folder / "résultats 1/output_0.npy"), -X)


def test_reads_a_pipe(ingot, negate):
    command = [ingot.program, "run", negate, "--input", "/dev/stdin", "--output", "out"]
    subprocess.run(command, input=saved(SAVERS["plain"]), check=True)
    np.testing.assert_array_equal(np.load("out/output_0.npy"), -X)


@pytest.mark.parametrize("kind", ["U", ">U", "S", "fortran", "pb"])
def test_strings_go_in_and_out(kind, ingot, save_model):
    model = save_model("g (string[2, n] x) => (string[2, n] y) { y = StringConcat(x, x) }", opsets='"" : 20')
    words = np.array([["caf\u00e9", ""], ["\U0001f600 \u20ac", "a\nb"]])
    arrays = {"U": words, ">U": words.astype(">U4"), "S": np.char.encode(words), "fortran": np.asfortranarray(words)}
    if kind == "pb":
        onnx.save_tensor(numpy_helper.from_array(words.astype(object)), "x.pb")
        ingot("run", model, "--input", "x.pb", "--output", ".", "--format", "pb")
        found = numpy_helper.to_array(onnx.load_tensor("output_0.pb"))
    else:
        np.save("x.npy", arrays[kind])
        assert '"caf\u00e9caf\u00e9", ""' in ingot("run", model, "--input", "x.npy", "--output", ".").stdout
        found = np.load("output_0.npy")
    assert found.tolist() == np.char.add(words, words).tolist()


def test_writes_pb(ingot, negate):
    np.save("x.npy", X)
    ingot("run", negate, "--input", "x.npy", "--output", "out", "--format", "pb")
    tensor = onnx.load_tensor("out/output_0.pb")
    assert tensor.name == "y"
    np.testing.assert_array_equal(numpy_helper.to_array(tensor), -X, strict=True)


def with_a_flipped_byte(contents):
    return contents[:100] + bytes([contents[100] ^ 1]) + contents[101:]


PLAIN = saved(SAVERS["plain"])
UNUSABLE = {
    "empty": (b"", "it is empty"),
    "text": (b"1.0,2.0,3.0\n", "numpy.save"),
    "cut npy": (PLAIN[:-1], "cut short"),
    "cut header": (PLAIN[:30], "cut short"),
    "huge shape": (PLAIN.replace(b"(2, 3, 4), }" + b" " * 12, b"(2000000000000, 3, 4), }"), "cut short"),
    "cut npz": (saved(SAVERS["npz"])[:200], "cut short"),
    "damaged npz": (with_a_flipped_byte(saved(SAVERS["npz compressed"])), "damaged"),
    "empty npz": (saved(np.savez), "no NumPy arrays"),
    "objects": (saved(lambda file: np.save(file, {"x": X})), "pickled"),
    "dates": (saved(lambda file: np.save(file, np.zeros(1, "M8[D]"))), '"M8[D]"'),
    "complex": (saved(lambda file: np.save(file, X * 1j)), '"c8"'),
    "records": (saved(lambda file: np.save(file, np.zeros(2, [("a", "f4")]))), "structured"),
}


@pytest.mark.parametrize("kind", UNUSABLE)
def test_refuses(kind, ingot, negate):
    contents, expected = UNUSABLE[kind]
    Path("array").write_bytes(contents)
    message = ingot.error("run", negate, "--input", "array")
    assert '"array"' in message
    assert expected in message


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["absent.npy"], ["absent.npy", "No such file"]),
        (["."], ["holds no JPEG or PNG pictures"]),
        (["z=a.npy", "a.npy"], ['no input named "z"', '"a" (float32[n])', '"b"']),
        (["misnamed.npz"], ['no input named "B"']),
        ([], ["missing inputs", '"a"', '"b"']),
        (["a.npy"], ['missing input: "b"']),
        (["a.npy", "a.npy", "a.npy"], ["too many inputs"]),
        (["a=a.npy", "a=a.npy"], ['"a" is given twice']),
        (["a.npy", "integers.npy"], ['input "b" expects float32[n]', "int64[2]", "type"]),
        (["matrix.npy", "a.npy"], ['input "b" expects float32[n]', "float32[2, 3, 4]", "shape"]),
        (["a.npy", "longer.npy"], ['"b"', "2", "3"]),
    ],
)
def test_wrong_inputs_get_one_clear_message(inputs, expected, ingot, subtract):
    for name, array in {"a": A, "integers": np.arange(2), "matrix": X, "longer": np.ones(3, np.float32)}.items():
        np.save(f"{name}.npy", array)
    np.savez("misnamed.npz", a=A, B=B)
    ingot("build", subtract, "-o", "subtract.engine")
    for model in (subtract, "subtract.engine"):
        message = ingot.error(
            "run", model, *(word for given in inputs for word in ("--input", given)), "--output", "out"
        )
        assert [part for part in expected if part not in message] == [], message
        assert not Path("out").exists()


@pytest.mark.parametrize(
    "files",
    [
        ["mask.npy", "Input-IDs.npy"],
        ["mask.npy", "other.npy"],
        ["test_mask.npy", "test_input_ids.npy"],
        ["input_1.npy", "input_0.npy"],
        ["mask.npz", "input_ids.npz"],
        ["mask.pb", "input_ids.pb"],
    ],
)
def test_files_that_are_named_after_inputs_fill_them(ingot, save_model, files):
    model = save_model("g (float[2] input_ids, float[2] mask) => (float[2] c) { c = Sub(input_ids, mask) }")
    for file, array in zip(files, (B, A), strict=True):
        if file.endswith(".pb"):
            onnx.save_tensor(numpy_helper.from_array(array), file)
        else:
            (np.save if file.endswith(".npy") else np.savez)(file, array)
    ingot("build", model, "-o", "model.engine", "--device=cpu")
    for source in (model, "model.engine"):
        ingot("run", source, "--device=cpu", "--output=out", "--input", *files)
        np.testing.assert_array_equal(np.load("out/output_0.npy"), A - B)


def test_numbered_files_are_not_taken_for_inputs_that_count_from_one(ingot, save_model):
    model = save_model("g (float[2] input_1, float[2] input_2) => (float[2] c) { c = Sub(input_1, input_2) }")
    for first in (0, 1):
        files = [f"input_{first}.npy", f"input_{first + 1}.npy"]
        np.save(files[0], A)
        np.save(files[1], B)
        ingot("run", model, "--device=cpu", "--output=out", "--input", *files)
        np.testing.assert_array_equal(np.load("out/output_0.npy"), A - B)


def test_a_named_file_decides_axes(ingot, save_model):
    model = save_model("g (float[2, 3, 4] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }")
    np.save("x.npy", X)
    np.save("axes.npy", np.array([1]))
    ingot("run", model, "--device=cpu", "--output=out", "--input", "axes.npy", "x.npy")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), X.sum(1, keepdims=True))


def test_text_that_is_not_unicode_is_refused(ingot, save_model):
    model = save_model("g (string[1] x) => (string[1] y) { y = Identity(x) }")
    np.save("bytes.npy", np.array([b"a\xff"]))
    assert "not UTF-8" in ingot.attempt("run", model, "--input=bytes.npy", "--output=out").stderr
    np.save("surrogate.npy", np.array(["\ud800"]))
    assert "0xd800" in ingot.error("run", model, "--input=surrogate.npy")
