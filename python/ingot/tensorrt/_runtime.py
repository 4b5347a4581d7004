import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._errors import InvalidError
from ._basics import (
    INGOT_TYPES,
    DataType,
    Dims,
    EngineCapability,
    IHostMemory,
    ILogger,
    IOutputAllocator,
    IProfiler,
    IStreamReader,
    LayerInformationFormat,
    ProfilingVerbosity,
    Scoped,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    attempt,
    type_of,
    volume,
)
from ._device import device_options, read_buffer

#: The least, the usual and the largest shape of each dynamic input.
Profile = dict[str, list[list[int]]]
#: A binding's number, or a tensor's name.
Key = int | str


def narrowed(name: str, shape: Sequence[int], profiles: Sequence[Profile]) -> list[int]:
    """An input's shape, with the dynamic sizes that every profile holds to one value filled in."""
    bounds = [bound for profile in profiles for bound in profile.get(name, [shape])] or [shape]
    return [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*bounds, strict=True)]


def read_note(text: str) -> dict[str, Any]:
    """Somebody else's text gives an empty note."""
    try:
        return dict(json.loads(text)["tensorrt"])
    except (ValueError, LookupError, TypeError):
        return {}


def kernel_name(kernel: dict[str, Any]) -> str:
    return " + ".join(kernel["layers"]) or str(kernel["operation"])


@dataclass(eq=False)
class Port:
    name: str
    is_input: bool
    #: Among the inputs or among the outputs.
    index: int
    dtype: DataType
    #: Without an implicit batch, which `batch` is: one size, which may be -1, or none.
    shape: list[int]
    batch: list[int]


class ICudaEngine(Scoped):
    refittable = False
    engine_capability = EngineCapability.STANDARD
    profiling_verbosity = ProfilingVerbosity.DETAILED

    def __init__(self, handle: _core.Engine, logger: ILogger) -> None:
        self._handle = handle
        self._logger = logger
        note = read_note(handle.note())
        self._profiles: list[Profile] = note.get("profiles") or [{}]
        self.name: str = note.get("name", "")
        # Only C++ builds these.
        self.has_implicit_batch_dimension = bool(note.get("max_batch"))
        self.max_batch_size: int = note.get("max_batch") or 1
        self._inputs = self._ports_of(handle.inputs(), is_input=True)
        self._outputs = self._ports_of(handle.outputs(), is_input=False)
        self._ports = self._inputs + self._outputs
        self._bindings = [
            f"{port.name} [profile {profile}]" if profile else port.name
            for profile in range(len(self._profiles))
            for port in self._ports
        ]
        self._by_name = dict(zip(self._bindings, self._ports * len(self._profiles), strict=True))
        self.num_io_tensors = len(self._ports)
        self.num_bindings = len(self._bindings)
        self.num_optimization_profiles = len(self._profiles)
        self._sized_by_data = self._find_sized_by_data()
        if any(-1 in port.shape for port in self._outputs):
            # Where the profiles leave the inputs no freedom, the outputs have none either.
            context = IExecutionContext(self)
            for port in self._outputs:
                port.shape = list(context.get_tensor_shape(port.name))

    def _ports_of(self, values: list[_core.Value], is_input: bool) -> list[Port]:
        ports = []
        hidden = int(self.has_implicit_batch_dimension)
        for index, value in enumerate(values):
            shape = narrowed(value.name, value.shape[hidden:], self._profiles if is_input else [])
            ports.append(
                Port(value.name, is_input, index, type_of(value.name, value.type), shape, value.shape[:hidden])
            )
        return ports

    def _find_sized_by_data(self) -> set[Port]:
        context = _core.Context(self._handle)
        for port in self._inputs:
            context.set_input_shape(port.index, self._handle.default_shape(port.index))
        return {port for port in self._outputs if -1 in port.shape and -1 in context.output_shape(port.index)}

    def _port(self, key: Key) -> Port:
        port = self._by_name.get(key if isinstance(key, str) else self.get_binding_name(key) or "")
        if port is None:
            raise InvalidError(f"the engine has no tensor {key!r}: it has {[port.name for port in self._ports]}")
        return port

    def _kernels(self) -> list[dict[str, Any]]:
        return list(json.loads(self._handle.describe())["plans"][0]["kernels"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._bindings)

    def __len__(self) -> int:
        return self.num_bindings

    def __getitem__(self, key: Key) -> Key:
        return self.get_binding_index(key) if isinstance(key, str) else self._bindings[key]

    @property
    def num_layers(self) -> int:
        return len(self._kernels())

    @property
    def device_memory_size(self) -> int:
        """For the usual shapes. A context always has memory of its own."""
        return int(max(plan["arena_bytes"] for plan in json.loads(self._handle.describe())["plans"]))

    device_memory_size_v2 = device_memory_size

    def serialize(self) -> IHostMemory:
        return IHostMemory(self._handle.serialize())

    def create_execution_context(self, strategy: int = 0) -> "IExecutionContext | None":
        return attempt(self._logger, None, lambda: IExecutionContext(self))

    def create_engine_inspector(self) -> "EngineInspector":
        return EngineInspector(self)

    def get_binding_name(self, index: int) -> str | None:
        return self._bindings[index] if 0 <= index < self.num_bindings else None

    def get_binding_index(self, name: str) -> int:
        return self._bindings.index(name) if name in self._by_name else -1

    def binding_is_input(self, key: Key) -> bool:
        return self._port(key).is_input

    def get_tensor_mode(self, name: str) -> Any:
        if name not in self._by_name:
            return TensorIOMode.NONE
        return TensorIOMode.INPUT if self.binding_is_input(name) else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name: Key) -> DataType:
        return self._port(name).dtype

    def get_tensor_shape(self, name: Key) -> Dims:
        return Dims(self._port(name).shape)

    def get_tensor_profile_shape(self, name: Key, profile_index: int) -> list[Dims]:
        port = self._port(name)
        if not port.is_input:
            return []
        usual = self._handle.default_shape(port.index) if -1 in port.shape else port.shape
        return [Dims(shape) for shape in self._profiles[profile_index].get(port.name, [usual] * 3)]

    def get_profile_shape(self, profile_index: int, binding: Key) -> list[Dims]:
        return self.get_tensor_profile_shape(binding, profile_index)

    get_tensor_name = get_binding_name
    get_binding_dtype = get_tensor_dtype
    get_binding_shape = get_tensor_shape

    # Every tensor is dense, row-major and on the device, even one that holds sizes.

    def get_tensor_format(self, name: Key, profile_index: int = 0) -> Any:
        return TensorFormat.LINEAR

    def get_tensor_location(self, name: Key) -> Any:
        return TensorLocation.DEVICE

    def is_shape_inference_io(self, name: Key) -> bool:
        return False

    is_shape_binding = is_shape_inference_io


