"""Times a refit of all of ResNet-50 on a GPU, and a refittable engine beside a plain one."""

import argparse
import io
import statistics
import time
from typing import Any

import ingot
import numpy as np
import onnx
import torch
import torchvision


def seeded_resnet(seed: int) -> torch.nn.Module:
    """Its batch norms have seen data, so its values stay as small as a trained model's."""
    torch.manual_seed(seed)
    model = torchvision.models.resnet50().cuda()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            torch.nn.init.uniform_(module.weight, 0.2, 0.6)
            torch.nn.init.normal_(module.bias, 0, 0.2)
    with torch.no_grad():
        model(torch.randn(16, 3, 224, 224, device="cuda"))
    evaluating: torch.nn.Module = model.eval()
    return evaluating


def exported(model: torch.nn.Module, images: torch.Tensor) -> bytes:
    """With its batch norms apart, and its weights under PyTorch's names."""
    file: Any = io.BytesIO()
    torch.onnx.export(model, (images,), file, input_names=["images"], do_constant_folding=False, dynamo=False)
    return bytes(file.getvalue())


def relative_error(found: torch.Tensor, wanted: torch.Tensor) -> float:
    return float((found - wanted).norm() / wanted.norm())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--precision", default="fp16")
    arguments = parser.parse_args()
    images = torch.randn(arguments.batch, 3, 224, 224, device="cuda")
    on_host = [images.cpu().numpy()]
    first, second = (exported(seeded_resnet(seed), images) for seed in (0, 1))

    def build(model: bytes, refittable: bool) -> ingot.Engine:
        start = time.perf_counter()
        samples = [on_host] if arguments.precision in ("int8", "fp8") else None
        engine = ingot.build(
            model, precision=arguments.precision, device="cuda", samples=samples, refittable=refittable
        )
        kernels = len(engine.describe()["plans"][0]["kernels"])
        print(f"{refittable=}: {kernels} kernels, built in {time.perf_counter() - start:.1f} s")
        return engine

    plain, engine = build(second, False), build(first, True)
    graph = torch.cuda.CUDAGraph()
    engine.run([images])
    with torch.cuda.graph(graph):
        (replayed,) = engine.run([images]).values()
    graph.replay()
    torch.cuda.synchronize()

    weights = {
        tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load_from_string(second).graph.initializer
    }
    times = []
    for _ in range(11):
        start = time.perf_counter()
        engine.refit(weights)
        times.append((time.perf_counter() - start) * 1000)
    megabytes = sum(array.nbytes for array in weights.values()) / 1e6
    print(f"refit of {len(weights)} weights, {megabytes:.0f} MB: median {statistics.median(times):.1f} ms,", end=" ")
    print(f"first {times[0]:.1f} ms")

    (wanted,) = plain.run([images]).values()
    print(f"a graph captured earlier, against a fresh build: {relative_error(replayed, wanted):.2g} before", end=" ")
    graph.replay()
    print(f"its replay, and {relative_error(replayed, wanted):.2g} after")

    rounds = [[np.median(each.time(on_host, 100)) for each in (plain, engine)] for _ in range(7)]
    plain_ms, refittable_ms = np.median(rounds, axis=0)
    print(f"run: plain {plain_ms:.4f} ms, refittable {refittable_ms:.4f} ms, {refittable_ms / plain_ms - 1:+.1%}")


if __name__ == "__main__":
    main()
