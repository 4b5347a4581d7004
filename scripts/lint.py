"""Checks the given files or folders, or else all of the project: clang-format, clang-tidy, ruff and mypy."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
C_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".hpp"}
COMPILE_ERROR = re.compile(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error\]$", re.MULTILINE)

Flags = tuple[str, ...]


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


def group_sources(files: list[Path], build: Path) -> list[tuple[Flags, list[Path]]]:
    """By folder and flags. A file that is compiled several times is checked once."""
    entries = {
        Path(entry["file"]).resolve(): entry for entry in json.loads((build / "compile_commands.json").read_text())
    }
    groups: dict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for file in files:
        if file in entries:
            words = shlex.split(entries[file]["command"])
            flags = tuple(word for word in words[1 : words.index("-o")] if not word.startswith(("-O", "-f")))
            groups[file.parent, flags].append(file)
    return sorted(((flags, sources) for (_, flags), sources in groups.items()), key=lambda group: -len(group[1]))


def tidy(flags: Flags, sources: list[Path]) -> str:
    """Returns the findings. Most of clang-tidy's time goes on headers, so it reads the sources as one unit."""
    included = [word for source in sources[1:] for word in ("-include", str(source))]
    command = ["clang-tidy-19", "--quiet", str(sources[0]), "--", *flags, "-ferror-limit=0", *included]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    broken = {Path(name) for name in COMPILE_ERROR.findall(result.stdout)}
    if not broken or len(sources) == 1:
        return "" if result.returncode == 0 else result.stdout or result.stderr

    # Private names of two files clash, so they have to be read apart.
    apart = [source for source in sources if source in broken]
    if len(apart) in (0, len(sources)):
        apart = sources[::2]
    return tidy(flags, apart) + tidy(flags, [source for source in sources if source not in apart])


def check_tidy(files: list[Path], build: Path, jobs: int) -> bool:
    clean = True
    with ThreadPoolExecutor(jobs) as pool:
        for findings in pool.map(lambda group: tidy(*group), group_sources(files, build)):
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
        "ruff and mypy": check_python([file for file in files if file.suffix == ".py"]),
        "clang-tidy": check_tidy(c_files, options.build, options.jobs),
    }
    failed = [tool for tool, clean in results.items() if not clean]
    print(f"lint: findings from {', '.join(failed)}" if failed else f"lint: {len(files)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
