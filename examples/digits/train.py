"""Trains the demo's digit classifier, and writes digits.onnx, samples.csv and samples.npy beside this file.

Needs torch, onnx and scikit-learn, and takes a few seconds on a CPU.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

FOLDER = Path(__file__).parent
HELD_OUT = 200


def make_network() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(*block(1, 16), *block(16, 32), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 4 * 4, 10))


def train(network: nn.Module, images: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
    for _ in range(12):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)

    network = make_network()
    train(network, images[HELD_OUT:], labels[HELD_OUT:])
    classifier = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    right = (classifier(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]).sum()
    print(f"{right} of the {HELD_OUT} held-out digits are right")

    torch.onnx.export(
        classifier,
        (images[:2],),
        str(FOLDER / "digits.onnx"),
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_axes={"images": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.savetxt(FOLDER / "samples.csv", np.column_stack([digits.target, digits.data])[:HELD_OUT], "%d", ",")
    np.save(FOLDER / "samples.npy", images[:10].numpy())


if __name__ == "__main__":
    main()
