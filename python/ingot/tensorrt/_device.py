"""The device whose addresses a program passes: its GPU if there is one, and otherwise the host."""

import ctypes
from collections.abc import Sequence
from functools import cache

import numpy as np

from .. import _core
from .._arrays import numpy_type, to_tensor
from .._errors import DeviceError, InvalidError
from ._basics import ILogger

STUB_LIBRARY, NO_DEVICE = 34, 100


@cache
def driver() -> ctypes.CDLL | None:
    """One that is there but broken counts, so that Ingot refuses it with the cure rather than use the CPU."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return None if library.cuInit(0) in (STUB_LIBRARY, NO_DEVICE) else library


def device_options(logger: ILogger) -> _core.Options:
    """For the GPU that this thread's CUDA calls go to."""
    # Ingot's severities start at the warning.
    options = _core.Options().on_log(lambda severity, message: logger.log(ILogger.Severity(severity + 1), message))
    if (library := driver()) is None:
        logger.log(ILogger.INFO, "There is no GPU, so Ingot uses the CPU and host addresses")
        return options.device("cpu")
    ordinal = ctypes.c_int()
    has_context = library.cuCtxGetDevice(ctypes.byref(ordinal)) == 0
    return options.device(f"cuda:{ordinal.value if has_context else 0}")


def read_buffer(address: int, ingot_type: int, shape: Sequence[int]) -> _core.Tensor:
    array = np.empty(shape, numpy_type(ingot_type))
    if not address and array.size:
        raise InvalidError("an input's address is null")
    if (library := driver()) is None:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    elif status := library.cuMemcpyDtoH_v2(*map(ctypes.c_void_p, (array.ctypes.data, address, array.nbytes))):
        raise DeviceError(f"cannot read an input from the GPU: CUDA status {status}")
    return to_tensor(array)
