#!/usr/bin/env python3
"""Measures what each precision costs published models, on real inputs that calibration has not seen.

Each figure compares Ingot with onnxruntime in FP32. The cosine is over a whole output, and the worst is that of one
photograph or sentence. It needs bench/requirements.txt, and downloads about 400 MB.
"""

import argparse
import importlib.util
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnxruntime
from compare import ROOT

Array = np.ndarray[Any, Any]
Inputs = dict[str, Array]

CALIBRATION_PHOTOGRAPHS = ["astronaut.png", "coffee.png", "brick.png", "coins.png", "motorcycle_left.png", "ihc.png"]
TEST_PHOTOGRAPHS = ["chelsea.png", "rocket.jpg", "camera.png", "grass.png", "retina.jpg", "hubble_deep_field.jpg"]
LEAST_COSINES = {"fp16": 0.9999, "int8": 0.99}
LINE = "{:<10} {:<16} {:>9} {:>9} {:>12}"


@dataclass
class Subject:
    calibration: Inputs
    test: Inputs


def crops(names: list[str], each: int) -> Inputs:
    """Seeded squares of at least half of each photograph's height, standardised as for ImageNet."""
    from PIL import Image

    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        sys.exit("the photographs come with scikit-image: install bench/requirements.txt")
    random = np.random.default_rng(0)
    squares = []
    for name in names * each:
        photograph = Image.open(Path(package.origin).with_name("data") / name).convert("RGB")
        side = int(min(photograph.size) * random.uniform(0.5, 1))
        left, top = (int(random.integers(size - side + 1)) for size in photograph.size)
        squares.append(np.asarray(photograph.crop((left, top, left + side, top + side)).resize((224, 224))))
    standardised = (np.stack(squares) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"images": np.ascontiguousarray(standardised.transpose(0, 3, 1, 2), np.float32)}


def sentences(prose: str, count: int, model: str) -> Inputs:
    import transformers

    found = re.findall(r"(?<=\. )[A-Z][A-Za-z ,'-]{40,300}\.", " ".join(prose.split()))
    spread = found[:: max(len(found) // count, 1)][:count]
    return dict(transformers.AutoTokenizer.from_pretrained(model)(spread, padding=True, return_tensors="np"))


def documentation_and_licence(model: str) -> Subject:
    licence = (ROOT / "LICENSE").read_text().replace('"', "").replace("(", "").replace(")", "")
    return Subject(sentences(" ".join(topics.values()), 64, model), sentences(licence, 24, model))


def export(module: Any, inputs: Inputs, path: Path) -> None:
    import torch

    axes = {name: {0: "batch"} | ({1: "tokens"} if array.ndim == 2 else {}) for name, array in inputs.items()}
    example = tuple(torch.from_numpy(array[:2]) for array in inputs.values())
    torch.onnx.export(module.eval(), example, path, input_names=list(inputs), dynamic_axes=axes, dynamo=False)


def resnet18(path: Path) -> Subject:
    import torchvision
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    subject = Subject(crops(CALIBRATION_PHOTOGRAPHS, 8), crops(TEST_PHOTOGRAPHS, 4))
    model = torchvision.models.resnet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    export(model, subject.test, path)
    return subject


def minilm(path: Path) -> Subject:
    from huggingface_hub import hf_hub_download

    path.write_bytes(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes())
    return documentation_and_licence("sentence-transformers/all-MiniLM-L6-v2")


def t5_encoder(path: Path) -> Subject:
    import torch
    import transformers

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.T5EncoderModel.from_pretrained("google-t5/t5-small")

        def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> Any:
            return self.model(tokens, attention_mask=mask).last_hidden_state

    subject = documentation_and_licence("google-t5/t5-small")
    export(Encoder(), subject.test, path)
    return subject


SUBJECTS: dict[str, Callable[[Path], Subject]] = {make.__name__: make for make in (resnet18, minilm, t5_encoder)}


def prepare(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subject = SUBJECTS[name](folder / "model.onnx")
    calibration: dict[str, Any] = subject.calibration
    test: dict[str, Any] = subject.test
    np.savez(folder / "calibration.npz", **calibration)
    np.savez(folder / "test.npz", **test)


def cosine(a: Array, b: Array) -> float:
    a, b = a.ravel().astype(np.float64), b.ravel().astype(np.float64)
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def measure(name: str, options: argparse.Namespace) -> bool:
    folder = options.work / name
    if not (folder / "test.npz").exists():
        prepare(name, folder)
    inputs = dict(np.load(folder / "test.npz"))
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    # Padding is left out.
    mask = inputs["attention_mask"][..., None] if "attention_mask" in inputs else 1
    expected = session.run(None, inputs)[0] * mask
    passed = True
    for variant in options.precisions:
        precision, _, method = variant.partition(":")
        command = [options.program, "run", "model.onnx", "--input", "test.npz", "--output", ".", "--quiet"]
        command += ["--device", options.device, "--precision", precision, "--calibration", "calibration.npz"]
        command += ["--calibration-method", method or "entropy"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
        found = np.load(folder / "output_0.npy") * mask
        whole, worst = cosine(found, expected), min(map(cosine, found, expected))
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        print(LINE.format(name, variant, f"{whole:.6f}", f"{worst:.6f}", f"{error:.1e}"), flush=True)
        passed &= whole >= LEAST_COSINES.get(variant, 0)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("models", nargs="*", default=list(SUBJECTS), metavar="MODEL", help=f"of {', '.join(SUBJECTS)}")
    variants = ["fp16", "bf16", "int8", "int8:minmax", "int8:percentile", "fp8"]
    add("--precisions", nargs="+", default=variants, metavar="PRECISION[:METHOD]", help=" ".join(variants))
    add("--device", default="auto")
    add("--program", type=Path, default=ROOT / "build/bin/ingot", help="the command to measure")
    add("--work", type=Path, default=ROOT / "build/bench/accuracy", help="keeps models and inputs for the next run")
    options = parser.parse_args()
    if unknown := set(options.models) - set(SUBJECTS):
        parser.error(f"expected models from {', '.join(SUBJECTS)}, but found {', '.join(sorted(unknown))}")
    options.program = options.program.resolve()
    print(LINE.format("model", "precision", "cosine", "worst", "relative L2"))
    results = [measure(name, options) for name in options.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
