"""`python -m ingot.tensorrt COMMAND...` runs a command in which `import tensorrt` gives Ingot's."""

import os
import subprocess
import sys
from pathlib import Path


def main(command: list[str]) -> int | str:
    if not command or command[0] in ("-h", "--help"):
        return __doc__
    folders = [str(Path(__file__).with_name("alias")), *filter(None, [os.environ.get("PYTHONPATH")])]
    try:
        return subprocess.call(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)})
    except OSError as error:
        return f"cannot run {command[0]}: {error.strerror}"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
