"""--dump, --tactic, --max-rewrites and NVTX. The first two plan for sm_90, which needs NVRTC but no GPU."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest


@pytest.fixture
def layer(save_model):
    """One GEMM, whose name is neither an identifier nor safe in a path."""
    path = save_model("""g (float16[512,512] x, float16[512,512] w) => (float16[512,512] y) {
        p = MatMul(x, w)  n = Neg(p)  m = Neg(n)  y = Relu(m) }""")
    model = onnx.load(path)
    model.graph.node[0].name = "../block.0/dense(); //"
    onnx.save(model, path)
    return path


@pytest.fixture
def build_for_sm_90(ingot, layer):
    def build(*flags):
        result = ingot.attempt("build", layer, "-o", "model.engine", "--target", "sm_90", *flags)
        if result.returncode == 1 and "needs NVRTC" in result.stderr:
            pytest.skip("this machine has no NVRTC")
        assert result.returncode == 0, result.stderr
        (plan,) = json.loads(ingot("inspect", "model.engine", "--json").stdout)["plans"]
        (gemm,) = (kernel for kernel in plan["kernels"] if "matmul" in kernel["operation"])
        return gemm["tactic"], result.stderr

    return build


def test_a_dump_has_the_graph_after_each_stage(build_for_sm_90):
    build_for_sm_90("--dump", "dump")
    graphs = {path.stem: path.read_text() for path in sorted(Path("dump/graphs").iterdir())}
    first, second, *_, last = graphs
    assert (first, second, last[3:]) == ("01-imported", "02-recognise", "lowered-for-sm_90")
    assert [graphs[stage].count("neg(") for stage in (first, second)] == [2, 0]
    assert re.search(r"fused\([^}]*matmul\([^}]*max\(", graphs[last])


def test_a_dump_has_each_kernel_with_its_headers(build_for_sm_90):
    tactic, _ = build_for_sm_90("--dump", "dump")
    name = "ingot_" + re.sub(r"\W+", "_", tactic) + "_for_block_0_dense_"
    (folder,) = Path("dump/kernels").glob(f"*-{name}")
    source, ptx = (folder / "kernel.cu").read_text(), (folder / "kernel.ptx").read_text()
    assert f" {name}(" in source
    assert f".entry {name}(" in ptx
    assert "wgmma.mma_async" in ptx
    headers = re.findall(r'#include "(.*)"', source)
    assert "gemm/warp_specialized.cuh" in headers
    assert all(Path("dump/include", header).is_file() for header in headers)
    assert sorted(path.name for path in Path().iterdir()) == ["dump", "model.engine", "model.onnx"]


@pytest.mark.parametrize("flags", [(), ("--dump", "dump")])
def test_only_a_dump_puts_layers_and_line_information_in_kernels(flags, build_for_sm_90):
    build_for_sm_90(*flags)
    engine = Path("model.engine").read_bytes()
    assert (b"_for_block_0_dense_" in engine) == (b".debug_line" in engine) == bool(flags)


def test_a_dump_that_cannot_be_written_fails_the_build(ingot, layer):
    Path("dump").write_text("")
    assert "dump" in ingot.error("build", layer, "-o", "model.engine", "--device", "cpu", "--dump", "dump")
    assert not Path("model.engine").exists()


def test_a_tactic_is_taken_where_one_matches(build_for_sm_90):
    usual, _ = build_for_sm_90()
    assert usual.startswith("wgmma ")

    tactic, log = build_for_sm_90("--tactic", "mma 32x32x*")
    assert tactic.startswith("mma 32x32x")
    assert re.search(r'^1 of \d tasks have a kernel that matches "mma 32x32x\*"', log, re.MULTILINE)

    tactic, log = build_for_sm_90("--tactic", "no such kernel")
    assert tactic == usual
    assert "warning: 0 of " in log


def test_each_limit_on_rewrites_keeps_the_result_and_names_the_last(ingot, save_model):
    model = save_model("""g (float[2,3] x) => (float[2,3] y) {
        n = Neg(x)  [negated] m = Neg(n)  t = Transpose(m)  [turned] u = Transpose(t)  y = Relu(u) }""")
    x = np.arange(-2, 4, dtype=np.float32).reshape(2, 3)
    np.save("x.npy", x)

    def run(limit):
        words = ("--device", "cpu", "--max-rewrites", limit, "--dump", limit, "--output", "out")
        log = ingot("run", model, "--input", "x.npy", *words).stderr
        np.testing.assert_array_equal(np.load("out/output_0.npy"), np.maximum(x, 0))
        graph = max(Path(f"{limit}/graphs").glob("*-fold-constants.txt")).read_text()
        return graph.count("neg("), graph.count("transpose("), log.splitlines()[-1]

    assert run(0) == (2, 2, "made 0 rewrites")
    *left, message = run(1)
    assert left == [0, 2]
    assert re.fullmatch(r'made 1 rewrites?, the last of which was rule .* from "negated"', message)
    *left, message = run(1000)
    assert left == [0, 0]
    assert re.fullmatch(r"made \d rewrites", message)


def test_a_profiler_sees_each_kernel_in_a_range_named_after_its_layers(ingot, layer, build_folder, tmp_path):
    Path("nvtx.c").write_text(r"""#include <stdio.h>
        int nvtxRangePushA(const char* name) { return printf("begin %s\n", name); }
        int nvtxRangePop(void) { return printf("end\n"); }""")
    subprocess.run(["cc", "-shared", "-fPIC", "nvtx.c", "-o", "libnvtx3interop.so.1"], check=True)
    command = [build_folder / "bin/emulate", ingot.program, "bench", layer, "--device", "cuda", "--repeats", "1"]

    def ranges(**variables):
        environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)} | variables
        lines = subprocess.check_output(command, text=True, env=environment).splitlines()
        return [line for line in lines if line.startswith(("begin", "end"))]

    assert ranges() == []
    lines = ranges(NVTX_INJECTION64_PATH="profiler")
    assert lines[0] == "begin Ingot"
    assert any(line.startswith("begin ../block.0/dense(); //") for line in lines)
    assert lines.count("end") * 2 == len(lines)
