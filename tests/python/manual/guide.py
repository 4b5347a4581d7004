"""Reads a guide's files and commands from its Markdown, and runs them as a reader would, in one shell."""

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SKIP = "<!-- The tests skip this block. -->\n"
BLOCK = re.compile(rf"^({re.escape(SKIP)})?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) ([\w/]+\.\w+)\n")
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
STATUS = "the command's status is "


@dataclass
class Command:
    line: str
    shown_output: str

    @property
    def is_shown_failing(self) -> bool:
        return "error: " in self.shown_output or "too far" in self.shown_output


@dataclass
class Result:
    output: str
    status: int


def files_of(page: str) -> dict[str, str]:
    """The blocks whose first line names a file."""
    return {named[1]: body for _, _, body in BLOCK.findall(page) if (named := FILE_NAME.match(body))}


def commands_of(page: str) -> Iterator[Command]:
    for is_skipped, language, body in BLOCK.findall(page):
        if language == "console" and not is_skipped:
            yield from (Command(*found) for found in COMMAND.findall(body))


def run(commands: Sequence[Command], folder: Path, environment: Mapping[str, str]) -> list[Result]:
    script = "exec 2>&1; set -o pipefail\n" + "".join(f'{each.line}\necho "{STATUS}$?"\n' for each in commands)
    shell = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, stdout=subprocess.PIPE, timeout=600)
    pieces = re.split(rf"{STATUS}(\d+)\n", shell.stdout.decode())
    return [Result(output, int(status)) for output, status in zip(pieces[:-1:2], pieces[1::2], strict=True)]


def first_missing_line(shown: str, printed: str) -> str | None:
    """The lines that are shown must be printed in that order, apart from numbers, spacing and the kind of CPU."""

    def wording(line: str) -> str:
        return " ".join(re.sub(r"-?\d[\d.]*(e[-+]\d+)?|CPU \(.*\)", "0", line).split())

    rest = map(wording, printed.splitlines())
    return next((line for line in shown.splitlines() if line.strip() != "..." and wording(line) not in rest), None)