class EngineInspector:
    """A layer here is one of Ingot's kernels."""

    def __init__(self, engine: ICudaEngine) -> None:
        self.execution_context: IExecutionContext | None = None
        self._bindings = list(engine)
        self._layers = [
            {
                "Name": kernel_name(kernel),
                "LayerType": kernel["operation"],
                "TacticName": kernel["tactic"],
                "Inputs": list(map(self._operand, kernel["inputs"])),
                "Outputs": list(map(self._operand, kernel["outputs"])),
            }
            for kernel in engine._kernels()
        ]

    @staticmethod
    def _operand(operand: dict[str, Any]) -> dict[str, Any]:
        sizes = [size if isinstance(size, int) else -1 for size in operand["shape"]]
        return {"Dimensions": sizes, "Format/Datatype": operand["type"]}

    def get_layer_information(self, layer_index: int, format: int) -> str:
        layer = self._layers[layer_index]
        return json.dumps(layer) if format == LayerInformationFormat.JSON else str(layer["Name"])

    def get_engine_information(self, format: int) -> str:
        if format == LayerInformationFormat.JSON:
            return json.dumps({"Layers": self._layers, "Bindings": self._bindings})
        return "\n".join(["Layers:", *(str(layer["Name"]) for layer in self._layers), "", "Bindings:", *self._bindings])


