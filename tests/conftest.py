import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


class Ingot:
    """The command line, run in the test's own folder."""

    def __init__(self, program):
        self.program = program

    def attempt(self, *words, **options):
        command = [self.program, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300, **options)

    def __call__(self, *words, **options):
        result = self.attempt(*words, **options)
        assert result.returncode == 0, result.stderr
        return result

    def error(self, *words, status=1):
        """The one message with which the command fails."""
        result = self.attempt(*words)
        assert result.returncode == status, result.stderr
        assert result.stdout == ""
        assert sum(line.startswith("error: ") for line in result.stderr.splitlines()) == 1, result.stderr
        return result.stderr[result.stderr.index("error: ") :]

    def peak_megabytes(self, *words):
        # A shell in between keeps this process's own memory out of the child's figure.
        watch = '"$@" >/dev/null & while grep -s VmHWM /proc/$!/status; do :; done; wait $!'
        lines = subprocess.check_output(["sh", "-c", watch, "sh", self.program, *map(str, words)], text=True)
        return max(map(int, lines.split()[1::3])) / 1024


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build_folder():
    return Path(os.environ.get("INGOT_BUILD_DIR", ROOT / "build")).resolve()


@pytest.fixture
def ingot(build_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INGOT_CACHE_DIR", os.environ.get("INGOT_CACHE_DIR", str(build_folder / "test-cache")))
    return Ingot(build_folder / "bin" / "ingot")


@pytest.fixture
def save_model(ingot):
    """Writes a graph in ONNX's text syntax to a file."""
    import onnx

    def save(graph, path="model.onnx", opsets='"" : 18'):
        onnx.save(onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]> {graph}"), path)
        return path

    return save


@pytest.fixture
def digits():
    return ROOT / "examples/digits/digits.onnx"


@pytest.fixture
def digit_samples():
    return ROOT / "examples/digits/samples.npy"


@pytest.fixture(scope="session")
def labelled_digits():
    """200 labels, and their images."""
    import numpy as np

    table = np.loadtxt(ROOT / "examples/digits/samples.csv", np.float32, delimiter=",")
    return table[:, 0].astype(int), table[:, 1:].reshape(-1, 1, 8, 8)
