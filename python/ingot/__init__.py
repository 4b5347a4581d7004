"""Turns ONNX models into engines tuned for a GPU or CPU, and runs them."""

from . import _core
from ._diagnosis import Verification, inspect, verify
from ._engine import Engine, build, load
from ._errors import DeviceError, Error, FileError, InvalidError, OutOfMemoryError, UnsupportedError
from ._generator import Generator, TokenStream
from ._language_model import LanguageModel
from ._network import Network, Value
from ._operators import DeviceArray, Rule, Size, load_plugin, register_operator, unregister_operator
from ._text_stream import TextStream

__version__ = _core.version()
__all__ = [
    "DeviceArray",
    "DeviceError",
    "Engine",
    "Error",
    "FileError",
    "Generator",
    "InvalidError",
    "LanguageModel",
    "Network",
    "OutOfMemoryError",
    "Rule",
    "Size",
    "TextStream",
    "TokenStream",
    "UnsupportedError",
    "Value",
    "Verification",
    "build",
    "inspect",
    "load",
    "load_plugin",
    "register_operator",
    "unregister_operator",
    "verify",
]
