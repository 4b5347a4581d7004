"""Prints the host time of `engine.run` on GPU arrays, beside that of the C call that it makes."""

import contextlib
import ctypes
import importlib
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ingot
import numpy as np
import torch

SHAPE = (8, 64)


def microseconds(call: Callable[[], object], burst: int = 200) -> float:
    """The median of short bursts, so that the GPU's queue never fills."""
    times = []
    for _ in range(50):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(burst):
            call()
        times.append((time.perf_counter() - start) / burst * 1e6)
    return statistics.median(times)


def time_in_c(engine: ingot.Engine) -> float:
    library = ctypes.CDLL("libingot.so.1")
    handle, context = ctypes.c_void_p(), ctypes.c_void_p()
    with tempfile.TemporaryDirectory() as folder:
        engine.save(path := Path(folder, "engine"))
        assert library.ingot_engine_load(bytes(path), None, ctypes.byref(handle)) == 0
    assert library.ingot_context_create(handle, ctypes.byref(context)) == 0
    tensors = torch.zeros(2, *SHAPE, device="cuda")
    inputs, outputs = ((ctypes.c_void_p * 1)(tensor.data_ptr()) for tensor in tensors)
    arguments = context, inputs, ctypes.c_size_t(1), outputs, ctypes.c_size_t(1), None
    assert library.ingot_context_enqueue(*arguments) == 0
    # The second call does nothing, and so costs what ctypes does.
    enqueue, nothing = (partial(call, *arguments) for call in (library.ingot_context_enqueue, library.ingot_version))
    return microseconds(enqueue) - microseconds(nothing)


def main() -> None:
    network = ingot.Network()
    network.add_output("y", network.add("Relu", network.add_input("x", np.float32, SHAPE)))
    engine = ingot.build(network, device="cuda")
    in_c = time_in_c(engine)
    print(f"ingot_context_enqueue: {in_c:.1f} us")
    arrays = {"torch": torch.zeros(SHAPE, device="cuda")}
    for name in ("cupy", "jax.numpy"):
        with contextlib.suppress(ImportError):
            arrays[name] = importlib.import_module(name).zeros(SHAPE, np.float32)
    for name, array in arrays.items():
        total = microseconds(partial(engine.run, {"x": array}), 20 if name == "jax.numpy" else 200)
        print(f"{name}: {total:.1f} us, which is {total - in_c:.1f} more")


if __name__ == "__main__":
    main()
