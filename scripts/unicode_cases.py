"""Writes src/reference/unicode_cases.inc from the Unicode Character Database, as Debian's unicode-data installs it."""

import re
from dataclasses import dataclass
from pathlib import Path

DATABASE = Path("/usr/share/unicode")
TABLE = Path(__file__).resolve().parent.parent / "src/reference/unicode_cases.inc"
COLUMNS = {"lower": 13, "upper": 12}
RANGES_IN_A_LINE = 4


@dataclass
class Range:
    first: int
    last: int
    step: int
    offset: int


def ranges_of(rows: list[list[str]], column: int) -> list[Range]:
    ranges = [Range(0, 0, 1, 0)]
    for row in (row for row in rows if row[column]):
        letter = int(row[0], 16)
        offset, latest = int(row[column], 16) - letter, ranges[-1]
        steps = (1, 2) if latest.first == latest.last else (latest.step,)
        if offset == latest.offset and letter - latest.last in steps:
            latest.step, latest.last = letter - latest.last, letter
        else:
            ranges.append(Range(letter, letter, 1, offset))
    return ranges[1:]


def main() -> None:
    rows = [line.split(";") for line in (DATABASE / "UnicodeData.txt").read_text().splitlines()]
    version = re.findall(r"\d+\.\d+\.\d+", (DATABASE / "CaseFolding.txt").read_text())[0]
    lines = [f"// Made by scripts/unicode_cases.py from Unicode {version}."]
    for case, column in COLUMNS.items():
        items = [f"{{{one.first:#x}, {one.last:#x}, {one.step}, {one.offset}}}," for one in ranges_of(rows, column)]
        lines.append(f"constexpr CaseRange {case}_case_ranges[] = {{")
        lines += ["    " + " ".join(items[i : i + RANGES_IN_A_LINE]) for i in range(0, len(items), RANGES_IN_A_LINE)]
        lines.append("};")
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
