"""The commands of docs/guides run on the CPU, apart from the blocks that are marked as skipped.

A guide that downloads its model gets a stand-in, so only the statuses of its commands are checked. The other guides
must also print what they show.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import guide
import pytest
import stand_ins

GUIDES = Path(__file__).parents[3] / "docs/guides"


@pytest.fixture
def scratch(root, build_folder, tmp_path):
    """The folder that setup.md makes, in a checkout that a guide cannot write to."""
    for name, target in {"build": build_folder, "examples": root / "examples", "include": root / "include"}.items():
        (tmp_path / name).symlink_to(target)
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize("name", sorted(page.stem for page in GUIDES.glob("*.md") if page.stem != "setup"))
def test_commands(name, scratch, site, build_folder):
    page = (GUIDES / f"{name}.md").read_text()
    for file, contents in guide.files_of(page).items():
        if not file.startswith("src/"):
            (scratch / file).write_text(contents)
    if stand_in := stand_ins.BY_GUIDE.get(name):
        stand_in(scratch)

    path = os.pathsep.join([str(build_folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {"INGOT_CACHE_DIR": str(build_folder / "test-cache"), **os.environ}
    environment |= {"PATH": path, "PYTHONPATH": str(site), "CUDA_VISIBLE_DEVICES": ""}
    commands = list(guide.commands_of(page))
    results = guide.run(commands, scratch, environment)
    if any("needs NVRTC" in result.output for result in results):
        pytest.skip("this machine has no NVRTC")

    assert commands
    for command, result in zip(commands, results, strict=True):
        report = f"$ {command.line}\n{result.output}"
        if stand_in:
            assert result.status <= command.is_shown_failing, report
        else:
            assert result.status == command.is_shown_failing, report
            assert guide.first_missing_line(command.shown_output, result.output) is None, report


def test_the_contributors_kernel_and_tactic_compile(root, build_folder, tmp_path):
    files = guide.files_of((GUIDES / "inside-the-compiler.md").read_text())
    kernel, tactic = tmp_path / "naive.cuh", tmp_path / "naive.cpp"
    kernel.write_text(files["src/cuda/kernels/gemm/naive.cuh"])
    tactic.write_text(files["src/cuda/tactics/gemm/naive.cpp"])

    kernels = root / "src/cuda/kernels"
    flags = (kernels / "compile_flags.txt").read_text().split()
    subprocess.run(["c++", "-fsyntax-only", "-w", *flags, kernel], cwd=kernels, check=True)

    entries = json.loads((build_folder / "compile_commands.json").read_text())
    entry = next(entry for entry in entries if "ingot_cuda.dir" in entry["command"])
    words = shlex.split(entry["command"])
    subprocess.run([*words[: words.index("-o")], "-fsyntax-only", tactic], cwd=entry["directory"], check=True)


def test_a_line_that_is_no_longer_printed_is_noticed():
    printed = "using the CPU\nBuilt a.engine in 0.5 s\n  2 kernels\n"
    assert guide.first_missing_line("...\nBuilt a.engine in 12.0 s\n  3 kernels\n", printed) is None
    assert guide.first_missing_line("Made a.engine in 0.5 s\n", printed) == "Made a.engine in 0.5 s"
    assert guide.first_missing_line("  2 kernels\nusing the CPU\n", printed) == "using the CPU"
