"""Compares Ingot with onnxruntime on published models, each at several shapes from one engine.

It is slow and downloads about 1 GB, so `make test` leaves it out. It needs bench/requirements.txt, onnxscript, timm and
scikit-image to export the models, and after that only what the other tests need.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from runtime import ROOT, IngotError, Model

TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2}
DETECTORS = {"faster_rcnn", "ssdlite"}


def prepare(make: Callable[[], Any], folder: Path) -> None:
    """Writes NAME.EXPORTER.onnx for each exporter that can, and the inputs of each run."""
    import torch
    from pretrained_models import export

    torch.manual_seed(0)
    with torch.no_grad():
        subject = make()
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(subject.model, Path):
        (folder / "published.onnx").write_bytes(subject.model.read_bytes())
    else:
        subject.model.eval()
        for exporter in ("torchscript", "dynamo"):
            try:
                export(subject, folder / f"{exporter}.onnx", exporter)
            except Exception as error:
                print(
                    f"{folder.name}: {exporter} cannot export it: {str(error).splitlines()[0][:100]}", file=sys.stderr
                )
    for number, run in enumerate(subject.runs):
        np.savez(folder / f"inputs_{number}.npz", *(tensor.numpy() for tensor in run))


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    if found.shape != expected.shape or not np.isfinite(found).all():
        return np.inf
    return float(np.linalg.norm(found - expected) / max(float(np.linalg.norm(expected)), 1e-30))


def in_same_order(found: list[np.ndarray], expected: list[np.ndarray]) -> list[np.ndarray]:
    """Detections whose scores all but tie may come in either order, so each is paired with the nearest."""
    distances = np.abs(np.column_stack(expected)[:, None] - np.column_stack(found)).sum(-1)
    order = distances.argmin(1)
    return [each[order] for each in found] if sorted(order) == list(range(len(found[0]))) else found


def largest_error(path: Path, device: str, precision: str) -> float:
    oracle = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [value.name for value in oracle.get_inputs()]
    errors: list[float] = []
    with Model(path, device, precision) as ingot:
        for run in sorted(path.parent.glob("inputs_*.npz")):
            inputs = list(np.load(run).values())
            found, expected = ingot(*inputs), oracle.run(None, dict(zip(names, inputs, strict=True)))
            if path.parent.name in DETECTORS:
                found = in_same_order(found, expected)
            errors += map(relative_error, found, expected)
    return max(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help="by default, all of them")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/pretrained")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="fp32", choices=TOLERANCES)
    options = parser.parse_args()
    if not options.names:
        from pretrained_models import SUBJECTS

        options.names = list(SUBJECTS)

    onnxruntime.set_default_logger_severity(3)
    status = 0
    for name in options.names:
        if not (options.folder / name / "inputs_0.npz").exists():
            from pretrained_models import SUBJECTS

            prepare(SUBJECTS[name], options.folder / name)
        for path in sorted((options.folder / name).glob("*.onnx")):
            try:
                error = largest_error(path, options.device, options.precision)
                passed, outcome = error <= TOLERANCES[options.precision], f"{error:.1e}"
            except IngotError as refusal:
                passed, outcome = False, str(refusal)
            print(f"{name:20} {path.stem:12} {outcome}{'' if passed else '  FAILED'}", flush=True)
            status |= not passed
    return status


if __name__ == "__main__":
    sys.exit(main())
