#!/usr/bin/env python3
"""Times FP16 builds at one shape: from an empty cache, and then again, which must give the same file."""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build(ingot: Path, model: Path, shapes: str, engine: Path, cache: Path) -> tuple[float, int]:
    """Returns the seconds and the peak bytes of host memory."""
    command = [str(word) for word in (ingot, "build", model, "-o", engine, "--precision", "fp16", "--shapes", shapes)]
    environment = {**os.environ, "INGOT_CACHE_DIR": str(cache)}
    start = time.monotonic()
    with subprocess.Popen([*command, "--quiet"], env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{model} did not build")
    return time.monotonic() - start, usage.ru_maxrss * 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("shapes", help="as for `ingot build --shapes`")
    parser.add_argument("--ingot", type=Path, default=ROOT / "build/bin/ingot", help="the program to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        first, second, cache = (Path(name) / part for part in ("first.engine", "second.engine", "cache"))
        cold_s, peak = build(options.ingot, options.model, options.shapes, first, cache)
        repeat_s, _ = build(options.ingot, options.model, options.shapes, second, cache)
        same = filecmp.cmp(first, second, shallow=False)
    print(
        f"{options.model.stem} at {options.shapes}: cold {cold_s:.1f} s and {peak / 1e9:.2f} GB, "
        f"again {repeat_s:.1f} s, {'the same file' if same else 'A DIFFERENT FILE'}"
    )
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
