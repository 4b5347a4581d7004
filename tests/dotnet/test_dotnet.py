"""The C# binding in a real managed host, Mono."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

HOST = Path(__file__).with_name("Host.cs")
CHECKS = re.findall(r"public static void (\w+)\(\)", HOST.read_text())
GRAPH = """<ir_version: 9, opset_import: ["" : 18]>
g (float[n, 2] x) => (float[n, 2] product, bool[n, 2] large, float16[n, 2] half)
  <float[2, 2] w = {2, 0, 0, 3}, float two = {2}> {
  product = MatMul(x, w)
  large = Greater(x, two)
  half = Cast<to = 10>(x)
}"""


@pytest.fixture(scope="module")
def host(root, tmp_path_factory):
    if not shutil.which("mcs") or not shutil.which("mono"):
        pytest.skip("Mono is not installed")
    folder = tmp_path_factory.mktemp("dotnet")
    binding = ["-unsafe", "-target:library", "-out:Ingot.Managed.dll", *(root / "dotnet").glob("*.cs")]
    for arguments in (binding, ["-r:Ingot.Managed.dll", "-out:Host.exe", HOST]):
        subprocess.run(["mcs", "-warnaserror", "-optimize", "-codepage:utf8", *arguments], cwd=folder, check=True)
    return folder / "Host.exe"


@pytest.mark.parametrize("check", CHECKS)
def test_in_mono(check, host, ingot, build_folder):
    model = onnx.parser.parse_model(GRAPH)
    model.graph.input[0].name = "вход"
    for node in model.graph.node:
        node.input[0] = "вход"
    onnx.save(model, "模型.onnx")
    variables = os.environ | {"LD_LIBRARY_PATH": str(build_folder / "lib"), "LC_ALL": "C.UTF-8"}
    result = subprocess.run(
        ["mono", host, check, "模型.onnx"], env=variables, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr


def test_every_function_takes_as_many_arguments_as_in_c(root):
    def count(parameters):
        return 0 if parameters in ("", "void") else parameters.count(",") + 1

    def functions(path):
        return {
            (name, count(each))
            for name, each in re.findall(r"(?:extern|INGOT_API) [^(;]*\b(ingot_\w+)\(([^)]*)\)", path.read_text())
        }

    bound = functions(root / "dotnet/Native.cs")
    assert bound and bound <= functions(root / "include/ingot/ingot.h")
