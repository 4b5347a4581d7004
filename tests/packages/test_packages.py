"""Each way of getting Ingot that takes a build of its own. `make test-packages` makes the release and runs these."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

pytestmark = pytest.mark.skipif("INGOT_RELEASE_DIR" not in os.environ, reason="`make test-packages` runs it")

READ_DIGITS = """
import sys, ingot, numpy
outputs = ingot.build(sys.argv[1], device="cpu").run([numpy.load(sys.argv[2])])
print(outputs["probabilities"].tolist())
"""


@pytest.fixture
def run(tmp_path):
    def output_of(*command, **options):
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return output_of


@pytest.fixture
def reads_digits(run, digits, digit_samples):
    (expected,) = onnxruntime.InferenceSession(digits).run(None, {"images": np.load(digit_samples)})

    def check(*python):
        found = json.loads(run(*python, "-c", READ_DIGITS, digits, digit_samples))
        np.testing.assert_allclose(found, expected, atol=1e-5)

    return check


@pytest.fixture
def install(run, tmp_path):
    """Into a new environment, whose bin/ it returns."""

    def pip_install(*requirements):
        run(sys.executable, "-m", "venv", "--without-pip", "venv")
        run(sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "--no-compile", *requirements)
        return tmp_path / "venv/bin"

    return pip_install


@pytest.fixture
def wheel(root):
    (path,) = root.glob(f"dist/*-cp3{sys.version_info.minor}-*manylinux_2_17_*.whl")
    return path


@pytest.fixture
def on_old_glibc(run):
    """Changes a program to use glibc 2.17's loader, and gives the command that runs it with those libraries."""
    release = Path(os.environ["INGOT_RELEASE_DIR"])
    (libc,) = release.glob("toolchain/*/sysroot/lib64/libc-2.17.so")

    def command(program):
        # Run by name, that loader leaves a position-independent program's `stdout` null.
        run(release / "tools/bin/patchelf", "--set-interpreter", libc.with_name("ld-2.17.so"), program)
        return ["env", f"LD_LIBRARY_PATH={libc.parent}:{libc.parents[3]}/lib", program]

    return command


def newest_glibc_needed(run, folder):
    programs = [path for path in folder.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    needs = run("readelf", "--version-info", "--dynamic", *programs)
    assert "libstdc++" not in needs
    return max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs)))


def test_the_tarball_runs_on_glibc_2_17(run, root, tmp_path, on_old_glibc, digits, digit_samples):
    (path,) = root.glob("dist/*.tar.gz")
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    assert newest_glibc_needed(run, tmp_path) <= 17
    (command,) = tmp_path.glob("*/bin/ingot")
    assert "probabilities" in run(*on_old_glibc(command), "run", digits, "--input", digit_samples, "--device", "cpu")


def test_the_wheel_is_small_and_runs_on_glibc_2_17(run, wheel, tmp_path, on_old_glibc, reads_digits, monkeypatch):
    assert wheel.stat().st_size < 10e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert newest_glibc_needed(run, tmp_path / "site") <= 17

    # conda-forge's Python, and the last NumPy wheels for it, are as old-fashioned.
    version = f"3.{sys.version_info.minor}"
    run("micromamba", "create", "--yes", "--prefix", tmp_path / "old", "--channel", "conda-forge", f"python={version}")
    old = ["--platform", f"manylinux2014_{platform.machine()}", "--only-binary", ":all:", "--target", "site"]
    run(sys.executable, "-m", "pip", "install", "--no-compile", *old, "numpy")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    # The original is a hard link into micromamba's cache.
    python = on_old_glibc(shutil.copy(tmp_path / f"old/bin/python{version}", tmp_path / "old/bin/python-old"))
    assert run(*python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))") == "glibc 2.17\n"
    reads_digits(*python)


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_an_extra_brings_an_nvrtc_that_ingot_finds(extra, run, install, wheel, reads_digits, digits):
    programs = install(f"{wheel}[{extra}]")
    reads_digits(programs / "python")
    build = [programs / "ingot", "build", digits, "-o", "digits.engine", "--target", "sm_86", "--verbose"]
    log = subprocess.run(build, env={"INGOT_CACHE_DIR": str(programs / "cache")}, cwd=programs, capture_output=True)
    assert log.returncode == 0, log.stderr
    assert re.search(rf"compiling with NVRTC {extra[4:]}\.\d+ from {programs.parent}", log.stderr.decode())


def test_pip_installs_from_git(run, install, root, reads_digits, digits, digit_samples):
    programs = install(f"git+file://{root}")
    reads_digits(programs / "python")
    assert "probabilities" in run(programs / "ingot", "run", digits, "--input", digit_samples)


def test_fetch_content(run, root, tmp_path):
    shutil.copy(root / "tests/clients/c99_client.c", tmp_path)
    commit = run("git", "-C", root, "rev-parse", "HEAD").strip()
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.22)
        project(client C)
        include(FetchContent)
        FetchContent_Declare(ingot GIT_REPOSITORY file://{root} GIT_TAG {commit})
        FetchContent_MakeAvailable(ingot)
        add_executable(client c99_client.c)
        target_link_libraries(client ingot::ingot)"""
    )
    # The quickest build there is.
    run("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_UNITY_BUILD=ON")
    run("cmake", "--build", "build", "--target", "client", "--parallel", str(os.cpu_count()))
    run(tmp_path / "build/client")
