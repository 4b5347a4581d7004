#!/usr/bin/env python3
"""Prints how far a GPU's sums of FP8 products are from the exact ones, by their depth.

The operands are exact in FP8, so all the error is the sum's. Beside it stands the error that rounding such operands to
FP8 makes in the first place.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

DEPTHS = (256, 1024, 4096, 16384)
ROWS, COLUMNS = 2048, 256


def product_model(weights: list[np.ndarray]) -> onnx.ModelProto:
    nodes, inputs, outputs = [], [], []
    constants = [numpy_helper.from_array(np.array(1, np.float32), "one")]
    for i, matrix in enumerate(weights):
        constants.append(numpy_helper.from_array(matrix, f"w{i}"))
        inputs.append(helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [None, len(matrix)]))
        outputs.append(helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, [None, COLUMNS]))
        nodes += [
            helper.make_node("QuantizeLinear", [f"x{i}", "one"], [f"q{i}"], output_dtype=onnx.TensorProto.FLOAT8E4M3FN),
            helper.make_node("DequantizeLinear", [f"q{i}", "one"], [f"a{i}"]),
            helper.make_node("DequantizeLinear", [f"w{i}", "one"], [f"b{i}"]),
            helper.make_node("MatMul", [f"a{i}", f"b{i}"], [f"y{i}"]),
        ]
    graph = helper.make_graph(nodes, "products", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def to_fp8(x: np.ndarray) -> np.ndarray:
    return x.astype(ml_dtypes.float8_e4m3fn)


def error(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", default=Path(__file__).resolve().parent.parent / "build/bin/ingot")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()

    generator = np.random.default_rng(0)
    cases = [(depth, signs) for signs in ("mixed", "positive") for depth in DEPTHS]

    def draw(shape: tuple[int, int], signs: str) -> np.ndarray:
        numbers = 30 * generator.standard_normal(shape, np.float32)
        return numbers if signs == "mixed" else np.abs(numbers)

    operands = [(draw((ROWS, depth), signs), draw((depth, COLUMNS), signs)) for depth, signs in cases]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(product_model([to_fp8(b) for _, b in operands]), folder / "model.onnx")
        for i, (a, _) in enumerate(operands):
            np.save(folder / f"x{i}.npy", a)
        inputs = [word for i in range(len(cases)) for word in ("--input", f"x{i}.npy")]
        command = [str(Path(options.ingot).resolve()), "run", "model.onnx", *inputs, "--output", ".", "--quiet"]
        subprocess.run([*command, "--device", options.device], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        print(f"{'depth':>6} {'signs':>9} {'of the sum':>11} {'of the operands':>16}")
        for i, ((depth, signs), (a, b)) in enumerate(zip(cases, operands, strict=True)):
            exact = to_fp8(a).astype(np.float64) @ to_fp8(b).astype(np.float64)
            found = np.load(folder / f"output_{i}.npy")
            print(f"{depth:6} {signs:>9} {error(found, exact):11.1e} {error(exact, a @ b):16.1e}")


if __name__ == "__main__":
    main()
