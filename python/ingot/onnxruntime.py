"""Ingot as an execution provider of onnxruntime.

ingot.onnxruntime.register()
session = onnxruntime.InferenceSession("model.onnx", providers=["IngotExecutionProvider"])
"""

import threading
from pathlib import Path

PROVIDER = "IngotExecutionProvider"

_lock = threading.Lock()


def library_path() -> Path:
    """The plug-in library, for a host that registers it itself."""
    return next(Path(__file__).parent.glob("lib*/libonnxruntime_ep_ingot.so"))


def register() -> str:
    """Makes the provider available to this process's sessions, and returns its name. Calling it again does nothing."""
    import onnxruntime

    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise ImportError(f"Ingot's provider needs a later onnxruntime than {onnxruntime.__version__}")
    with _lock:
        if all(device.ep_name != PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, str(library_path()))
    return PROVIDER
