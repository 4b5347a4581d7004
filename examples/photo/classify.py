"""Says what is in a photo, with a pretrained ResNet-18 that the Network API puts together: classify.py PHOTO

It needs `pip install huggingface_hub pillow safetensors`. With an ONNX file, `ingot.build(path)` replaces `resnet`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import ingot
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

MODEL = "microsoft/resnet-18"


def resnet(depths: list[int], weights: dict[str, Any]) -> ingot.Network:
    network = ingot.Network()
    add = network.add

    def convolve(x: ingot.Value, name: str, stride: int) -> ingot.Value:
        kernel = weights[f"resnet.{name}.convolution.weight"]
        x = add("Conv", x, kernel, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4, name=name)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", x, *(weights[f"resnet.{name}.normalization.{part}"] for part in parts))

    x = network.add_input("images", "float32", ["batch", 3, 224, 224])
    x = add("Relu", convolve(x, "embedder.embedder", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name, stride = f"encoder.stages.{stage}.layers.{block}", 2 if stage > 0 and block == 0 else 1
            y = convolve(add("Relu", convolve(x, f"{name}.layer.0", stride)), f"{name}.layer.1", 1)
            x = add("Relu", add("Add", y, x if stride == 1 else convolve(x, f"{name}.shortcut", stride)))
    x = add("Flatten", add("GlobalAveragePool", x))
    scores = add("Gemm", x, weights["classifier.1.weight"], weights["classifier.1.bias"], transB=1)
    network.add_output("probabilities", add("Softmax", scores))
    return network


config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
engine = ingot.build(resnet(config["depths"], load_file(hf_hub_download(MODEL, "model.safetensors"))), precision="fp16")

photo = np.asarray(ImageOps.fit(Image.open(sys.argv[1]).convert("RGB"), (224, 224))) / 255
pixels = ((photo - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)
probabilities = engine.run({"images": pixels.transpose(2, 0, 1)[None]})["probabilities"][0]
for label in probabilities.argsort()[::-1][:3]:
    print(f"{probabilities[label]:.2f} {config['id2label'][str(label)]}")
