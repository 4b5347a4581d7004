"""TensorRT's Python module, as a binding of Ingot's NvInfer.h: see docs/reference/from-tensorrt.md.

It has the functions of releases 7, 8, 10 and 11 at once. Ingot is not affiliated with NVIDIA.
"""

# ruff: noqa: F401, F403

import sys
from typing import Any

from . import _building, _native, _release, _running
from ._interfaces import *
from ._native import *
from ._plugins import get_builder_plugin_registry, init_libnvinfer_plugins
from ._values import (
    Dims,
    Dims2,
    Dims3,
    Dims4,
    DimsExprs,
    DimsHW,
    DynamicPluginTensorDesc,
    IHostMemory,
    Permutation,
    PluginField,
    PluginFieldCollection,
    PluginTensorDesc,
    Weights,
    make_enumeration,
    nptype,
    volume,
)

__version__: str
NetworkDefinitionCreationFlag: Any

float32, float16, int8, int32, bool, uint8, fp8, bfloat16, int64, int4, fp4, e8m0 = _native.DataType
_native.DataType.itemsize = property(lambda dtype: (4, 2, 1, 4, 1, 1, 1, 2, 8, 0.5, 0.5, 1)[dtype])
ResizeMode, SliceMode = _native.InterpolationMode, _native.SampleMode
tensorrt = sys.modules[__name__]  # Scripts reach into the package for its extension module.


def use_release(release: int) -> None:
    """Builders and runtimes that are made from now on follow release 7, 8, 10 or 11."""
    global __version__, NetworkDefinitionCreationFlag
    _release.major = _release.checked(release)
    __version__, _, flags = _release.RELEASES[_release.major]
    NetworkDefinitionCreationFlag = make_enumeration("NetworkDefinitionCreationFlag", flags)


def register() -> None:
    """From now on, in this process, `import tensorrt` gives this module."""
    sys.modules["tensorrt"] = tensorrt


use_release(_release.major)
