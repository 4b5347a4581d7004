"""Runs libFuzzer on the readers, from a build of the `fuzz` preset. It keeps what it finds, and goes on from there."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from seeds import READERS, write_seeds

ROOT = Path(__file__).resolve().parents[2]
# A file may ask for any amount of memory, and is then refused.
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "allocator_may_return_null=1", "UBSAN_OPTIONS": "print_stacktrace=1"}
LIMITS = ["-timeout=20", "-rss_limit_mb=3000", "-malloc_limit_mb=2000", "-max_len=16384"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=f"by default, all of {', '.join(READERS)}")
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    parser.add_argument("--seconds", type=int, default=600, help="for each reader")
    options = parser.parse_args()
    build = options.build.resolve()

    status = 0
    for reader in options.readers or READERS:
        corpus = write_seeds(reader, build, build / "corpus")
        command = [f"{build}/bin/ingot_fuzz", *LIMITS, f"-max_total_time={options.seconds}", str(corpus)]
        environment = os.environ | SANITIZER_OPTIONS | {"INGOT_FUZZ_READER": reader}
        status |= subprocess.run(command, env=environment, cwd=build, check=False).returncode != 0
    return status


if __name__ == "__main__":
    sys.exit(main())