class IExecutionContext(Scoped):
    all_shape_inputs_specified = True

    def __init__(self, engine: ICudaEngine) -> None:
        self.engine = engine
        self.name = ""
        self.active_optimization_profile = 0
        self.profiler: IProfiler | None = None
        self._handle = _core.Context(engine._handle)
        self._batch = 1
        self._shapes: dict[Port, list[int]] = {}
        self._addresses: dict[Port, int] = {}
        self._allocators: dict[Port, IOutputAllocator] = {}
        for port in engine._inputs:
            if -1 not in port.shape:
                self._give_shape(port, port.shape)

    def _try(self, action: Any, *arguments: Any) -> bool:
        return attempt(self.engine._logger, False, lambda: action(*arguments) is None)

    def _whole_shape(self, port: Port, shape: list[int]) -> list[int]:
        return [self._batch if size < 0 else size for size in port.batch] + shape

    def _give_shape(self, port: Port, shape: list[int]) -> None:
        self._handle.set_input_shape(port.index, self._whole_shape(port, shape))
        self._shapes[port] = shape

    def _set_shape(self, key: Key, shape: list[int]) -> None:
        port = self.engine._port(key)
        if not port.is_input:
            raise InvalidError(f'only an input\'s shape can be set, and "{port.name}" is an output')
        # Ingot could run it, but the program has sized its buffers by the profile.
        least, _, most = self.engine._profiles[self.active_optimization_profile].get(port.name, [shape] * 3)
        if not all(low <= size <= high for low, size, high in zip(least, shape, most, strict=False)):
            raise InvalidError(f'the profile takes input "{port.name}" from {least} to {most}, and not as {shape}')
        self._give_shape(port, shape)

    def set_optimization_profile_async(self, profile_index: int, stream_handle: int) -> bool:
        if is_known := 0 <= profile_index < self.engine.num_optimization_profiles:
            self.active_optimization_profile = profile_index
        return is_known

    def set_input_shape(self, name: Key, shape: Sequence[int]) -> bool:
        return self._try(self._set_shape, name, [int(size) for size in shape])

    def infer_shapes(self) -> list[str]:
        return [port.name for port in self.engine._inputs if port not in self._shapes]

    @property
    def all_binding_shapes_specified(self) -> bool:
        return not self.infer_shapes()

    def get_tensor_shape(self, name: Key) -> Dims:
        port = self.engine._port(name)
        if port.is_input or -1 not in port.shape or self.infer_shapes():
            return Dims(self._shapes.get(port, port.shape))
        return Dims(self._handle.output_shape(port.index)[len(port.batch) :])

    def get_tensor_strides(self, name: Key) -> Dims:
        shape = self.get_tensor_shape(name)
        return Dims(volume(shape[axis + 1 :]) for axis in range(len(shape)))

    set_binding_shape = set_input_shape
    get_binding_shape = get_tensor_shape
    get_strides = get_tensor_strides

    def set_tensor_address(self, name: str, memory: int) -> bool:
        return self._try(lambda: self._addresses.update({self.engine._port(name): int(memory or 0)}))

    def get_tensor_address(self, name: str) -> int:
        return self._addresses.get(self.engine._port(name), 0)

    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator) -> bool:
        return self._try(lambda: self._allocators.update({self.engine._port(name): output_allocator}))

    def execute_async_v3(self, stream_handle: int) -> bool:
        return self._try(self._launch, int(stream_handle or 0))

    def execute_async(self, batch_size: int = 1, bindings: Sequence[int] = (), stream_handle: int = 0) -> bool:
        return self._try(self._bind, batch_size, bindings) and self.execute_async_v3(stream_handle)

    def execute(self, batch_size: int = 1, bindings: Sequence[int] = ()) -> bool:
        return self.execute_async(batch_size, bindings) and self._try(self.engine._handle.synchronize, 0)

    def execute_async_v2(self, bindings: Sequence[int], stream_handle: int) -> bool:
        return self.execute_async(1, bindings, stream_handle)

    def execute_v2(self, bindings: Sequence[int]) -> bool:
        return self.execute(1, bindings)

    def _bind(self, batch: int, bindings: Sequence[int]) -> None:
        ports = self.engine._ports
        # Release 10 passes one address for each tensor, and earlier ones pass those of every profile.
        own = bindings if len(bindings) == len(ports) else bindings[self.active_optimization_profile * len(ports) :]
        if len(own) < len(ports):
            raise InvalidError(f"the engine has {len(ports)} bindings, but {len(own)} were given")
        self._addresses = {port: int(address or 0) for port, address in zip(ports, own, strict=False)}
        if self.engine.has_implicit_batch_dimension:
            if not 1 <= batch <= self.engine.max_batch_size:
                raise InvalidError(f"the batch must be 1 to {self.engine.max_batch_size}, but is {batch}")
            self._batch = batch

    def _launch(self, stream: int) -> None:
        if missing := self.infer_shapes():
            raise InvalidError(f"the inputs {missing} need shapes: call set_input_shape")
        for port in self.engine._outputs:
            if port in self.engine._sized_by_data and port not in self._allocators:
                raise InvalidError(f'the size of output "{port.name}" depends on data: call set_output_allocator')

        def allocate(output: int, shape: list[int]) -> int:
            port = self.engine._outputs[output]
            address = self._addresses.get(port, 0)
            size = volume(shape) * port.dtype.itemsize
            if allocator := self._allocators.get(port):
                address = allocator.reallocate_output_async(port.name, address, max(size, 1), 256, stream)
                allocator.notify_shape(port.name, Dims(shape[len(port.batch) :]))
            elif size and not address:
                raise InvalidError(f'output "{port.name}" has no address and no allocator')
            return int(address or 0)

        shapes = [self._whole_shape(port, self._shapes[port]) for port in self.engine._inputs]
        addresses = [self._addresses.get(port, 0) for port in self.engine._inputs]
        self._handle.enqueue(shapes, addresses, allocate, stream)
        if self.profiler:
            self.engine._handle.synchronize(stream)
            inputs = list(
                map(read_buffer, addresses, [INGOT_TYPES[port.dtype] for port in self.engine._inputs], shapes)
            )
            for kernel in json.loads(_core.Context(self.engine._handle).profile(inputs, 1))["kernels"]:
                self.profiler.report_layer_time(kernel_name(kernel), kernel["ms"])


class Runtime(Scoped):
    num_DLA_cores = 0

    def __init__(self, logger: ILogger) -> None:
        self.logger = logger
        self.DLA_core = -1
        self.engine_host_code_allowed = False

    def deserialize_cuda_engine(self, serialized_engine: Any) -> ICudaEngine | None:
        """From bytes or an IStreamReader."""
        if isinstance(reader := serialized_engine, IStreamReader):
            serialized_engine = b"".join(iter(lambda: bytes(reader.read(1 << 24)), b""))
        if self.DLA_core >= 0:
            self.logger.log(ILogger.WARNING, "Ingot does not run on a DLA, so the engine uses the GPU")
        data = np.frombuffer(serialized_engine, np.uint8)
        options = device_options(self.logger)
        return attempt(self.logger, None, lambda: ICudaEngine(_core.Engine.load_memory(data, options), self.logger))
