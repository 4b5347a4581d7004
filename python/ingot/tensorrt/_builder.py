import json
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._errors import InvalidError, UnsupportedError
from ._basics import (
    BuilderFlag,
    DataType,
    DeviceType,
    Dims,
    EngineCapability,
    HardwareCompatibilityLevel,
    IHostMemory,
    IInt8Calibrator,
    ILogger,
    LayerType,
    NetworkDefinitionCreationFlag,
    ProfilingVerbosity,
    Scoped,
    attempt,
)
from ._device import device_options, read_buffer
from ._network import INetworkDefinition
from ._runtime import ICudaEngine, Profile, narrowed

PRECISIONS = {
    DataType.FLOAT: "fp32",
    DataType.HALF: "fp16",
    DataType.BF16: "bf16",
    DataType.INT8: "int8",
    DataType.FP8: "fp8",
}
# By CalibrationAlgoType.
METHODS = ("percentile", "entropy", "entropy", "minmax")


class IOptimizationProfile:
    def __init__(self) -> None:
        self._shapes: Profile = {}

    def __bool__(self) -> bool:
        return all(in_order(bounds) for bounds in self._shapes.values())

    def set_shape(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        self._shapes[input] = [[int(size) for size in shape] for shape in (min, opt, max)]

    def get_shape(self, input: str) -> list[Dims]:
        return [Dims(shape) for shape in self._shapes.get(input, [])]

    def set_shape_input(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        """An input that holds sizes is like any other, and needs no bounds."""

    def _for_dynamic_inputs(self, network: INetworkDefinition) -> Profile:
        shapes = {}
        for tensor, shape in network._input_shapes.items():
            if -1 not in shape:
                continue
            bounds = shapes[tensor.name] = self._shapes.get(tensor.name, [])
            if not bounds or not in_order(bounds) or not all(fits(bound, shape) for bound in bounds):
                raise InvalidError(
                    f'input "{tensor.name}" is {shape}, so each profile needs such shapes for it, with '
                    f"min <= opt <= max, but one has {bounds or 'none'}"
                )
        return shapes


def in_order(bounds: Sequence[Sequence[int]]) -> bool:
    return len(set(map(len, bounds))) == 1 and all(
        0 <= low <= usual <= high for low, usual, high in zip(*bounds, strict=True)
    )


def fits(given: Sequence[int], shape: Sequence[int]) -> bool:
    return len(given) == len(shape) and all(own in (-1, size) for size, own in zip(given, shape, strict=True))


class ITimingCache(Scoped):
    """It holds nothing, as Ingot keeps a cache of its own."""

    def serialize(self) -> IHostMemory:
        return IHostMemory(b"Ingot keeps its own timing cache.\n")

    def combine(self, input_cache: "ITimingCache", ignore_mismatch: bool) -> bool:
        return True


class IBuilderConfig(Scoped):
    def __init__(self) -> None:
        self.flags = 1 << BuilderFlag.TF32
        self.int8_calibrator: IInt8Calibrator | None = None
        self.default_device_type = DeviceType.GPU
        self.DLA_core = -1
        self.engine_capability = EngineCapability.STANDARD
        self._profiles: list[IOptimizationProfile] = []
        self._calibration_profile: IOptimizationProfile | None = None

        # The rest only tune TensorRT, and have no effect.
        self.max_workspace_size = 0
        self.builder_optimization_level = 3
        self.avg_timing_iterations = 1
        self.max_aux_streams = -1
        self.profiling_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY
        self.hardware_compatibility_level = HardwareCompatibilityLevel.NONE
        self._pool_limits: dict[int, int] = {}
        self._preview_features: dict[int, bool] = {}
        self._tactic_sources = 0

    def set_flag(self, flag: int) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: int) -> None:
        self.flags &= ~(1 << flag)

    def get_flag(self, flag: int) -> bool:
        return bool(self.flags >> flag & 1)

    @property
    def num_optimization_profiles(self) -> int:
        return len(self._profiles)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        self._profiles.append(profile)
        return len(self._profiles) - 1

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._calibration_profile = profile
        return True

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._calibration_profile

    def set_memory_pool_limit(self, pool: int, pool_size: int) -> None:
        self._pool_limits[pool] = pool_size

    def get_memory_pool_limit(self, pool: int) -> int:
        return self._pool_limits.get(pool, 0)

    def set_preview_feature(self, feature: int, enable: bool) -> None:
        self._preview_features[feature] = enable

    def get_preview_feature(self, feature: int) -> bool:
        return self._preview_features.get(feature, False)

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        self._tactic_sources = tactic_sources
        return True

    def get_tactic_sources(self) -> int:
        return self._tactic_sources

    def create_timing_cache(self, serialized_timing_cache: Any) -> ITimingCache:
        return ITimingCache()

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        return True

    def get_timing_cache(self) -> ITimingCache:
        return ITimingCache()


class Build:
    """One call that builds an engine."""

    def __init__(self, logger: ILogger, network: INetworkDefinition, config: IBuilderConfig) -> None:
        self.logger = logger
        self.network = network
        self.config = config
        self.has_scales = any(layer.type == LayerType.DEQUANTIZE for layer in network)
        self.precision = self.choose_precision()
        self.calibrator = config.int8_calibrator if self.precision == "int8" and not self.has_scales else None
        self.profiles = [profile._for_dynamic_inputs(network) for profile in config._profiles]
        own = config._calibration_profile if self.calibrator else None
        self.calibration_profiles = self.profiles[:1] if own is None else [own._for_dynamic_inputs(network)]

    def run(self) -> _core.Engine:
        self.check_requests()
        every_profile = self.profiles + self.calibration_profiles if self.profiles else []
        shapes = self.network._input_shapes
        lowered = self.network._lower({port: narrowed(port.name, shapes[port], every_profile) for port in shapes})
        options = device_options(self.logger).precision(self.precision)
        options.note(json.dumps({"tensorrt": {"name": self.network.name, "profiles": self.profiles}}))
        for plan, profile in enumerate(self.profiles):
            for name, (_, usual, _) in profile.items():
                options.shape(name, usual, plan)
        self.give_pins_and_ranges(options)
        calibrates = self.calibrator and self.calibrate_with(self.calibrator, lowered.inputs(), options)
        engine = _core.Engine.build(lowered, options)
        if self.calibrator and calibrates:
            self.calibrator.write_calibration_cache(memoryview(engine.calibration_cache()))
        return engine

    def check_requests(self) -> None:
        has = self.config.get_flag
        if self.config.engine_capability != EngineCapability.STANDARD or has(BuilderFlag.SAFETY_SCOPE):
            raise UnsupportedError("Ingot has no safety runtime and no DLA, so it builds only STANDARD engines")
        if has(BuilderFlag.STRIP_PLAN):
            raise UnsupportedError("an Ingot engine always holds its weights: clear BuilderFlag.STRIP_PLAN")
        if has(BuilderFlag.REFIT):
            self.logger.log(ILogger.WARNING, "Ingot cannot refit an engine, so BuilderFlag.REFIT is ignored")
        if self.config.default_device_type == DeviceType.DLA:
            if not has(BuilderFlag.GPU_FALLBACK):
                raise UnsupportedError("Ingot does not run on a DLA: set BuilderFlag.GPU_FALLBACK")
            self.logger.log(ILogger.WARNING, "Ingot does not run on a DLA, so every layer falls back to the GPU")

    def choose_precision(self) -> str:
        if self.network.get_flag(NetworkDefinitionCreationFlag.STRONGLY_TYPED):
            return "model"
        # TensorRT takes FP8 only from a model's own scales.
        names = ["INT8", *["FP8"] * self.has_scales, "FP16", "BF16", "TF32"]
        return next((name.lower() for name in names if self.config.get_flag(BuilderFlag[name])), "fp32")

    def give_pins_and_ranges(self, options: _core.Options) -> None:
        constraints = ("STRICT_TYPES", "OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS")
        if self.precision != "model" and any(self.config.get_flag(BuilderFlag[name]) for name in constraints):
            for layer in self.network:
                if (asked := layer._precision or layer._output_types.get(0)) in PRECISIONS:
                    options.pin_precision(layer._origin, PRECISIONS[asked])
        for origin, tensor in self.network._tensors.items():
            if self.precision == "int8" and tensor.dynamic_range:
                options.range(origin, max(map(abs, tensor.dynamic_range)))

    def calibrate_with(self, calibrator: IInt8Calibrator, inputs: list[_core.Value], options: _core.Options) -> bool:
        """Gives the build the calibrator's cache, or else its batches. Returns whether it is batches."""
        if cache := calibrator.read_calibration_cache():
            options.calibration_cache(bytes(cache))
            return False
        usual = {name: bounds[1] for profile in self.calibration_profiles for name, bounds in profile.items()}
        shapes = [usual.get(port.name, port.shape) for port in inputs]
        if any(-1 in shape for shape in shapes):
            raise InvalidError("the network is dynamic, so calibrating it needs a profile")

        # The library reads the arrays in place, so they are kept until the next batch.
        latest: list[_core.Tensor] = []

        def read(_: int) -> list[_core.Tensor]:
            addresses = calibrator.get_batch([port.name for port in inputs])
            if not addresses:
                return []
            if len(addresses) != len(inputs):
                raise InvalidError(f"the calibrator gave {len(addresses)} addresses for {len(inputs)} inputs")
            latest[:] = map(read_buffer, map(int, addresses), [port.type for port in inputs], shapes)
            return latest

        options.calibration_method(METHODS[calibrator.get_algorithm()]).samples(read, 0)
        return True


class Builder(Scoped):
    platform_has_fast_fp16 = True
    platform_has_fast_int8 = True
    platform_has_tf32 = True
    num_DLA_cores = 0

    def __init__(self, logger: ILogger) -> None:
        self.logger = logger
        self.max_batch_size = 1

    def create_network(self, flags: int = 0) -> INetworkDefinition:
        return INetworkDefinition(flags)

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig()

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile()

    def build_engine(self, network: INetworkDefinition, config: IBuilderConfig) -> ICudaEngine | None:
        return attempt(self.logger, None, lambda: ICudaEngine(Build(self.logger, network, config).run(), self.logger))

    build_engine_with_config = build_engine

    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory | None:
        engine = self.build_engine(network, config)
        return None if engine is None else engine.serialize()
