"""Merges a LoRA adapter into a running engine, and takes it out again."""

from pathlib import Path
from typing import Any

import ingot
import numpy as np

DIGITS = Path(__file__).resolve().parent.parent / "digits"
WEIGHT, BIAS = "0.8.weight", "0.8.bias"


def merge(engine: ingot.Engine, adapter: dict[str, tuple[Any, Any]], scale: float = 1) -> dict[str, Any]:
    """Adds `scale * B @ A` to each weight that the adapter names, and returns the weights as they were."""
    originals: dict[str, Any] = {name: engine.weight(name) for name in adapter}
    engine.refit({name: originals[name] + scale * (b @ a) for name, (a, b) in adapter.items()})
    return originals


def swapping_adapter(engine: ingot.Engine, first: int, second: int) -> dict[str, tuple[Any, Any]]:
    """An adapter of rank 1 that swaps two classes. It stands in for the lora_A and lora_B that training gives."""
    b = np.zeros((10, 1), np.float32)
    b[first], b[second] = 1, -1
    return {name: (-b.T @ np.asarray(engine.weight(name)), b) for name in (WEIGHT, BIAS)}


def main() -> None:
    engine = ingot.build(DIGITS / "digits.onnx", refittable=[WEIGHT, BIAS])
    images = np.load(DIGITS / "samples.npy")

    def show(stage: str) -> None:
        print(f"{stage}:", *engine.run([images])["probabilities"].argmax(axis=1))

    show("before")
    originals = merge(engine, swapping_adapter(engine, 3, 8))
    show("merged")
    # Subtracting the adapter would leave rounding errors behind, and these are exact.
    engine.refit(originals)
    show("taken out")


if __name__ == "__main__":
    main()
