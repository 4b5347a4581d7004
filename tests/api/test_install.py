"""An installed copy, used from outside the checkout."""

import os
import shutil
import subprocess

import pytest


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(build_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build_folder, "--prefix", folder)
    return folder


@pytest.fixture
def client(root, tmp_path):
    return shutil.copy(root / "tests/clients/c99_client.c", tmp_path / "client.c")


def test_the_command_runs_a_model(prefix, digits, digit_samples):
    assert str(prefix) in run("ldd", prefix / "bin/ingot")
    assert "probabilities" in run(prefix / "bin/ingot", "run", digits, "--input", digit_samples, "--device", "cpu")


@pytest.mark.parametrize("name", ["libonnxruntime_ep_ingot.so", "triton/ingot/libtriton_ingot.so"])
def test_an_integration_finds_the_library_and_exports_only_its_entry_points(prefix, name):
    (library,) = prefix.glob(f"lib*/{name}")
    assert f"libingot.so.1 => {prefix}" in run("ldd", library)
    exports = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert exports
    assert all(symbol.startswith(("CreateEpFactories", "ReleaseEpFactory", "TRITONBACKEND_")) for symbol in exports)


def test_the_name_trtexec_is_opt_in(prefix, digits):
    assert not (prefix / "bin/trtexec").exists()
    assert str(prefix) in run("ldd", prefix / "bin/ingot-trtexec")
    assert "&&&& PASSED" in run(prefix / "libexec/ingot/tensorrt/trtexec", f"--onnx={digits}", "--skipInference")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_debian_package(build_folder, tmp_path, digits, digit_samples):
    run("cpack", "--config", build_folder / "CPackConfig.cmake", "-G", "DEB", cwd=tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "probabilities" in run(tmp_path / "root/usr/bin/ingot", "run", digits, "--input", digit_samples)


def test_find_package(prefix, client):
    client.with_name("CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.22)
        project(client C)
        find_package(ingot 0.1 REQUIRED)
        add_executable(client client.c)
        target_link_libraries(client ingot::ingot)"""
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=client.parent)
    run("cmake", "--build", "build", cwd=client.parent)
    run(client.parent / "build/client")


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="pkg-config is not installed")
def test_pkg_config(prefix, client):
    folder = next(prefix.rglob("ingot.pc")).parent
    flags = run("pkg-config", "--cflags", "--libs", "ingot", env=os.environ | {"PKG_CONFIG_PATH": str(folder)})
    run("cc", client, *flags.split(), f"-Wl,-rpath,{folder.parent}", "-o", client.with_suffix(""))
    run(client.with_suffix(""))
