#!/usr/bin/env python3
"""Times Ingot on the CPU, in turns with onnxruntime, and with OpenVINO if that is installed.

Times are median milliseconds, and the ratio is Ingot's over onnxruntime's. The error is the relative L2 distance from
onnxruntime's output; the exit status is 1 if one is too large. Run it on a quiet machine, or with --busy.
"""

import argparse
import ctypes
import importlib.util
import itertools
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from compare import BATCHES, CALIBRATION_BATCH, RECENT_BATCHES, ROOT, TOLERANCES, TOP_K_TOLERANCES
from workers import call

MODELS = [*BATCHES, "minilm_l6", "whisper_tiny_encoder"]
# These are exported for one batch size. The other recent ones are in FP16, which onnxruntime lacks on the CPU.
RECENT = ["sentences", "t5_encoder", "deberta_v3", "modernbert", "whisper_encoder", "sam_encoder", "rt_detr"]
ONNX_TYPES = {"float32": 1, "int64": 7}
PAUSE = 0.1  # Seconds in which one runtime's threads stop spinning, before the next runtime needs the cores.
LINE = "{:<21} {:>5} {:>7} {:>9} {:>11} {:>9} {:>6} {:>8}"
START_LINE = "{:<21} {:>20} {:>20} {:>20}"
INT8_LINE = "{:>5} {:>7} {:>17} {:>17} {:>17}"
SCALING_LINE = "{:<21} {:>9} {:>9} {:>6} {:>9} {:>9} {:>6}"

Array = np.ndarray[Any, Any]
Inputs = dict[str, Array]
Run = Callable[[Inputs], Array]


