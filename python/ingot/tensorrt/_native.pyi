# Its classes and functions are those of TensorRT's own module: see python/tensorrt.
from typing import Any

def __getattr__(name: str) -> Any: ...
