"""Turns ONNX models into engines tuned for a GPU or CPU, and runs them."""

from . import _core
from ._engine import Engine, build, load
from ._errors import DeviceError, Error, FileError, InvalidError, OutOfMemoryError, UnsupportedError
from ._network import Network, Value

__version__ = _core.version()
__all__ = [
    "DeviceError",
    "Engine",
    "Error",
    "FileError",
    "InvalidError",
    "Network",
    "OutOfMemoryError",
    "UnsupportedError",
    "Value",
    "build",
    "load",
]