class Ingot:
    """A model with one f32 output, run through the C ABI."""

    def __init__(self, library: Path, model: Path, threads: int) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.ingot_last_error.restype = ctypes.c_char_p
        self.library.ingot_tensor_data.restype = ctypes.c_void_p
        self.library.ingot_tensor_bytes.restype = ctypes.c_size_t
        options, network = self.make("options_create"), self.make("network_create")
        self.do("options_set_device", options, b"cpu")
        self.do("options_set_threads", options, threads)
        if model.suffix == ".engine":
            engine = self.make("engine_load", os.fsencode(model), options)
        else:
            self.do("network_parse_file", network, os.fsencode(model))
            engine = self.make("engine_build", network, options)
        self.context = self.make("context_create", engine)
        for kind, handle in ("options", options), ("network", network), ("engine", engine):
            self.destroy(kind, handle)

    def do(self, function: str, *arguments: object) -> None:
        if getattr(self.library, f"ingot_{function}")(*arguments) != 0:
            raise RuntimeError(self.library.ingot_last_error().decode())

    def make(self, function: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.do(function, *arguments, ctypes.byref(handle))
        return handle

    def destroy(self, kind: str, handle: ctypes.c_void_p) -> None:
        getattr(self.library, f"ingot_{kind}_destroy")(handle)

    def wrap(self, x: Array) -> ctypes.c_void_p:
        shape = (ctypes.c_int64 * x.ndim)(*x.shape)
        data = ctypes.c_void_p(x.ctypes.data)
        return self.make("tensor_wrap", ONNX_TYPES[x.dtype.name], shape, ctypes.c_size_t(x.ndim), data)

    def __call__(self, inputs: Inputs) -> Array:
        tensors = [self.wrap(x) for x in inputs.values()]
        output = ctypes.c_void_p()
        handles = (ctypes.c_void_p * len(tensors))(*tensors)
        count = ctypes.c_size_t(len(tensors))
        self.do("context_run", self.context, handles, count, ctypes.byref(output), ctypes.c_size_t(1))
        data = ctypes.string_at(self.library.ingot_tensor_data(output), self.library.ingot_tensor_bytes(output))
        for tensor in [*tensors, output]:
            self.destroy("tensor", tensor)
        return np.frombuffer(data, np.float32)

    def __del__(self) -> None:
        self.destroy("context", getattr(self, "context", ctypes.c_void_p()))


def open_onnxruntime(model: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def open_openvino(model: Path, threads: int) -> Run:
    openvino = importlib.import_module("openvino")
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs)[0]


def open_runtime(runtime: str, library: Path, model: Path, threads: int) -> Run:
    if runtime == "Ingot":
        return Ingot(library, model, threads)
    return open_onnxruntime(model, threads) if runtime == "onnxruntime" else open_openvino(model, threads)


def in_new_process(function: str, *arguments: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(call, (function, *arguments))


def prepare(name: str, batch: int, work: Path) -> tuple[Path, Path]:
    model, inputs = work / f"{name}.onnx", work / f"{name}-{batch}-inputs.npz"
    if not model.exists():
        in_new_process("models.export", name, model)
    if not inputs.exists():
        in_new_process("models.save_inputs", name, batch, inputs)
    return model, inputs


def command(options: argparse.Namespace, *words: object) -> str:
    program = options.library.parent.parent / "bin/ingot"
    return subprocess.check_output([program, *map(str, words), "--device", "cpu", "--quiet"], text=True)


def time_in_turns(runs: dict[str, Run], inputs: Inputs, options: argparse.Namespace) -> dict[str, float]:
    times: dict[str, list[float]] = {runtime: [] for runtime in runs}
    clock = time.process_time if options.busy else time.perf_counter
    enough = time.monotonic() + options.seconds
    for done in itertools.count():
        if done >= options.rounds and time.monotonic() >= enough:
            break
        for runtime, run in runs.items():
            time.sleep(PAUSE)
            end = time.monotonic() + options.turn
            while time.monotonic() < end:
                start = clock()
                run(inputs)
                times[runtime].append(1000 * (clock() - start))
    return {runtime: statistics.median(values) for runtime, values in times.items()}


def relative_error(found: Array, expected: Array) -> float:
    exact = expected.ravel().astype(np.float64)
    return float(np.linalg.norm(found.ravel() - exact) / np.linalg.norm(exact))


def compare_times(options: argparse.Namespace) -> bool:
    print(LINE.format("model", "batch", "threads", "Ingot", "onnxruntime", "OpenVINO", "ratio", "error"))
    runtimes = ["Ingot", "onnxruntime", *(["OpenVINO"] if importlib.util.find_spec("openvino") else [])]
    ratios, errors = [], []
    for name in options.models:
        files = {batch: prepare(name, batch, options.work) for batch in RECENT_BATCHES.get(name, options.batches)}
        model = next(iter(files.values()))[0]
        for threads in options.threads:
            runs = {runtime: open_runtime(runtime, options.library, model, threads) for runtime in runtimes}
            for batch, (_, path) in files.items():
                inputs = dict(np.load(path))
                found, expected, *_ = (run(inputs) for run in runs.values())
                if name in TOP_K_TOLERANCES:
                    found, expected = np.sort(found.reshape(expected.shape), 1), np.sort(expected, 1)
                errors.append(relative_error(found, expected))
                times = time_in_turns(runs, inputs, options)
                ratios.append(times["Ingot"] / times["onnxruntime"])
                cells = [f"{times[key]:.2f}" if key in times else "" for key in ("Ingot", "onnxruntime", "OpenVINO")]
                print(LINE.format(name, batch, threads, *cells, f"{ratios[-1]:.2f}", f"{errors[-1]:.1e}"), flush=True)
            runs.clear()
    print(f"ratio: {statistics.geometric_mean(ratios):.2f} in the geometric mean, {max(ratios):.2f} at worst")
    return all(error <= TOLERANCES["fp32"] for error in errors)


def first_result(runtime: str, library: Path, model: Path, inputs: Path, threads: int, busy: bool) -> str:
    arrays = dict(np.load(inputs))
    clock = time.process_time if busy else time.perf_counter
    start = clock()
    open_runtime(runtime, library, model, threads)(arrays)
    seconds = clock() - start
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{seconds:5.2f} s {int(peak_kib) // 1024:5} MiB"


def compare_starts(options: argparse.Namespace) -> bool:
    print("\nIn a new Python process: the time to load the runtime and the model and run once, and the peak memory")
    print(START_LINE.format("model", "Ingot, engine", "Ingot, ONNX", "onnxruntime"))
    for name in options.models:
        model, inputs = prepare(name, options.batches[0], options.work)
        engine = model.with_name(f"{name}-cpu.engine")
        command(options, "build", model, "-o", engine)
        cells = [
            in_new_process(
                "cpu.first_result", runtime, options.library, path, inputs, options.threads[-1], options.busy
            )
            for runtime, path in (("Ingot", engine), ("Ingot", model), ("onnxruntime", model))
        ]
        print(START_LINE.format(name, *cells), flush=True)
    return True


def quantize_for_onnxruntime(model: Path, samples: Path, path: Path) -> None:
    """In the form that is fastest on x86: unsigned activations, and signed weights with a scale for each channel."""
    from onnxruntime import quantization

    batches = iter([dict(np.load(samples))])
    reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
    quantization.quant_pre_process(model, path, skip_symbolic_shape=True)
    quantization.quantize_static(path, path, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8)


def compare_int8(options: argparse.Namespace) -> bool:
    print("\nResNet-50 in INT8, each with its error from FP32")
    print(INT8_LINE.format("batch", "threads", "Ingot, calibrated", "Ingot, Q/DQ", "onnxruntime, Q/DQ"))
    model, _ = prepare("resnet50", 1, options.work)
    samples, engine, quantized = (options.work / f"resnet50-cpu-int8.{kind}" for kind in ("npz", "engine", "onnx"))
    in_new_process("models.save_inputs", "resnet50", CALIBRATION_BATCH, samples, 2)
    in_new_process("cpu.quantize_for_onnxruntime", model, samples, quantized)
    command(options, "build", model, "-o", engine, "--precision", "int8", "--calibration", samples)
    errors = []
    for threads in options.threads:
        runs: dict[str, Run] = {path.suffix: Ingot(options.library, path, threads) for path in (engine, quantized)}
        runs["onnxruntime"] = open_onnxruntime(quantized, threads)
        for batch in options.batches:
            inputs = dict(np.load(prepare("resnet50", batch, options.work)[1]))
            exact = open_onnxruntime(model, threads)(inputs)
            row = [relative_error(run(inputs), exact) for run in runs.values()]
            times = time_in_turns(runs, inputs, options).values()
            cells = (f"{each:.2f} {error:.1e}" for each, error in zip(times, row, strict=True))
            print(INT8_LINE.format(batch, threads, *cells), flush=True)
            errors += row[:2]
    return all(error <= TOLERANCES["int8"] for error in errors)


def compare_batches(options: argparse.Namespace) -> bool:
    print("\nMilliseconds and megabytes of working memory, at batch 1 and 10")
    print(SCALING_LINE.format("model", "time", "", "ratio", "memory", "", "ratio"))
    for name in options.models:
        results = []
        for model, inputs in (prepare(name, batch, options.work) for batch in (1, 10)):
            flags = ("--input", inputs, "--threads", options.threads[-1], "--repeats", 3 * options.rounds, "--json")
            results.append(json.loads(command(options, "bench", model, *flags)))
        cells = []
        for key, unit in ("median_ms", 1), ("arena_bytes", 1e6):
            one, ten = (result[key] / unit for result in results)
            cells += [f"{one:.1f}", f"{ten:.1f}", f"{ten / one:.1f}"]
        print(SCALING_LINE.format(name, *cells), flush=True)
    return True


PARTS = {"times": compare_times, "starts": compare_starts, "int8": compare_int8, "batches": compare_batches}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=MODELS,
        metavar="MODEL",
        help=f"of {', '.join(MODELS)}; for times, also {', '.join(RECENT)}",
    )
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--batches", type=int, nargs="+", default=[1, 8], help="default: 1 8")
    add("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    add("--rounds", type=int, default=3, help="the fewest turns for each runtime in each row")
    add("--seconds", type=float, default=8, help="the least time for each row")
    add("--turn", type=float, default=0.1, metavar="SECONDS", help="how long a turn lasts; it has at least one run")
    add("--busy", action="store_true", help="the machine has other work: count processor time, at one thread")
    add("--library", type=Path, default=ROOT / "build/lib/libingot.so", help="the library to measure")
    add("--work", type=Path, default=ROOT / "build/bench", help="keeps models and inputs for the next run")
    options = parser.parse_args()
    known = MODELS + RECENT if options.parts == ["times"] else MODELS
    if unknown := set(options.models) - set(known):
        parser.error(f"expected models from {', '.join(known)}, but found {', '.join(sorted(unknown))}")
    if options.busy:
        options.threads = [1]
    options.work.mkdir(parents=True, exist_ok=True)
    accurate = [PARTS[part](options) for part in options.parts]
    return 0 if all(accurate) else 1


if __name__ == "__main__":
    sys.exit(main())
