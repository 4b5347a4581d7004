#!/usr/bin/env python3
"""Exports networks, checks Ingot's outputs against PyTorch's in FP32, and prints Ingot's times beside PyTorch's.

Each model gets one engine for each precision, with a plan for each row. Times are median milliseconds with the inputs
on the device, and only one program uses the GPU while it is timed. The exit status is 1 if a row fails, is further from
the FP32 output than its precision allows, or runs partly on the host.

Each stage keeps its results in the work folder, so stages can be run and repeated apart:

  export   writes the models, their inputs and the expected outputs, where they are missing
  build    builds the engines
  ingot    checks and times the engines
  pytorch  times PyTorch
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from workers import Worker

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
RECENT_BATCHES = {
    "sentences": [64],
    "t5_encoder": [8],
    "deberta_v3": [8],
    "modernbert": [4],
    "whisper_encoder": [8],
    "sam_encoder": [1],
    "rt_detr": [1],
    "sd15_unet": [2],
    "flux_3_blocks": [1],
    "attention_64": [4],
    "attention_128": [4],
    "attention_128_causal": [4],
}
# For the 8-bit precisions it is what a cosine of 0.99 allows.
TOLERANCES = {"fp16": 5e-3, "fp32": 1e-4, "tf32": 5e-3, "bf16": 4e-2, "int8": 0.14, "fp8": 0.14}
# A top-k picks and orders axis 1 of these outputs, and rounding changes its picks: PyTorch's own FP16 is 1e-2 away.
TOP_K_TOLERANCES = {"rt_detr": 2e-2}
CALIBRATED = ("int8", "fp8")
CALIBRATION_BATCH = 8
PEERS = ("eager", "graph", "fused", "compiled")
LINE = "{:<20} {:>5} {:>9} {:>8} {:>8} {:>8} {:>8} {:>8} {:>7} {:>8} {:>7} {:>7}  {}"
HEADING = ("model", "batch", "precision", "Ingot", *PEERS, "speedup", "error", "kernels", "build s", "")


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


@contextmanager
def noting_failure(rows: Iterable[Row]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        for row in rows:
            row.problems.append(str(error))


class Case:
    """One model and its rows."""

    def __init__(self, name: str, batches: list[int], options: argparse.Namespace) -> None:
        self.name, self.batches, self.options = name, batches, options
        self.onnx: Path = options.work / f"{name}.onnx"
        self.samples: Path = options.work / f"{name}-calibration.npz"
        self.rows = [self.kept_row(batch, precision) for precision in options.precision for batch in batches]

    def kept_row(self, batch: int, precision: str) -> Row:
        row = Row(self.name, batch, precision)
        kept = self.file(row, ".json")
        return Row(**json.loads(kept.read_text()) | {"problems": []}) if kept.exists() else row

    def file(self, row: Row, suffix: str = "") -> Path:
        return self.onnx.with_name(f"{self.name}-{row.batch}-{row.precision}{suffix}")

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

    def export(self) -> None:
        with noting_failure(self.rows), Worker(self.options.timeout) as worker:
            if not self.onnx.exists():
                worker.call("models.export", self.name, self.onnx)
            for batch in self.batches:
                if not self.inputs(batch).exists():
                    worker.call("models.save_inputs", self.name, batch, self.inputs(batch))
            if set(CALIBRATED) & set(self.options.precision) and not self.samples.exists():
                worker.call("models.save_inputs", self.name, CALIBRATION_BATCH, self.samples, 2)
            if missing := {batch: path for batch in self.batches if not (path := self.reference(batch)).exists()}:
                worker.call("models.save_references", self.name, missing)

    def shape_flags(self) -> Iterator[str]:
        for batch in self.batches:
            arrays = np.load(self.inputs(batch)).items()
            yield "--shapes=" + ",".join(f"{name}:{'x'.join(map(str, array.shape))}" for name, array in arrays)

    def build(self) -> None:
        for precision in self.options.precision:
            rows = [row for row in self.rows if row.precision == precision]
            with noting_failure(rows):
                self.engine(precision).unlink(missing_ok=True)
                flags = [*self.shape_flags(), *shlex.split(self.options.build_flags)]
                flags += ["--calibration", str(self.samples)] if precision in CALIBRATED else []
                start = time.monotonic()
                self.ingot("build", self.onnx, "-o", self.engine(precision), "--precision", precision, *flags)
                for row in rows:
                    row.build_s, row.median_ms, row.kernels, row.error = time.monotonic() - start, None, None, None

    def check(self) -> None:
        for row in self.rows:
            with noting_failure([row]):
                words = ("run", self.engine(row.precision), "--input", self.inputs(row.batch))
                self.ingot(*words, "--output", self.file(row))
                found, expected = np.load(self.file(row) / "output_0.npy"), np.load(self.reference(row.batch))
                row.error = distance(found, expected, in_any_order=self.name in TOP_K_TOLERANCES)
                tolerance = max(TOLERANCES[row.precision], TOP_K_TOLERANCES.get(self.name, 0))
                if not row.error <= tolerance:
                    row.problems.append(f"the error is above {tolerance:g}")

    def time_ingot(self, row: Row) -> None:
        words = ("bench", self.engine(row.precision), "--input", self.inputs(row.batch))
        repeats = () if row.precision == "fp32" else ("--repeats", self.options.repeats)
        result = json.loads(self.ingot(*words, *repeats, "--json"))
        row.median_ms, row.kernels = result["median_ms"], result["kernels"]
        if result["host_operations"]:
            row.problems.append(f"{result['host_operations']} operations run on the host")
        if self.options.profiles:
            path = self.options.profiles / self.file(row, ".txt").name
            path.write_text(self.ingot(*words, "--repeats", 5, "--profile"))

    def call_peer(self, peer: Worker, function: str, *arguments: object) -> None:
        for row in (row for row in self.rows if row.precision in ("fp16", "tf32")):
            with noting_failure([row]):
                times = peer.call(function, self.name, row.batch, row.precision, self.options.compile, *arguments)
                row.pytorch_ms = times or {}


def distance(found: np.ndarray, expected: np.ndarray, in_any_order: bool) -> float:
    if found.shape != expected.shape:
        raise RuntimeError(f"the output has the shape {found.shape}, not {expected.shape}")
    if in_any_order:
        found, expected = np.sort(found, 1), np.sort(expected, 1)
    expected = expected.astype(np.float64)
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def in_parallel(step: Callable[[Case], None], cases: list[Case], jobs: int | None = None) -> None:
    with ThreadPoolExecutor(jobs or os.cpu_count()) as threads:
        list(threads.map(step, cases))


def time_ingot(cases: list[Case]) -> None:
    in_parallel(Case.check, cases)
    for case in cases:
        for row in case.rows:
            with noting_failure([row]):
                case.time_ingot(row)


def time_pytorch(cases: list[Case], options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        peers = {case: stack.enter_context(Worker(options.timeout)) for case in cases}
        in_parallel(lambda case: case.call_peer(peers[case], "peers.warm_up"), cases)
        for case in cases:
            case.call_peer(peers[case], "peers.measure", options.repeats)
            peers[case].stop()


def parse_options() -> tuple[argparse.Namespace, dict[str, list[int]]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    known = BATCHES | RECENT_BATCHES | OTHER_BATCHES
    stages = ["export", "build", "ingot", "pytorch"]
    add("rows", nargs="*", metavar="MODEL[:BATCH]", help=f"of {', '.join(known)}; default: the first six")
    add("--classic", dest="groups", action="append_const", const=BATCHES, help="run the first six")
    add("--recent", dest="groups", action="append_const", const=RECENT_BATCHES, help="run the next twelve")
    add("--others", dest="groups", action="append_const", const=OTHER_BATCHES, help="run the rest")
    add("--stages", nargs="+", choices=stages, default=stages, help="default: all")
    add("--precision", nargs="+", choices=TOLERANCES, default=["fp16", "fp32"], help="default: fp16 and fp32")
    add("--ingot", type=Path, default=ROOT / "build/bin/ingot", help="the program to measure")
    add("--work", type=Path, default=ROOT / "build/bench", help="keeps each stage's results")
    add("--device", default="cuda", help="Ingot's device; PyTorch is timed only beside cuda")
    add("--builds", type=int, default=1, metavar="N", help="builds at once; several disturb each other's tuning")
    add("--build-flags", default="", metavar="FLAGS", help="for `ingot build`")
    add("--compile", action="store_true", help="time torch.compile too, which takes minutes to compile")
    add("--no-pytorch", dest="pytorch", action="store_false", help="time Ingot alone")
    add("--profiles", type=Path, metavar="DIR", help="save each row's `ingot bench --profile` here")
    add("--repeats", type=int, default=200, help="timed runs for each figure but FP32's")
    add("--timeout", type=float, default=400, metavar="SECONDS", help="for each step")
    options = parser.parse_args()
    options.pytorch &= options.device == "cuda"

    rows: dict[str, list[int]] = {}
    for row in [*options.rows, *(name for group in options.groups or [] for name in group)] or BATCHES:
        name, _, batch = row.partition(":")
        if name not in known or not (batch or "1").isdigit():
            parser.error(f"expected MODEL or MODEL:BATCH with one of {', '.join(known)}, but found {row!r}")
        rows[name] = sorted({*rows.get(name, []), *([int(batch)] if batch else known[name])})
    return options, rows


def main() -> int:
    options, chosen = parse_options()
    for folder in filter(None, (options.work, options.profiles)):
        folder.mkdir(parents=True, exist_ok=True)
    cases = [Case(name, batches, options) for name, batches in chosen.items()]
    if "export" in options.stages:
        in_parallel(Case.export, cases)
    if "build" in options.stages:
        in_parallel(Case.build, cases, options.builds)
    if "ingot" in options.stages:
        time_ingot(cases)
    if "pytorch" in options.stages and options.pytorch:
        time_pytorch(cases, options)

    print(LINE.format(*HEADING))
    for case in cases:
        for row in case.rows:
            print(row)
            case.file(row, ".json").write_text(json.dumps(vars(row)))
    return 1 if any(row.problems for case in cases for row in case.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
