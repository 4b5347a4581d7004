#!/usr/bin/env python3
"""Times the benchmark's rows with several builds of Ingot side by side, to show what a change costs.

Engines are built with --target, so that no tuner's choice blurs the comparison. One process loads every build's
library and lets them take turns, so all see the same clocks and temperature.
"""

import argparse
import ctypes
import multiprocessing
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from compare import BATCHES, CALIBRATED, CALIBRATION_BATCH, OTHER_BATCHES, ROOT
from workers import call

ALL_BATCHES = BATCHES | OTHER_BATCHES
DTYPES = {"float32": 1, "int64": 7}
Handle = ctypes.c_void_p


@dataclass(frozen=True)
class Case:
    model: str
    precision: str
    batches: tuple[int, ...]
    work: Path

    @staticmethod
    def parse(word: str, work: Path) -> "Case":
        model, precision, *batches = word.split(":")
        return Case(model, precision, tuple(map(int, batches or ALL_BATCHES[model])), work)

    def inputs(self, batch: int) -> Path:
        return self.work / f"{self.model}-{batch}-inputs.npz"

    def engine(self, build: Path) -> Path:
        return self.work / f"{self.model}-{self.precision}-{self.batches[0]}-{build.name}.engine"


def prepare(model: str, work: Path) -> str:
    if not (work / f"{model}.onnx").exists():
        for batch in ALL_BATCHES[model]:
            call("models.save_inputs", model, batch, work / f"{model}-{batch}-inputs.npz")
        call("models.save_inputs", model, CALIBRATION_BATCH, work / f"{model}-calibration.npz", 2)
        call("models.export", model, work / f"{model}.onnx")
    return model


def build_engine(case: Case, build: Path, target: str) -> None:
    words: list[object] = [build / "bin/ingot", "build", case.work / f"{case.model}.onnx", "-o", case.engine(build)]
    words += ["--precision", case.precision, "--target", target, "--quiet"]
    if case.precision in CALIBRATED:
        words += ["--calibration", case.work / f"{case.model}-calibration.npz"]
    for batch in case.batches:
        arrays = np.load(case.inputs(batch)).items()
        words += ["--shapes", ",".join(f"{name}:{'x'.join(map(str, array.shape))}" for name, array in arrays)]
    subprocess.run([str(word) for word in words], check=True)


class Context:
    """An engine and its context, through one build's C ABI."""

    def __init__(self, build: Path, engine: Path) -> None:
        self.library = ctypes.CDLL(str(build / "lib/libingot.so.1"))
        self.library.ingot_last_error.restype = ctypes.c_char_p
        self.engine = self.make("engine_load", bytes(engine), None)
        self.context = self.make("context_create", self.engine)

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.library, f"ingot_{function}")(*arguments) != 0:
            raise RuntimeError(self.library.ingot_last_error().decode())

    def make(self, function: str, *arguments: object) -> Handle:
        handle = Handle()
        self.call(function, *arguments, ctypes.byref(handle))
        return handle

    def median_ms(self, arrays: list[np.ndarray], repeats: int) -> float:
        tensors = [
            self.make(
                "tensor_wrap",
                DTYPES[array.dtype.name],
                array.ctypes.shape,
                Handle(array.ndim),
                Handle(array.ctypes.data),
            )
            for array in arrays
        ]
        times = (ctypes.c_double * repeats)()
        inputs = (Handle * len(tensors))(*tensors)
        self.call("context_time", self.context, inputs, Handle(len(tensors)), times, Handle(repeats))
        for tensor in tensors:
            self.library.ingot_tensor_destroy(tensor)
        return float(statistics.median(times))

    def close(self) -> None:
        self.library.ingot_context_destroy(self.context)
        self.library.ingot_engine_destroy(self.engine)


def measure(case: Case, builds: list[Path], rounds: int) -> None:
    contexts = [Context(build, case.engine(build)) for build in builds]
    for batch in case.batches:
        arrays = list(np.load(case.inputs(batch)).values())
        repeats = int(np.clip(25 / contexts[0].median_ms(arrays, 3), 3, 100))
        turns = [[context.median_ms(arrays, repeats) for context in contexts] for _ in range(rounds)]
        first = statistics.median(turn[0] for turn in turns)
        changes = [statistics.median(turn[i] / turn[0] - 1 for turn in turns) for i in range(1, len(builds))]
        cells = "".join(f"{change:>+12.1%}" for change in changes)
        print(f"{case.model:<22}{batch:>6}{case.precision:>10}{first:>12.4f}{cells}", flush=True)
    for context in contexts:
        context.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("builds", nargs="+", type=Path, help="folders that hold bin/ and lib/; the first is the baseline")
    add("--cases", nargs="+", metavar="MODEL:PRECISION[:BATCH]", default=[f"{model}:fp16" for model in BATCHES])
    add("--target", default="sm_90", help="the architecture of this machine's GPU")
    add("--work", type=Path, default=ROOT / "build/bench", help="keeps the models for the next run")
    add("--rounds", type=int, default=7, help="how many turns each build has")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    builds = [build.resolve() for build in options.builds]
    cases = [Case.parse(word, options.work) for word in options.cases]

    with ProcessPoolExecutor(8, multiprocessing.get_context("spawn")) as exporters, ThreadPoolExecutor(8) as builders:
        exports = [exporters.submit(prepare, model, options.work) for model in dict.fromkeys(c.model for c in cases)]
        engines = [
            builders.submit(build_engine, case, build, options.target)
            for export in as_completed(exports)
            for case in cases
            for build in builds
            if case.model == export.result()
        ]
    for engine in engines:
        engine.result()

    names = "".join(f"{build.name:>12}" for build in builds)
    print(f"{'model':<22}{'batch':>6}{'precision':>10}{names}")
    for case in cases:
        measure(case, builds, options.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
