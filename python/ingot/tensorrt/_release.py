"""The release of TensorRT that the module follows."""

import os

from .._errors import InvalidError

VARIABLE = "INGOT_TENSORRT_VERSION"

#: By major number: the name, the NV_TENSORRT_VERSION and the bits of NetworkDefinitionCreationFlag.
RELEASES = {
    7: ("7.2.3", 7203, "kEXPLICIT_BATCH, kEXPLICIT_PRECISION, kSTRONGLY_TYPED"),
    8: ("8.6.1", 8601, "kEXPLICIT_BATCH, kEXPLICIT_PRECISION, kSTRONGLY_TYPED"),
    10: ("10.16.0", 101600, "kEXPLICIT_BATCH, kSTRONGLY_TYPED, kPREFER_JIT_PYTHON_PLUGINS, kPREFER_AOT_PYTHON_PLUGINS"),
    11: (
        "11.1.0",
        110100,
        "kSTRONGLY_TYPED, kPREFER_JIT_PYTHON_PLUGINS, kPREFER_AOT_PYTHON_PLUGINS, kEXPLICIT_BATCH = 0",
    ),
}


def checked(release: int | str) -> int:
    if str(release) not in map(str, RELEASES):
        raise InvalidError(f"the release of TensorRT must be 7, 8, 10 or 11, but is {release!r}")
    return int(release)


major = checked(os.environ.get(VARIABLE) or 10)


def number() -> int:
    return RELEASES[major][1]
