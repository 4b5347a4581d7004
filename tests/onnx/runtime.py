"""Runs ONNX models on libingot inside this process, which releases the interpreter's lock while it builds."""

import ctypes
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from ctypes import byref, c_char_p, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
UNSUPPORTED = 2
ITEM_AXES = 8
LARGEST_SEED = 8192


class IngotError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(os.environ.get("INGOT_BUILD_DIR", ROOT / "build")) / "lib/libingot.so"))
    loaded.ingot_last_error.restype = c_char_p
    loaded.ingot_buffer_data.restype = c_void_p
    loaded.ingot_buffer_size.restype = loaded.ingot_engine_output_count.restype = c_size_t
    return loaded


def call(name: str, *arguments: Any) -> None:
    if status := getattr(library(), f"ingot_{name}")(*arguments):
        raise IngotError(status, library().ingot_last_error().decode())


class Handles(ExitStack):
    """Destroys on exit what it made."""

    def own(self, kind: str, handle: c_void_p) -> c_void_p:
        self.callback(getattr(library(), f"ingot_{kind}_destroy"), handle)
        return handle

    def make(self, kind: str, function: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        call(function, *arguments, byref(handle))
        return self.own(kind, handle)

    def tensor(self, array: np.ndarray) -> c_void_p:
        message = numpy_helper.from_array(np.asarray(array)).SerializeToString()
        return self.make("tensor", "tensor_from_onnx", message, c_size_t(len(message)), None)

    def json(self, function: str, handle: c_void_p) -> Any:
        return json.loads(ctypes.string_at(library().ingot_buffer_data(self.make("buffer", function, handle))))

    def array(self, tensor: c_void_p) -> np.ndarray:
        buffer = self.make("buffer", "tensor_to_onnx", tensor, None)
        message = ctypes.string_at(library().ingot_buffer_data(buffer), library().ingot_buffer_size(buffer))
        return numpy_helper.to_array(onnx.load_tensor_from_string(message))


def keep_as_seed(message: bytes) -> None:
    """The models that these tests write are what the fuzzer starts from."""
    if (folder := os.environ.get("INGOT_SEED_DIR")) and len(message) < LARGEST_SEED:
        Path(folder, hashlib.sha1(message).hexdigest()).write_bytes(message)


def problems_of(model: onnx.ModelProto, fixed: Sequence[np.ndarray] = ()) -> list[str]:
    """Those that `ingot inspect` lists."""
    with Handles() as handles:
        network = handles.make("network", "network_create")
        for array in fixed:
            call("network_fix_input", network, None, handles.tensor(array))
        message = model.SerializeToString()
        with suppress(IngotError):
            call("network_parse_memory", network, message, c_size_t(len(message)), None)
        problems = handles.json("network_describe", network)["problems"]
    return [problem["message"] for problem in problems]


class Model(Handles):
    """`fixed` gives the inputs' values to the build, which uses them only where they decide axes or a rank."""

    def __init__(
        self, model: onnx.ModelProto | Path, device: str, precision: str = "model", fixed: Sequence[np.ndarray] = ()
    ) -> None:
        super().__init__()
        with Handles() as handles:
            network = handles.make("network", "network_create")
            for array in fixed:
                call("network_fix_input", network, None, handles.tensor(array))
            if isinstance(model, Path):
                call("network_parse_file", network, bytes(model))
            else:
                message = model.SerializeToString()
                keep_as_seed(message)
                call("network_parse_memory", network, message, c_size_t(len(message)), None)
            options = handles.make("options", "options_create")
            call("options_set_device", options, device.encode())
            call("options_set_precision", options, precision.encode())
            self.engine = engine = self.make("engine", "engine_build", network, options)
            self.output_count = library().ingot_engine_output_count(engine)
            self.context = self.make("context", "context_create", engine)

    def host_work(self) -> list[str]:
        """The operations that the device has no kernel for."""
        plans = self.json("engine_describe", self.engine)["plans"]
        return [kernel["operation"] for plan in plans for kernel in plan["kernels"] if kernel["on_host"]]

    def link_state(self, output: int, port: int) -> None:
        call("context_link_state", self.context, c_size_t(output), c_size_t(port))

    def __call__(self, *arrays: np.ndarray | None) -> list[np.ndarray]:
        """A linked input is given as None, and its output is left out."""
        with Handles() as handles:
            inputs = (c_void_p * len(arrays))(*(None if array is None else handles.tensor(array) for array in arrays))
            outputs = (c_void_p * self.output_count)()
            call("context_run", self.context, inputs, c_size_t(len(inputs)), outputs, c_size_t(len(outputs)))
            return [handles.array(handles.own("tensor", c_void_p(output))) for output in outputs if output]


@cache
def why_no_gpu() -> str:
    """Empty if there is one that works."""
    graph = "g (float[1] x) => (float[1] y) { y = Neg(x) }"
    try:
        Model(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}'), "cuda").close()
    except IngotError as error:
        return str(error)
    return ""


def to_ports(value: Any, declared: onnx.TypeProto) -> Iterator[np.ndarray]:
    """A tensor, a list of them or None, as the tensors that an engine takes and gives for it."""
    if declared.HasField("optional_type"):
        contents = declared.optional_type.elem_type
        yield from to_ports(nothing(contents) if value is None else value, contents)
        yield np.array(value is not None)
    elif declared.HasField("sequence_type"):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.sequence_type.elem_type.tensor_type.elem_type)
        yield np.concatenate([np.zeros(0, dtype), *(item.ravel() for item in value)])
        rows = [item.shape + (-1,) * (ITEM_AXES - item.ndim) for item in value]
        yield np.array(rows, np.int64).reshape(-1, ITEM_AXES)
    else:
        yield value


def nothing(declared: onnx.TypeProto) -> Any:
    if declared.HasField("sequence_type"):
        return []
    tensor = declared.tensor_type
    return np.zeros(
        [size.dim_value for size in tensor.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    )
