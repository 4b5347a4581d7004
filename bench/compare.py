#!/usr/bin/env python3
"""Exports networks, checks Ingot's outputs against onnxruntime's, and prints Ingot's times beside PyTorch's.

Each model gets one engine for each precision, with a dynamic batch and a plan for each row. Times are median
milliseconds with the inputs on the device, and only one program uses the GPU at a time. The exit status is 1 if a row
fails, is further from onnxruntime's FP32 output than its precision allows, or runs partly on the host.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing.pool import AsyncResult
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BATCHES = {
    "resnet50": [1, 8, 128],
    "mobilenet_v2": [1, 128],
    "vit_b_16": [1, 64],
    "bert_base": [1, 64],
    "gru_seq2seq": [1, 64],
    "bilstm": [1, 64],
}
# Networks of other families, which run only when asked for.
OTHER_BATCHES = {
    "detector": [1, 16],
    "unet": [1, 8],
    "efficientnet_b0": [1, 64],
    "convnext_tiny": [1, 64],
    "resnext50": [1, 64],
    "densenet121": [1, 64],
    "swin_t": [1, 64],
    "r3d_18": [1, 8],
    "minilm_l6": [1, 64],
    "whisper_tiny_encoder": [1, 8],
    "decoder_prompt": [1, 4],
    "decoder_token": [1, 16],
    "cross_attention": [1, 16],
    "lstm_512": [1, 64],
    "vae_decoder": [1, 4],
    "style_transfer": [1, 4],
}
# For the 8-bit precisions it is what a cosine of 0.99 allows.
TOLERANCES = {"fp16": 5e-3, "fp32": 1e-4, "tf32": 5e-3, "bf16": 4e-2, "int8": 0.14, "fp8": 0.14}
CALIBRATED = ("int8", "fp8")
CALIBRATION_BATCH = 8
PEERS = ("eager", "graph", "fused")
LINE = "{:<20} {:>5} {:>9} {:>8} {:>8} {:>8} {:>8} {:>7} {:>8} {:>7} {:>7}  {}"
HEADING = ("model", "batch", "precision", "Ingot", *PEERS, "speedup", "error", "kernels", "build s", "")


def call(function: str, *arguments: object) -> Any:
    """Takes "module.function", so that only the workers spend seconds importing PyTorch."""
    module, name = function.split(".")
    return getattr(importlib.import_module(module), name)(*arguments)


class Worker:
    """A process that makes calls in order, and that can be stopped if one hangs."""

    def __init__(self, timeout: float) -> None:
        self.pool = multiprocessing.get_context("spawn").Pool(1)
        self.timeout = timeout
        self.pending: list[AsyncResult[Any]] = []

    def start(self, function: str, *arguments: object) -> None:
        self.pending.append(self.pool.apply_async(call, (function, *arguments)))

    def wait(self, count: int | None = None) -> Any:
        """Waits for the oldest `count` calls, or for all, and returns the last one's result."""
        result = None
        for _ in range(len(self.pending) if count is None else count):
            try:
                result = self.pending.pop(0).get(self.timeout)
            except multiprocessing.TimeoutError:
                self.stop()
                raise TimeoutError(f"no answer in {self.timeout:g} s") from None
        return result

    def stop(self) -> None:
        self.pending.clear()
        self.pool.terminate()


@dataclass
class Row:
    model: str
    batch: int
    precision: str
    build_s: float | None = None
    median_ms: float | None = None
    kernels: int | None = None
    error: float | None = None
    pytorch_ms: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        def cell(value: float | None, form: str) -> str:
            return "" if value is None else format(value, form)

        speedup = min(self.pytorch_ms.values()) / self.median_ms if self.pytorch_ms and self.median_ms else None
        return LINE.format(
            self.model,
            self.batch,
            self.precision,
            cell(self.median_ms, ".3f"),
            *(cell(self.pytorch_ms.get(peer), ".3f") for peer in PEERS),
            cell(speedup, ".2f"),
            cell(self.error, ".1e"),
            cell(self.kernels, "d"),
            cell(self.build_s, ".1f"),
            "FAILED: " + "; ".join(self.problems) if self.problems else "ok",
        )


