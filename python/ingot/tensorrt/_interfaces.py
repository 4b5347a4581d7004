"""The classes that programs derive from."""

import sys
from collections.abc import Sequence
from typing import Any

from ._values import Dims, Scoped, make_enumeration, native


class ILogger(Scoped):
    Severity = make_enumeration("Severity", "kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE")
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = Severity


class Logger(ILogger):
    def __init__(self, min_severity: int = ILogger.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: int, msg: str) -> None:
        if severity <= self.min_severity:
            print(f"[TRT] [{'FEWIV'[severity]}] {msg}", file=sys.stderr)


class IErrorRecorder:
    MAX_DESC_LENGTH = 127


class IProfiler:
    pass


class Profiler(IProfiler):
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms:g}ms")


class IProgressMonitor:
    pass


class IDebugListener:
    """No tensor can be marked for debugging, so it is never called."""


class IAlgorithmSelector:
    """Ingot chooses its own kernels, so there is nothing to give one to."""


class IStreamReader:
    pass


class IStreamReaderV2:
    pass


class IStreamWriter:
    pass


class IGpuAllocator:
    def deallocate(self: Any, memory: int) -> bool:
        self.free(memory)
        return True


class IGpuAsyncAllocator(IGpuAllocator):
    """It is always called with the default stream."""

    def allocate(self: Any, size: int, alignment: int, flags: int) -> Any:
        return self.allocate_async(size, alignment, flags, 0)

    def deallocate(self: Any, memory: int) -> Any:
        return self.deallocate_async(memory, 0)


class IOutputAllocator:
    def reallocate_output_async(
        self: Any, tensor_name: str, memory: int, size: int, alignment: int, stream: int
    ) -> Any:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        pass


class IInt8Calibrator:
    def get_batch_size(self) -> int:
        return 1

    def read_calibration_cache(self) -> bytes | None:
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        pass

    def _next_batch(self: Any, names: list[str]) -> Sequence[int]:
        addresses = self.get_batch(names) or []
        if addresses and len(addresses) != len(names):
            raise ValueError(f"the calibrator gave {len(addresses)} addresses for {len(names)} inputs")
        return addresses


class IInt8LegacyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return native().CalibrationAlgoType.LEGACY_CALIBRATION


class IInt8EntropyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return native().CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8EntropyCalibrator2(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return native().CalibrationAlgoType.ENTROPY_CALIBRATION_2


class IInt8MinMaxCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return native().CalibrationAlgoType.MINMAX_CALIBRATION


class IPluginCreatorInterface:
    pass


class IPluginCreator(IPluginCreatorInterface):
    def create_plugin(self, name: str, field_collection: Any) -> Any:
        raise NotImplementedError

    def deserialize_plugin(self, name: str, serialized_plugin: bytes) -> Any:
        raise NotImplementedError


class IPluginCreatorV3One(IPluginCreatorInterface):
    def create_plugin(self, name: str, field_collection: Any, phase: int) -> Any:
        raise NotImplementedError


class IPluginV2:
    pass


class IPluginV2Ext(IPluginV2):
    pass


class IPluginV2DynamicExt(IPluginV2Ext):
    def initialize(self) -> int:
        return 0

    def terminate(self) -> None:
        pass

    def serialize(self) -> bytes:
        return b""

    def get_workspace_size(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
        return 0


class IPluginV3:
    pass


class IPluginCapability:
    pass


class IPluginV3OneCore(IPluginCapability):
    pass


class IPluginV3OneBuild(IPluginCapability):
    def get_workspace_size(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
        return 0

    def get_valid_tactics(self) -> list[int]:
        return []


class IPluginV3OneRuntime(IPluginCapability):
    def set_tactic(self, tactic: int) -> None:
        pass


class IPluginResourceContext:
    error_recorder = gpu_allocator = None
