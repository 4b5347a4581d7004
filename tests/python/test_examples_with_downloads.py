"""The examples that use pretrained models from Hugging Face."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

hub = pytest.importorskip("huggingface_hub", reason="huggingface_hub is not installed")

SENTENCES = ["A man is playing a guitar.", "Someone makes music.", "The market fell today."]


def download(model, file):
    try:
        return hub.hf_hub_download(model, file)
    except OSError:
        pytest.skip("Hugging Face cannot be reached")


@pytest.fixture
def python(site, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(site)}
    return lambda *words: subprocess.check_output([sys.executable, *words], text=True, env=environment, cwd=tmp_path)


@pytest.mark.parametrize(("photo", "label"), [("chelsea.png", " cat"), ("coffee.png", "espresso")])
def test_a_photo_is_classified(photo, label, python, root):
    download("microsoft/resnet-18", "model.safetensors")
    photos = Path(importlib.util.find_spec("skimage").origin).with_name("data")
    assert label in python(root / "examples/photo/classify.py", photos / photo).splitlines()[0]


def test_sentences_are_embedded_from_python_and_by_the_command(python, root):
    model, tokenizer = (download("Xenova/all-MiniLM-L6-v2", file) for file in ("onnx/model.onnx", "tokenizer.json"))
    scripts = root / "examples/sentences"
    direct = [float(line.split()[0]) for line in python(scripts / "embed.py", *SENTENCES).splitlines()]
    assert direct == pytest.approx([1, 0.53, -0.02], abs=0.011)

    python(scripts / "encode.py", tokenizer, "inputs.npz", *SENTENCES)
    python("-m", "ingot", "run", model, "--input", "inputs.npz", "--output", ".")
    printed = python(scripts / "similarity.py", "inputs.npz", "output_0.npy")
    assert list(map(float, printed.strip("[]\n").split())) == pytest.approx(direct, abs=0.011)
