"""TensorRT's Python module for building from ONNX and for running, on Ingot: see docs/from-tensorrt.md.

It claims release 10, and has the bindings of releases 7 and 8 too. Ingot is not affiliated with NVIDIA.
"""

# ruff: noqa: F401

import builtins
import sys

from ._basics import (
    BuilderFlag,
    CalibrationAlgoType,
    DataType,
    DeviceType,
    Dims,
    EngineCapability,
    ExecutionContextAllocationStrategy,
    HardwareCompatibilityLevel,
    IHostMemory,
    IInt8Calibrator,
    IInt8EntropyCalibrator,
    IInt8EntropyCalibrator2,
    IInt8LegacyCalibrator,
    IInt8MinMaxCalibrator,
    ILogger,
    IOutputAllocator,
    IProfiler,
    IStreamReader,
    LayerInformationFormat,
    LayerType,
    Logger,
    MemoryPoolType,
    NetworkDefinitionCreationFlag,
    OnnxParserFlag,
    PreviewFeature,
    ProfilingVerbosity,
    TacticSource,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    nptype,
    volume,
)
from ._builder import Builder, IBuilderConfig, IOptimizationProfile, ITimingCache
from ._network import ILayer, INetworkDefinition, ITensor, OnnxParser, ParserError
from ._runtime import EngineInspector, ICudaEngine, IExecutionContext, Runtime

__version__ = "10.16.0"

float32, float16, int8, int32, bool, uint8, fp8, bfloat16, int64 = DataType


def init_libnvinfer_plugins(logger: ILogger | None, namespace: str) -> builtins.bool:
    """There is nothing to do: EfficientNMS_TRT is one of Ingot's own operators."""
    return True


def register() -> None:
    """From now on, in this process, `import tensorrt` gives this module."""
    sys.modules["tensorrt"] = sys.modules[__name__]
