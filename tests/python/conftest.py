import importlib
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def site(build_folder, tmp_path_factory):
    """A folder outside the checkout that holds what the wheel does."""
    folder = tmp_path_factory.mktemp("site")
    subprocess.run(["cmake", "--install", build_folder, "--component", "python", "--prefix", folder], check=True)
    if not (folder / "ingot").exists():
        pytest.skip("the Python package was not built: it needs Python's headers, and nanobind in .venv")
    return folder


@pytest.fixture(scope="session")
def ingot(site):
    """Here it is the package, not the command."""
    sys.path.insert(0, str(site))
    return importlib.import_module("ingot")


@pytest.fixture(scope="session")
def gpu(ingot):
    if not importlib.import_module("ingot.backend").supports_device("CUDA"):
        pytest.skip("there is no GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def either_device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"
