class Error(Exception):
    """Anything that Ingot refuses or fails to do."""


class InvalidError(Error, ValueError):
    """The model, a file's contents or an argument is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but this release cannot do it."""


class FileError(Error, OSError):
    """The operating system refused to read or write."""


class DeviceError(Error, RuntimeError):
    """The GPU, its driver or NVRTC is missing or failed."""


class OutOfMemoryError(Error, MemoryError):
    """On the host or on the GPU."""


def error_type(status: int) -> type[Error]:
    """For a status of ingot.h."""
    return {1: InvalidError, 2: UnsupportedError, 3: FileError, 4: DeviceError, 5: OutOfMemoryError}.get(status, Error)
