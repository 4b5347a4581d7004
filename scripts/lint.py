"""Checks the given files or folders, or else all of the project: clang-format, clang-tidy, ruff, mypy and includes."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
C_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".hpp"}
INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)

KERNELS = ROOT / "src/cuda/kernels"

# Each folder of src may include those of the rows above its own.
LAYERS = [
    ["base"],
    ["graph"],
    ["reference"],
    ["onnx", "passes"],
    ["plan"],
    ["cpu", "cuda"],
    ["backends"],
    ["engine"],
    ["generation"],
    ["generation"],
    ["api"],
]
# The engine knows back ends only through plan/backend.hpp.
HIDDEN = {"engine": {"cpu", "cuda"}, "generation": {"cpu", "cuda"}}

Flags = tuple[str, ...]


class Unit(NamedTuple):
    flags: Flags
    sources: list[Path]


def list_files(places: list[str]) -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *places]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


def check(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT, check=False).returncode == 0


def check_python(files: list[Path]) -> bool:
    python = [sys.executable, "-m"]
    typed = [file for file in files if not file.name.startswith("test_") and file.name != "conftest.py"]
    return all(
        [
            check([*python, "ruff", "check", "--quiet"], files),
            check([*python, "ruff", "format", "--diff", "--quiet"], files),
            check([*python, "mypy", "--no-error-summary"], typed),
        ]
    )


def check_layers(files: list[Path]) -> bool:
    rows = {layer: row for row, layers in enumerate(LAYERS) for layer in layers}
    clean = True
    for file in files:
        if not file.is_relative_to(ROOT / "src"):
            continue
        own = file.relative_to(ROOT / "src").parts[0]
        for used in {name.partition("/")[0] for name in INCLUDE.findall(file.read_text())} & rows.keys() - {own}:
            if rows[used] >= rows[own] or used in HIDDEN.get(own, ()):
                print(f"{file}: src/{own} must not include src/{used}")
                clean = False
    return clean


def check_kernels(files: list[Path]) -> bool:
    """Each kernel file must parse alone, with the flags that an editor reads. Only NVRTC can parse those in ptx/."""
    flags = (KERNELS / "compile_flags.txt").read_text().split()
    kernels = [file for file in files if file.parent.parent == KERNELS and file.parent.name != "ptx"]
    command = ["c++", "-fsyntax-only", "-w", *flags, *map(str, kernels)]
    return not kernels or subprocess.run(command, cwd=KERNELS, check=False).returncode == 0


def read_units(build: Path) -> list[Unit]:
    """The project's sources by target, folder and flags, which is how the release build joins them."""
    own_files = set(list_files([]))
    groups: dict[tuple[str, Path, Flags], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        output = words.index("-o")
        target = words[output + 1].partition(".dir/")[0]
        flags = tuple(word for word in words[1:output] if not word.startswith(("-O", "-f")))
        names = INCLUDE.findall(file.read_text()) if file.parent.name == "Unity" else [file]
        for source in sorted({Path(name).resolve() for name in names} & own_files):
            # Each instruction set is the same code for another processor, and each C file is a library or program.
            alone = source.parent.name == "simd" or source.suffix == ".c"
            groups[target, source if alone else source.parent, flags].append(source)
    return [Unit(flags, sources) for (_, _, flags), sources in groups.items()]


def tidy(unit: Unit) -> str:
    """Returns the findings. Most of clang-tidy's time goes on headers, so it reads the sources together."""
    *others, last = map(str, unit.sources)
    included = [word for source in others for word in ("-include", source)]
    command = ["clang-tidy-19", "--quiet", last, "--", *unit.flags, "-Wno-unknown-warning-option", *included]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    clash = re.search(r"error: (redefinition|.* is ambiguous)", result.stdout)
    hint = "A folder's sources compile as one unit, so their private names must differ.\n" if clash else ""
    return (result.stdout or result.stderr) + hint


def check_tidy(files: list[Path], build: Path, jobs: int) -> bool:
    folders = {file.parent for file in files}
    units = [unit for unit in read_units(build) if unit.sources[0].parent in folders]
    units.sort(key=lambda unit: -len(unit.sources))
    clean = True
    with ThreadPoolExecutor(jobs) as pool:
        for findings in pool.map(tidy, units):
            print(findings, end="", flush=True)
            clean &= not findings
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", metavar="PATH", help="relative to the project's root")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="holds compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    files = list_files(options.places)
    c_files = [file for file in files if file.suffix in C_SUFFIXES]
    results = {
        "clang-format": check(["clang-format-19", "--dry-run", "--Werror"], c_files),
        "ruff and mypy": check_python([file for file in files if file.suffix in (".py", ".pyi")]),
        "the order of layers": check_layers(c_files),
        "the kernels' parse": check_kernels(c_files),
        "clang-tidy": check_tidy(c_files, options.build, options.jobs),
    }
    failed = [tool for tool, clean in results.items() if not clean]
    print(f"lint: findings from {', '.join(failed)}" if failed else f"lint: {len(files)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
