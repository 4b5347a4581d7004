"""Compares Ingot with onnxruntime on small models of many architectures, each at two sizes from one engine.

Each model is exported by both of PyTorch's exporters with free sizes, and may then go through onnxruntime's tools. A
file passes if no work falls to the host of a GPU, and if its results are within 1e-4 of onnxruntime's. One that rounds
its activations may be as far from those as they are from the unrounded ones, since a value near a half goes either way.

It needs what pretrained.py needs, but downloads nothing.
"""

import argparse
import logging
import multiprocessing
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime_tools import TOOLS, Feeds
from oracle import open_oracle
from pretrained import TOLERANCES, prepare, relative_error
from runtime import ROOT, IngotError, Model

EXPORTERS = ["torchscript", "dynamo"]
ROUND_ACTIVATIONS = {"dynamic", "qdq", "qoperator", "all_in_turn"}
# onnxruntime's inference of free sizes does not end on some deep models.
TOOL_SECONDS = 20


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError(f"it took over {seconds} s of processor time")

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def feeds_of(path: Path) -> Feeds:
    graph = onnx.load(path).graph
    names = {value.name for value in graph.input} - {weight.name for weight in graph.initializer}
    runs = [np.load(run).values() for run in sorted(path.parent.glob("inputs_*.npz"))]
    return [{f"input_{i}": array for i, array in enumerate(run) if f"input_{i}" in names} for run in runs]


def expected_results(path: Path) -> list[np.ndarray]:
    oracle = open_oracle(onnx.load(path))
    return [result for feed in feeds_of(path) for result in oracle.run(None, feed)]


def judge(path: Path, expected: list[np.ndarray], tolerance: float, device: str) -> tuple[str, str]:
    try:
        with Model(path, device) as ingot:
            found = [result for feed in feeds_of(path) for result in ingot(*feed.values())]
            on_host = ingot.host_work() if device != "cpu" else []
    except IngotError as refusal:
        return "FAILED", str(refusal)
    error = max(map(relative_error, found, expected))
    passed = error <= tolerance and not on_host
    return "passed" if passed else "FAILED", f"{error:.1e} of {tolerance:.0e} {' '.join(on_host)}"


def try_file(source: Path, tool: str | None, device: str) -> tuple[str, str]:
    path = source.with_suffix(f".{tool}.onnx") if tool else source
    try:
        if tool and not path.exists():
            with time_limit(TOOL_SECONDS):
                TOOLS[tool](source, path, feeds_of(source))
        expected = expected_results(path)
    except Exception as error:
        return "skipped", f"onnxruntime cannot make or run it: {str(error).strip()[:80]!r}"
    rounding = map(relative_error, expected, expected_results(source)) if tool in ROUND_ACTIVATIONS else []
    return judge(path, expected, max([TOLERANCES["fp32"], *rounding]), device)


def files_of(name: str, options: argparse.Namespace) -> Iterator[tuple[Path, str | None]]:
    folder = options.folder / name
    if not (folder / "inputs_0.npz").exists():
        import torch
        from architectures import ARCHITECTURES

        torch.set_num_threads(1)
        prepare(ARCHITECTURES[name], folder)
    for exporter in options.exporters:
        if (source := folder / f"{exporter}.onnx").exists():
            yield from ((source, tool) for tool in [None, *options.tools])


def survey(options: argparse.Namespace, name: str) -> Counter[str]:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    onnxruntime.set_default_logger_severity(4)
    verdicts: Counter[str] = Counter()
    for source, tool in files_of(name, options):
        verdict, detail = try_file(source, tool, options.device)
        print(f"{name:17} {source.stem:12} {tool or '':22} {verdict} {detail}", flush=True)
        verdicts[verdict] += 1
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="ARCHITECTURE", help="by default, all of them")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/survey", help="where the files are kept")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--exporters", nargs="+", choices=EXPORTERS, default=EXPORTERS)
    parser.add_argument("--tools", nargs="*", choices=list(TOOLS), default=list(TOOLS))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if not options.names:
        from architectures import ARCHITECTURES

        options.names = list(ARCHITECTURES)

    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        verdicts = sum(pool.map(partial(survey, options), options.names), Counter[str]())
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    return 1 if verdicts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