class Case:
    """One model and its rows. Making one starts, in the background, all that needs no quiet GPU."""

    def __init__(self, name: str, batches: list[int], options: argparse.Namespace, stack: ExitStack) -> None:
        self.name, self.batches, self.options = name, batches, options
        self.onnx: Path = options.work / f"{name}.onnx"
        self.samples: Path = options.work / f"{name}-calibration.npz"
        self.preparer = Worker(options.timeout)
        self.peer = Worker(options.timeout)
        stack.callback(self.preparer.stop)
        stack.callback(self.peer.stop)

        if not self.onnx.exists():
            self.preparer.start("models.export", name, self.onnx)
        for batch in batches:
            if not self.inputs(batch).exists():
                self.preparer.start("models.save_inputs", name, batch, self.inputs(batch))
        if set(CALIBRATED) & set(options.precision) and not self.samples.exists():
            self.preparer.start("models.save_inputs", name, CALIBRATION_BATCH, self.samples, 2)
        self.calls_before_build = len(self.preparer.pending)
        threads = max(1, len(os.sched_getaffinity(0)) // 4)
        for batch in batches:
            if not self.reference(batch).exists():
                self.preparer.start(
                    "models.save_reference", self.onnx, self.inputs(batch), self.reference(batch), threads
                )
        if options.pytorch:
            self.peer.start("peers.warm_up", name)

    def inputs(self, batch: int) -> Path:
        return self.onnx.with_name(f"{self.name}-{batch}-inputs.npz")

    def reference(self, batch: int) -> Path:
        return self.onnx.with_name(f"{self.name}-{batch}-reference.npy")

    def engine(self, precision: str) -> Path:
        return self.onnx.with_name(f"{self.name}-{precision}.engine")

    def ingot(self, *words: object) -> str:
        command = [str(word) for word in (self.options.ingot, *words, "--device", self.options.device, "--quiet")]
        result = subprocess.run(command, capture_output=True, text=True, timeout=self.options.timeout, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"ingot {words[0]} exited with {result.returncode}: {result.stderr.strip()[-1500:]}")
        sys.stderr.write(result.stderr)
        return result.stdout

    def build(self, precision: str) -> float:
        self.preparer.wait(min(self.calls_before_build, len(self.preparer.pending)))
        self.calls_before_build = 0
        flags: list[object] = ["--calibration", self.samples] if precision in CALIBRATED else []
        for batch in self.batches:
            arrays = np.load(self.inputs(batch)).items()
            flags += ["--shapes", ",".join(f"{name}:{'x'.join(map(str, array.shape))}" for name, array in arrays)]
        start = time.monotonic()
        self.ingot("build", self.onnx, "-o", self.engine(precision), "--precision", precision, *flags)
        return time.monotonic() - start

    def check(self, row: Row) -> None:
        folder = self.options.work / f"{self.name}-{row.batch}-{row.precision}"
        self.ingot("run", self.engine(row.precision), "--input", self.inputs(row.batch), "--output", folder)
        found, expected = np.load(folder / "output_0.npy"), np.load(self.reference(row.batch)).astype(np.float64)
        if found.shape != expected.shape:
            raise RuntimeError(f"the output has the shape {found.shape}, not {expected.shape}")
        row.error = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
        if not row.error <= TOLERANCES[row.precision]:
            row.problems.append(f"the error is above {TOLERANCES[row.precision]:g}")

    def time_ingot(self, row: Row) -> None:
        words = ("bench", self.engine(row.precision), "--input", self.inputs(row.batch))
        repeats = () if row.precision == "fp32" else ("--repeats", self.options.repeats)
        result = json.loads(self.ingot(*words, *repeats, "--json"))
        row.median_ms, row.kernels = result["median_ms"], result["kernels"]
        if result["host_operations"]:
            row.problems.append(f"{result['host_operations']} operations run on the host")
        if self.options.profiles:
            path = self.options.profiles / f"{self.name}-{row.batch}-{row.precision}.txt"
            path.write_text(self.ingot(*words, "--repeats", 5, "--profile"))

    def time_pytorch(self, row: Row) -> None:
        if self.options.pytorch and row.precision in ("fp16", "tf32"):
            self.peer.start("peers.measure", self.name, row.batch, row.precision, self.options.repeats)
            row.pytorch_ms = self.peer.wait()


def settle(workers: list[Worker]) -> None:
    """Waits for background work. A row that needed what failed here says so in its turn."""
    for worker in workers:
        try:
            worker.wait()
        except Exception as error:
            print(f"warning: {error!r}", file=sys.stderr)


def measure(case: Case, precision: str, cases: list[Case]) -> list[Row]:
    rows = [Row(case.name, batch, precision) for batch in case.batches]
    build_s, build_problem = None, ""
    try:
        build_s = case.build(precision)
    except Exception as error:
        build_problem = str(error)
    settle([other.preparer for other in cases])  # Eager PyTorch is only as fast as a free core lets it be.
    for row in rows:
        row.build_s = build_s
        row.problems += [build_problem] if build_problem else []
        for step in [case.time_pytorch] if build_problem else [case.check, case.time_ingot, case.time_pytorch]:
            try:
                step(row)
            except Exception as error:
                row.problems.append(str(error))
        print(row, flush=True)
        with (case.options.work / "results.jsonl").open("a") as results:
            print(json.dumps(vars(row)), file=results)
    return rows


def parse_options() -> tuple[argparse.Namespace, dict[str, list[int]]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    known = BATCHES | OTHER_BATCHES
    add("rows", nargs="*", metavar="MODEL[:BATCH]", help=f"of {', '.join(known)}; default: the first six")
    add("--others", action="store_true", help="run the models after the first six")
    add("--precision", nargs="+", choices=TOLERANCES, default=["fp16", "fp32"], help="default: fp16 and fp32")
    add("--ingot", type=Path, default=ROOT / "build/bin/ingot", help="the program to measure")
    add("--work", type=Path, default=ROOT / "build/bench", help="keeps models and references for the next run")
    add("--device", default="cuda", help="Ingot's device; PyTorch is timed only beside cuda")
    add("--no-pytorch", dest="pytorch", action="store_false", help="time Ingot alone")
    add("--profiles", type=Path, metavar="DIR", help="save each row's `ingot bench --profile` here")
    add("--repeats", type=int, default=200, help="timed runs for each figure but FP32's")
    add("--timeout", type=float, default=180, metavar="SECONDS", help="for each step")
    options = parser.parse_args()
    options.pytorch &= options.device == "cuda"

    rows: dict[str, list[int]] = {}
    for row in options.rows or (OTHER_BATCHES if options.others else BATCHES):
        name, _, batch = row.partition(":")
        if name not in known or not (batch or "1").isdigit():
            parser.error(f"expected MODEL or MODEL:BATCH with one of {', '.join(known)}, but found {row!r}")
        rows[name] = sorted({*rows.get(name, []), *([int(batch)] if batch else known[name])})
    return options, rows


def main() -> int:
    options, chosen = parse_options()
    for folder in filter(None, (options.work, options.profiles)):
        folder.mkdir(parents=True, exist_ok=True)
    (options.work / "results.jsonl").write_text("")
    print(LINE.format(*HEADING), flush=True)
    with ExitStack() as stack:
        cases = [Case(name, batches, options, stack) for name, batches in chosen.items()]
        settle([case.peer for case in cases])  # Building times kernels, so the GPU must be quiet from here on.
        rows = [row for precision in options.precision for case in cases for row in measure(case, precision, cases)]
    failed = sum(bool(row.problems) for row in rows)
    print(f"{len(rows) - failed} rows passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
