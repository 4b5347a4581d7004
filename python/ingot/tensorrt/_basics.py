"""Enumerations, shapes, loggers, and the interfaces that programs implement."""

import enum
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from .._arrays import numpy_type
from .._errors import Error, UnsupportedError

Self = TypeVar("Self")
Result = TypeVar("Result")
Failure = TypeVar("Failure")


class Enumeration(enum.IntEnum):
    """TensorRT's print by name, and are true even when 0."""

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)


def enumeration(name: str, members: str) -> Any:
    make: Any = Enumeration
    return make(name, members, start=0, module="ingot.tensorrt")


class DataType(Enumeration):
    FLOAT, HALF, INT8, INT32, BOOL, UINT8, FP8, BF16, INT64 = range(9)

    @property
    def itemsize(self) -> int:
        return (4, 2, 1, 4, 1, 1, 1, 2, 8)[self]


# Ingot's numbers, by DataType.
INGOT_TYPES = (1, 10, 3, 6, 9, 2, 17, 16, 7)

BuilderFlag = enumeration(
    "BuilderFlag",
    """FP16 INT8 DEBUG GPU_FALLBACK STRICT_TYPES REFIT DISABLE_TIMING_CACHE TF32 SPARSE_WEIGHTS SAFETY_SCOPE
    OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS DIRECT_IO REJECT_EMPTY_ALGORITHMS ENABLE_TACTIC_HEURISTIC
    VERSION_COMPATIBLE EXCLUDE_LEAN_RUNTIME FP8 ERROR_ON_TIMING_CACHE_MISS BF16 DISABLE_COMPILATION_CACHE STRIP_PLAN""",
)
LayerType = enumeration(
    "LayerType",
    """ONNX_NODE ACTIVATION CAST CONCATENATION CONSTANT CONVOLUTION DECONVOLUTION DEQUANTIZE ELEMENTWISE GATHER IDENTITY
    MATRIX_MULTIPLY NORMALIZATION POOLING QUANTIZE REDUCE RESIZE SCALE SELECT SHAPE SHUFFLE SLICE SOFTMAX TOPK UNARY""",
)
CalibrationAlgoType = enumeration(
    "CalibrationAlgoType", "LEGACY_CALIBRATION ENTROPY_CALIBRATION ENTROPY_CALIBRATION_2 MINMAX_CALIBRATION"
)
DeviceType = enumeration("DeviceType", "GPU DLA")
EngineCapability = enumeration("EngineCapability", "STANDARD SAFETY DLA_STANDALONE")
ExecutionContextAllocationStrategy = enumeration(
    "ExecutionContextAllocationStrategy", "STATIC ON_PROFILE_CHANGE USER_MANAGED"
)
HardwareCompatibilityLevel = enumeration("HardwareCompatibilityLevel", "NONE AMPERE_PLUS SAME_COMPUTE_CAPABILITY")
LayerInformationFormat = enumeration("LayerInformationFormat", "ONELINE JSON")
MemoryPoolType = enumeration("MemoryPoolType", "WORKSPACE DLA_MANAGED_SRAM DLA_LOCAL_DRAM DLA_GLOBAL_DRAM TACTIC_DRAM")
NetworkDefinitionCreationFlag = enumeration("NetworkDefinitionCreationFlag", "EXPLICIT_BATCH STRONGLY_TYPED")
OnnxParserFlag = enumeration("OnnxParserFlag", "NATIVE_INSTANCENORM")
PreviewFeature = enumeration("PreviewFeature", "PROFILE_SHARING_0806 ALIASED_PLUGIN_IO_10_03")
ProfilingVerbosity = enumeration("ProfilingVerbosity", "LAYER_NAMES_ONLY NONE DETAILED")
TacticSource = enumeration("TacticSource", "CUBLAS CUBLAS_LT CUDNN EDGE_MASK_CONVOLUTIONS JIT_CONVOLUTIONS")
TensorFormat = enumeration("TensorFormat", "LINEAR CHW2 HWC8 CHW4 CHW16 CHW32 DHWC8 CDHW32 HWC")
TensorIOMode = enumeration("TensorIOMode", "NONE INPUT OUTPUT")
TensorLocation = enumeration("TensorLocation", "DEVICE HOST")


def type_of(name: str, ingot_type: int) -> DataType:
    if ingot_type not in INGOT_TYPES:
        raise UnsupportedError(f'TensorRT has no DataType for the elements of "{name}"')
    return DataType(INGOT_TYPES.index(ingot_type))


def nptype(dtype: DataType) -> type[np.generic]:
    return numpy_type(INGOT_TYPES[dtype]).type


def volume(shape: Iterable[int]) -> int:
    return math.prod(shape)


class Dims(list[int]):
    """Like a tuple, but it can be changed."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return repr(tuple(self))


class Scoped:
    """Older programs hold these in `with`, which ends nothing."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class IHostMemory(bytes, Scoped):
    @property
    def nbytes(self) -> int:
        return len(self)


class ILogger(Scoped):
    Severity = enumeration("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE")
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = Severity

    def log(self, severity: int, msg: str) -> None:
        raise NotImplementedError


class Logger(ILogger):
    def __init__(self, min_severity: int = ILogger.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: int, msg: str) -> None:
        if severity <= self.min_severity:
            print(f"[TRT] [{'FEWIV'[severity]}] {msg}", file=sys.stderr)


def attempt(logger: ILogger, on_failure: Failure, action: Callable[[], Result]) -> Result | Failure:
    """TensorRT's functions log their failures, and return None or False."""
    try:
        return action()
    except Error as error:
        logger.log(ILogger.ERROR, str(error))
        return on_failure


class IInt8Calibrator:
    def get_algorithm(self) -> int:
        raise NotImplementedError

    def get_batch(self, names: list[str]) -> Sequence[int] | None:
        """The address of each input's next batch, or None."""
        raise NotImplementedError

    def read_calibration_cache(self) -> bytes | None:
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        pass


def calibrator_base(name: str, algorithm: int) -> Any:
    return type(name, (IInt8Calibrator,), {"get_algorithm": lambda _: algorithm, "__module__": "ingot.tensorrt"})


IInt8LegacyCalibrator = calibrator_base("IInt8LegacyCalibrator", CalibrationAlgoType.LEGACY_CALIBRATION)
IInt8EntropyCalibrator = calibrator_base("IInt8EntropyCalibrator", CalibrationAlgoType.ENTROPY_CALIBRATION)
IInt8EntropyCalibrator2 = calibrator_base("IInt8EntropyCalibrator2", CalibrationAlgoType.ENTROPY_CALIBRATION_2)
IInt8MinMaxCalibrator = calibrator_base("IInt8MinMaxCalibrator", CalibrationAlgoType.MINMAX_CALIBRATION)


class IOutputAllocator:
    def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int:
        raise NotImplementedError

    def reallocate_output_async(self, tensor_name: str, memory: int, size: int, alignment: int, stream: int) -> int:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        pass


class IProfiler:
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise NotImplementedError


class IStreamReader:
    def read(self, size: int) -> bytes:
        raise NotImplementedError
