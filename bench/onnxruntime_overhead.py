"""Prints the time of a tiny model's run under onnxruntime's Python, beside that of calling Ingot's C interface."""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

PROVIDER = "IngotExecutionProvider"
MODEL = '<ir_version: 9, opset_import: ["" : 18]> g (float[n,64] x) => (float[n,64] y) { y = Relu(x) }'
Call = Callable[[], object]


def microseconds(calls: dict[str, Call], burst: int = 20) -> dict[str, float]:
    """Medians of bursts, which take turns so that a busy machine slows them alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1000):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(burst):
                call()
            times[name].append((time.perf_counter() - start) / burst * 1e6)
    return {name: statistics.median(values) for name, values in times.items()}


def direct_calls(folder: Path, model: bytes, x: np.ndarray, buffers: list[int]) -> dict[str, Call]:
    library, size = ctypes.CDLL(str(folder / "libingot.so.1")), ctypes.c_size_t

    def make(name: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        assert getattr(library, name)(*arguments, ctypes.byref(handle)) == 0
        return handle

    network = make("ingot_network_create")
    assert library.ingot_network_parse_memory(network, model, size(len(model)), None) == 0
    context = make("ingot_context_create", make("ingot_engine_build", network, None))
    shape, one = (ctypes.c_int64 * 2)(*x.shape), size(1)
    tensor, result = make("ingot_tensor_create", 1, shape, size(2), ctypes.c_void_p(x.ctypes.data)), ctypes.c_void_p()
    tensors = ctypes.byref(tensor), one, ctypes.byref(result), one
    inputs, outputs = ((ctypes.c_void_p * 1)(address) for address in buffers)

    def run() -> None:
        assert library.ingot_context_run(context, *tensors) == 0
        library.ingot_tensor_destroy(result)

    return {
        "ingot_context_run": run,
        "ingot_context_execute": lambda: library.ingot_context_execute(context, inputs, one, outputs, one, None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", type=Path, default=Path(__file__).parent.parent / "build/lib")
    folder = parser.parse_args().lib.resolve()
    onnxruntime.register_execution_provider_library(PROVIDER, str(folder / "libonnxruntime_ep_ingot.so"))
    device = next(each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER).ep_metadata["device"]

    model, x = onnx.parser.parse_model(MODEL).SerializeToString(), np.ones((8, 64), np.float32)
    session = onnxruntime.InferenceSession(model, providers=[PROVIDER])
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(x.copy(), device.partition(":")[0]) for _ in range(2)]
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", values[0])
    binding.bind_ortvalue_output("y", values[1])
    calls = direct_calls(folder, model, x, [value.data_ptr() for value in values])
    calls["run"] = lambda: session.run(None, {"x": x})
    calls["run_with_iobinding"] = lambda: session.run_with_iobinding(binding)

    times = microseconds(calls)
    for hosted, direct in (("run", "ingot_context_run"), ("run_with_iobinding", "ingot_context_execute")):
        more = times[hosted] - times[direct]
        print(f"{device}: {hosted} takes {times[hosted]:.1f} us, which is {more:.1f} more than {direct}")


if __name__ == "__main__":
    main()
