"""cuDNN's C interface through ctypes, so that one test can drive either library."""

import ctypes
import importlib.util
import os
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

DATA_TYPES = {np.float32: 0, np.float16: 2, ml_dtypes.bfloat16: 9}
UNTOUCHED = 768


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Gpu:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context = c_void_p()
        self("cuInit", 0)
        self("cuDevicePrimaryCtxRetain", byref(context), 0)
        self("cuCtxSetCurrent", context)

    def __call__(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise OSError(f"{name} failed with {status}")

    def make(self, name, *arguments):
        made = c_void_p()
        self(name, byref(made), *arguments)
        return made


class Tensor:
    """Values in the device's memory, between guards. `gaps` widens one axis, and `shift` misaligns the whole."""

    def __init__(self, cudnn, values, channels_last=False, gaps=None, shift=0):
        self.gpu = cudnn.gpu
        self.shape = values.shape
        order = [0, *range(2, values.ndim), 1] if channels_last else list(range(values.ndim))
        outer = [values.shape[axis] + 2 * (axis == gaps) for axis in order]
        self.storage = np.full(np.prod(outer) + 256, UNTOUCHED, values.dtype)
        whole = self.storage[128 + shift :][: np.prod(outer)].reshape(outer).transpose(np.argsort(order))
        self.view = whole[tuple(map(slice, values.shape))]
        self.view[...] = values
        self.values = values.astype(np.float64)
        self.base = c_void_p(self.storage.ctypes.data)
        if self.gpu:
            self.base = self.gpu.make("cuMemAlloc_v2", c_size_t(self.storage.nbytes))
            self.gpu("cuMemcpyHtoD_v2", self.base, self.storage.ctypes, c_size_t(self.storage.nbytes))
            self.gpu("cuCtxSynchronize")
        self.data = c_void_p(self.base.value + (128 + shift) * values.itemsize)
        self.type = DATA_TYPES[values.dtype.type]
        strides = [stride // values.itemsize for stride in self.view.strides]
        self.descriptor = cudnn.describe("TensorNd", self.type, values.ndim, self.shape, strides)

    def __iter__(self):
        return iter((self.descriptor, self.data))

    def __del__(self):
        if self.gpu:
            self.gpu.driver.cuMemFree_v2(self.base)

    def read(self):
        if self.gpu:
            self.gpu("cuCtxSynchronize")
            self.gpu("cuMemcpyDtoH_v2", self.storage.ctypes, self.base, c_size_t(self.storage.nbytes))
        values = self.view.copy()
        self.view[...] = UNTOUCHED
        assert (self.storage == UNTOUCHED).all(), "something was written outside the tensor"
        self.view[...] = values
        return values


class Cudnn:
    """`cudnn.AddTensor(...)` calls cudnnAddTensor. Floats go by pointer, as alpha and beta do; lists become int[]."""

    Refusal = Refusal

    def __init__(self, path, gpu):
        self.library = ctypes.CDLL(str(path))
        self.gpu = gpu

    def open(self):
        self.handle = self.make("Create")
        if self.gpu:
            self.stream = self.gpu.make("cuStreamCreate", 1)
            self.SetStream(self.handle, self.stream)
        return self

    def __getattr__(self, name):
        def converted(value):
            if isinstance(value, list | tuple):
                return (c_int * len(value))(*value)
            return byref(c_float(value)) if isinstance(value, float) else value

        def call(*arguments):
            if status := getattr(self.library, "cudnn" + name)(*map(converted, arguments)):
                message = ctypes.create_string_buffer(1024)
                self.library.cudnnGetLastErrorString(message, c_size_t(1024))
                raise Refusal(status, message.value.decode())

        return call

    def make(self, name):
        made = c_void_p()
        getattr(self, name)(byref(made))
        return made

    def describe(self, kind, *arguments):
        descriptor = self.make(f"Create{kind.removesuffix('Nd').removesuffix('4d').removesuffix('2d')}Descriptor")
        getattr(self, f"Set{kind}Descriptor")(descriptor, *arguments)
        return descriptor

    def activation(self, mode, nans=0, coefficient=0.0):
        return self.describe("Activation", mode, nans, c_double(coefficient))

    def tensor(self, values, **layout):
        return Tensor(self, values, **layout)

    def space(self, query, *arguments):
        """As much memory as the query asks for: a tensor, to keep it alive, and the two arguments that pass it."""
        size = c_size_t()
        getattr(self, query)(self.handle, *arguments, byref(size))
        memory = self.tensor(np.zeros((1, size.value // 4 + 1), np.float32))
        return memory, (memory.data, size)


@pytest.fixture(scope="session")
def gpu():
    try:
        return Gpu()
    except OSError:
        return None


@pytest.fixture(scope="session")
def library_path(build_folder):
    os.environ.setdefault("INGOT_CACHE_DIR", str(build_folder / "test-cache"))
    return build_folder / "lib/libingot_cudnn.so"


@pytest.fixture(scope="session")
def cudnn(library_path, gpu):
    return Cudnn(library_path, gpu).open()


@pytest.fixture(scope="session")
def real_cudnn(gpu):
    """NVIDIA's own, from a CUDA toolkit or from the wheel that PyTorch installs. It has no handle without a GPU."""
    wheels = importlib.util.find_spec("nvidia")
    folders = [Path(folder, "cudnn/lib") for folder in (wheels and wheels.submodule_search_locations) or []]
    for folder in [*folders, Path("/usr/local/cuda/lib64"), Path("/usr/lib/x86_64-linux-gnu")]:
        if (folder / "libcudnn.so.9").exists():
            library = Cudnn(folder / "libcudnn.so.9", gpu)
            return library.open() if gpu else library
    pytest.skip("cuDNN 9 is not installed")
