"""Where TensorRT's builder, network and parser look different from Python."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _native, _release
from ._interfaces import ILogger
from ._values import Dims, InvalidDims, extends


@extends("Builder")
class Builder:
    def __init__(self: Any, logger: ILogger) -> None:
        self._become(_native._create_builder(logger, _release.number()))

    def build_engine(self: Any, network: Any, config: Any) -> Any:
        return with_int32_ports(network, lambda: self.build_engine_with_config(network, config))

    def build_cuda_engine(self: Any, network: Any) -> Any:
        return with_int32_ports(network, lambda: self._build_cuda_engine(network))

    def build_serialized_network_to_stream(self: Any, network: Any, config: Any, writer: Any) -> bool:
        plan = self.build_serialized_network(network, config)
        return plan is not None and bool(writer.write(bytes(plan)) == len(plan))

    def get_plugin_registry(self) -> Any:
        return _native.get_plugin_registry()


def with_int32_ports(network: Any, build: Callable[[], Any]) -> Any:
    """For the calls that only releases 7 and 8 have. A script that makes one expects no int64."""
    inputs = map(network.get_input, range(network.num_inputs))
    outputs = map(network.get_output, range(network.num_outputs))
    wide = [port for port in (*inputs, *outputs) if port.dtype == _native.DataType.INT64]
    try:
        for port in wide:
            port.dtype = _native.DataType.INT32
        return build()
    finally:
        for port in wide:
            port.dtype = _native.DataType.INT64


@extends("IOptimizationProfile")
class IOptimizationProfile:
    def set_shape(self: Any, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        set_bounds(self._set_shape, input, min, opt, max)

    def set_shape_input(self: Any, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        set_bounds(self._set_values, input, min, opt, max)

    def get_shape(self: Any, input: str) -> list[Dims]:
        shapes = [self._get_shape(input, which) for which in _native.OptProfileSelector]
        return [shape for shape in shapes if not isinstance(shape, InvalidDims)]

    def get_shape_input(self: Any, input: str) -> list[list[int]]:
        return [values for which in _native.OptProfileSelector if (values := self._get_values(input, which))]


def set_bounds(set_bound: Callable[[str, int, Sequence[int]], bool], input: str, *bounds: Sequence[int]) -> None:
    for which, bound in zip(_native.OptProfileSelector, bounds, strict=True):
        if not set_bound(input, which, bound):
            raise RuntimeError(f'a profile cannot have {bound} as the {which.name.lower()} of "{input}"')


@extends("INetworkDefinition")
class INetworkDefinition:
    builder = property(lambda self: self._owner)

    def get_flag(self: Any, flag: int) -> bool:
        return bool(self.flags >> flag & 1)

    def __len__(self: Any) -> Any:
        return self.num_layers

    def __bool__(self) -> bool:
        return True

    def __getitem__(self: Any, index: int) -> Any:
        return self.get_layer(range(self.num_layers)[index])

    def __iter__(self: Any) -> Iterator[Any]:
        return map(self.get_layer, range(self.num_layers))


@extends("ITensor")
class ITensor:
    @property
    def dynamic_range(self: Any) -> tuple[float, float] | None:
        return (-self._range, self._range) if self._range >= 0 else None

    @dynamic_range.setter
    def dynamic_range(self: Any, bounds: Sequence[float]) -> None:
        if not self.set_dynamic_range(*bounds):
            raise ValueError(f"{bounds} is not a range")

    def get_dynamic_range(self: Any) -> Any:
        return self._range


@extends("OnnxParser")
class OnnxParser:
    def __init__(self: Any, network: Any, logger: ILogger) -> None:
        self._become(_native._create_parser(network, logger))

    def parse_with_weight_descriptors(self: Any, model: Any) -> Any:
        return self.parse(model)

    def supports_model(self: Any, model: Any, path: str | None = None) -> tuple[bool, list[tuple[list[int], bool]]]:
        supported = self.supports_model_v2(model, path)
        return supported, [(self.get_subgraph_nodes(index), True) for index in range(self.num_subgraphs)]

    def get_used_vc_plugin_libraries(self) -> list[str]:
        return []
