"""The Windows build, under Wine. `make test-windows` builds it and names its folder in INGOT_WINDOWS_BUILD_DIR."""

import importlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

BUILD = Path(os.environ.get("INGOT_WINDOWS_BUILD_DIR", "")).resolve()
EXE = BUILD / "bin/ingot.exe"
MINGW = "x86_64-w64-mingw32"
FOREIGN = "модель 模型 é"

pytestmark = pytest.mark.skipif("INGOT_WINDOWS_BUILD_DIR" not in os.environ, reason="`make test-windows` runs it")


@pytest.fixture(scope="session")
def prefix():
    """One server for all the tests, since each start takes seconds."""
    folder = BUILD / "wine"
    folder.mkdir(exist_ok=True)
    variables = {"WINEPREFIX": str(folder), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe="}
    variables = os.environ | variables | {"LC_ALL": "C.UTF-8"}
    for command in (["wineserver", "-p"], ["wine", "wineboot"]):
        subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    yield variables
    subprocess.run(["wineserver", "-k"], env=variables)


@pytest.fixture
def wine(prefix, ingot):
    def run(*words, status=0, input="", **variables):
        variables = {
            name: value for name, value in prefix.items() if not name.startswith(("CUDA", "INGOT"))
        } | variables
        command = ["wine", *map(str, words)]
        result = subprocess.run(command, env=variables, input=input, capture_output=True, text=True, timeout=900)
        assert result.returncode == status, result.stdout[-4000:] + result.stderr[-4000:]
        return result

    return run


def windows_path(path):
    return "Z:" + str(Path(path).resolve()).replace("/", "\\")


def compile_c(path, source, *flags):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    kind = ["-shared"] if str(path).endswith(".dll") else []
    subprocess.run(
        [f"{MINGW}-gcc", *kind, "-xc", "-", "-xnone", *flags, "-o", path], input=source, text=True, check=True
    )
    return Path(path).resolve()


def test_needs_only_the_systems_dlls_and_exports_the_c_interface(root):
    def tables(name):
        return subprocess.check_output([f"{MINGW}-objdump", "-p", BUILD / "bin" / name], text=True)

    system = {"KERNEL32.dll", "msvcrt.dll", "ADVAPI32.dll"}
    assert set(re.findall(r"DLL Name: (\S+)", tables("ingot.dll"))) <= system
    assert set(re.findall(r"DLL Name: (\S+)", tables("ingot.exe"))) <= system | {"ingot.dll"}
    exported = re.findall(r"^\t\[ *\d+\] (\w+)$", tables("ingot.dll"), re.M)
    assert sorted(exported) == sorted((root / "tests/api/exported_symbols.txt").read_text().split())


def test_the_table_of_operators(wine):
    assert "[  PASSED  ]" in wine(BUILD / "bin/devices_tests.exe", "--gtest_filter=*Cpu*").stdout


def test_onnx_node_tests(wine, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "tests/onnx")
    suite = importlib.import_module("test_node_tests")
    expected = {}
    for name in (name for name in suite.NAMES if suite.exception_for(name) is None):
        source, folder = suite.FOLDER / f"test_{name}", Path(name)
        folder.mkdir()
        graph = onnx.load(shutil.copy(source / "model.onnx", folder)).graph
        for index, array in enumerate(suite.read_ports(source / "test_data_set_0", "input", graph.input)):
            onnx.save_tensor(numpy_helper.from_array(np.asarray(array)), folder / f"input_{index}.pb")
        expected[folder] = suite.read_ports(source / "test_data_set_0", "output", graph.output)
    wine(BUILD / "bin/windows_client.exe", "cases", input="\n".join(map(str, expected)))
    assert {str(path): path.read_text() for path in Path().glob("*/error.txt")} == {}
    for folder, arrays in expected.items():
        for index, array in enumerate(arrays):
            suite.assert_same(numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb")), array)
    print(f"{len(expected)} node tests pass")


def test_an_engine_from_linux_runs_among_foreign_names(wine, ingot, digits, digit_samples):
    ingot("build", digits, "-o", f"{FOREIGN}/{FOREIGN}.engine", "--device", "cpu")
    ingot(
        "run",
        f"{FOREIGN}/{FOREIGN}.engine",
        "--input",
        shutil.copy(digit_samples, f"{FOREIGN}.npy"),
        "--output",
        "linux",
        "--device",
        "cpu",
    )
    for _replacing in range(2):
        result = wine(
            EXE, "run", f"{FOREIGN}\\{FOREIGN}.engine", "--input", f"{FOREIGN}.npy", "--output", f"{FOREIGN}\\из"
        )
    assert "planning again" not in result.stderr
    np.testing.assert_allclose(np.load(f"{FOREIGN}/из/output_0.npy"), np.load("linux/output_0.npy"), atol=1e-6)
    assert f"{FOREIGN}.onnx" in wine(EXE, "inspect", f"{FOREIGN}.onnx", status=1).stderr


def test_an_engine_from_windows_runs_on_linux(wine, ingot, digits, digit_samples):
    Path(FOREIGN).mkdir()
    onnx.save(onnx.load(digits), f"{FOREIGN}/model.onnx", save_as_external_data=True, location="веса.bin")
    wine(EXE, "build", windows_path(f"{FOREIGN}/model.onnx"), "-o", f"новая\\{FOREIGN}.engine")
    for model, folder in [(digits, "expected"), (f"новая/{FOREIGN}.engine", "found")]:
        ingot("run", model, "--input", digit_samples, "--output", folder, "--device", "cpu")
    np.testing.assert_allclose(np.load("found/output_0.npy"), np.load("expected/output_0.npy"), atol=1e-6)


def test_a_host_with_its_own_threads_and_code_page(wine, digits):
    folder = Path(*[FOREIGN * 5] * 6)
    folder.mkdir(parents=True)
    wine(BUILD / "bin/windows_client.exe", input=f"{shutil.copy(digits, f'{FOREIGN}.onnx')}\n{folder / 'a.engine'}\n")
    assert [path.name for path in folder.iterdir()] == ["a.engine"]


@pytest.mark.skipif(not shutil.which("clang") or not shutil.which("lld-link"), reason="clang or lld is not installed")
def test_a_program_for_microsofts_abi_links_with_the_import_library(wine, root):
    source = """#include <ingot/ingot.h>
    int start(void) { ingot_engine* engine; return 40 + ingot_engine_load("none", 0, &engine); }"""
    flags = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", f"-I{root}/include", "-c", "-o", "client.obj"]
    subprocess.run(["clang", *flags, "-xc", "-"], input=source, text=True, check=True)
    linking = ["-entry:start", "-subsystem:console", "-opt:ref", "client.obj", BUILD / "lib/ingot.lib"]
    subprocess.run(["lld-link", *linking], check=True)
    wine("client.exe", status=43, WINEPATH=windows_path(EXE.parent))


def test_nvidias_dlls_are_taken_only_from_safe_places(wine, prefix):
    source = """#include <stdio.h>
        int DllMain(void* module, int why, void* _) { if (why == 1) fputs("[PLACE]", stderr); return 1; }"""

    def plant(place, folder):
        dll = compile_c(f"{folder}/nvcuda.dll", source.replace("PLACE", place))
        shutil.copy(dll, f"{folder}/nvrtc64_120_0.dll")

    def opened(**variables):
        result = wine(EXE, "doctor", "--json", status=1, WINEPATH=windows_path("path"), **variables)
        return re.findall(r"\[(\w+)\]", result.stderr), json.loads(result.stdout)

    for place, folder in [("current", "."), ("path", "path"), ("toolkit", "toolkit/bin")]:
        plant(place, folder)
    places, diagnosis = opened(CUDA_PATH="toolkit")
    assert places == []
    assert "no NVIDIA driver (nvcuda.dll) was found" in diagnosis["problems"][0]
    assert diagnosis["verdict"] == "Ingot works on the CPU only."

    driver = compile_c(
        Path(prefix["WINEPREFIX"], "drive_c/windows/system32/nvcuda.dll"), source.replace("PLACE", "system")
    )
    try:
        places, diagnosis = opened(CUDA_PATH=windows_path("toolkit"))
    finally:
        driver.unlink()
    assert places == ["system", "toolkit"]
    assert diagnosis["nvrtc"][0]["path"] == windows_path("toolkit/bin/nvrtc64_120_0.dll")


def test_doctor_outlives_an_nvrtc_that_crashes_or_hangs(wine, root):
    names = re.findall(r"X\(\w+, (nvrtc\w+),", (root / "src/cuda/toolchain/nvrtc.hpp").read_text())
    for body, fate in [("*(volatile int*)0 = 1;", "crashed"), ("for (;;) Sleep(100);", "hung")]:
        dll = compile_c(
            f"{fate}.dll", "#include <windows.h>\n" + "\n".join(f"void {name}(void) {{ {body} }}" for name in names)
        )
        result = wine(EXE, "doctor", "--timeout", 5, status=1, INGOT_NVRTC=windows_path(dll))
        assert f"{fate}.dll {fate}" in result.stdout


def test_doctor_agrees_with_the_loader_on_an_old_dll(wine, ingot):
    new = compile_c("new/cudnn64_7.dll", "void cudnnBatchNormalizationBackwardEx(void) {}")
    source = "void cudnnBatchNormalizationBackwardEx(void); int main(void) { cudnnBatchNormalizationBackwardEx(); }"
    program = compile_c("программа/app.exe", source, new)
    path = {"WINEPATH": windows_path("new")}
    wine(program, **path)
    wine(EXE, "doctor", "программа/app.exe", **path)
    wine(EXE, "doctor", "--load", "new/cudnn64_7.dll")

    compile_c("программа/cudnn64_7.dll", "void cudnnCreate(void) {}")
    with pytest.raises(AssertionError):
        wine(program, **path)
    for report in (wine(EXE, "doctor", "программа/app.exe", status=1, **path), ingot.attempt("doctor", program)):
        assert re.search(
            r"app.exe needs cudnnBatchNormalizationBackwardEx, which \S+программа.cudnn64_7.dll lacks", report.stdout
        )
    ingot("doctor", EXE)
