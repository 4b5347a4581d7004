"""TensorRT's headers and library names, as a program's build finds them."""

import os
import re
import shutil
import subprocess

import pytest

LIBRARIES = ["-lnvinfer", "-lnvonnxparser", "-lnvinfer_plugin"]
SMALL_NETWORK = ["x: 4 bytes, 2x4x6 2x4x6", "y: 4 bytes, 2x2x2"]
INTEGERS = "g (int64[2] ids) => (int64[2] negated) { negated = Neg(ids) }"


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


@pytest.fixture
def source(root):
    return root / "tests/clients/tensorrt_client.cpp"


@pytest.fixture
def client(ingot):
    return ingot.program.with_name("tensorrt_client")


def test_the_macro_picks_the_release(source, root, build_folder, save_model):
    folder = build_folder / "lib/tensorrt"
    compiling = [source, "-DINGOT_TENSORRT_VERSION=11", f"-I{root}/compat/tensorrt/include", "-std=c++11"]
    run("c++", *compiling, f"-L{folder}", f"-Wl,-rpath,{folder}", *LIBRARIES, "-o", "client")
    assert run("./client") == ["release 11, 64-bit sizes, explicit batch", *SMALL_NETWORK]
    assert run("./client", "--onnx", save_model(INTEGERS))[1:] == ["ids: 8 bytes, 2 2", "negated: 8 bytes, 2"]


def test_release_eight_is_the_default_and_narrows_integers(client, save_model):
    assert run(client) == ["release 8, 32-bit sizes, implicit batch", *SMALL_NETWORK]
    assert run(client, "--onnx", save_model(INTEGERS))[1:] == ["ids: 4 bytes, 2 2", "negated: 4 bytes, 2"]


def test_a_v3_plugin_runs_from_a_streamed_engine(client):
    assert run(client.with_name("tensorrt_v3_client")) == ["189", "12389"]


def test_an_installed_prefix_serves_a_finder_of_the_programs_own(source, build_folder, digits, ingot, tmp_path):
    run("cmake", "--install", build_folder, "--prefix", tmp_path / "installed")
    (folder,) = (path.parent for path in (tmp_path / "installed").rglob("8.6"))
    assert not [*folder.parent.glob("libnv*"), *(tmp_path / "installed/include").rglob("Nv*.h")]
    for release in ("7.2", "8.6", "10.16", "11.1"):
        text = (folder / release / "include/NvInferVersion.h").read_text()
        assert re.findall(r"^#define NV_TENSORRT_M\w+ (\d+)$", text, re.MULTILINE) == release.split(".")
    last = run(folder / "11.1/bin/trtexec", f"--onnx={digits}", "--skipInference")[-1]
    assert last.startswith("&&&& PASSED TensorRT.trtexec [TensorRT v110100]")

    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.22)
        project(client CXX)
        find_path(headers NvInfer.h HINTS ${{TensorRT_ROOT}}/include REQUIRED)
        find_library(nvinfer nvinfer HINTS ${{TensorRT_ROOT}}/lib REQUIRED)
        add_executable(client {source})
        target_include_directories(client PRIVATE ${{headers}})
        target_link_libraries(client ${{nvinfer}})"""
    )
    run("cmake", "-B", "build", f"-DTensorRT_ROOT={folder / '7.2'}")
    run("cmake", "--build", "build")
    assert run("build/client") == ["release 7, 32-bit sizes, implicit batch", *SMALL_NETWORK]


def test_only_tensorrts_entry_points_are_exported(build_folder):
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", build_folder / "lib/tensorrt/libnvinfer.so")
    kinds = ("InferBuilder", "InferRuntime", "InferRefitter", "NvOnnxParser", "NvOnnxParserRefitter")
    makers = [f"create{kind}_INTERNAL" for kind in kinds]
    assert set(symbols) == {*makers, "getLogger", "getPluginRegistry", "initLibNvInferPlugins"}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_nvcc_takes_the_headers(source, root):
    flags = ["-x", "cu", "-Werror", "all-warnings", f"-I{root}/compat/tensorrt/include"]
    run("nvcc", *flags, "--ptx", source, "-o", os.devnull)


@pytest.mark.parametrize(
    ("words", "bindings"),
    [
        (["--optShapes=x:2x3", "--maxShapes=x:8x3"], ["x: 4 bytes, -1x3 8x3", "y: 4 bytes, -1x3"]),
        (["--shapes=x:4x3", "--inputIOFormats=fp16:chw"], ["x: 2 bytes, 4x3 4x3", "y: 4 bytes, 4x3"]),
    ],
)
def test_an_engine_from_trtexec_has_its_profile(words, bindings, client, save_model):
    model = save_model("g (float[N, 3] x) => (float[N, 3] y) { y = Neg(x) }")
    run(client.with_name("ingot-trtexec"), f"--onnx={model}", "--saveEngine=e", "--skipInference", *words)
    assert run(client, "--load", "e")[1:] == bindings


def test_an_engine_for_release_eight_has_no_int64(client, save_model, build_folder):
    words = [f"--onnx={save_model(INTEGERS)}", "--saveEngine=e", "--skipInference"]
    run(build_folder / "lib/tensorrt/8.6/bin/trtexec", *words)
    assert run(client, "--load", "e")[1:] == ["ids: 4 bytes, 2 2", "negated: 4 bytes, 2"]
    run(client.with_name("ingot-trtexec"), *words)
    refusal = subprocess.run([client, "--load", "e"], capture_output=True, text=True).stderr
    assert "INGOT_TENSORRT_VERSION=8" in refusal


def test_an_engine_for_no_release_keeps_its_int64(client, save_model, ingot):
    run(ingot.program, "build", save_model(INTEGERS), "-o", "e")
    assert run(client, "--load", "e")[1:] == ["ids: 8 bytes, 2 2", "negated: 8 bytes, 2"]
