"""Where TensorRT's runtime, engines and contexts look different from Python."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._errors import InvalidError
from . import _native, _release
from ._interfaces import ILogger, IStreamReader, IStreamReaderV2
from ._values import Dims, extends

#: A binding's number, or a tensor's name.
Key = int | str
PIECE_BYTES = 1 << 24
DEBUG_LISTENER = "the debug listener"
KNOWS_TYPES = "the script has asked for the tensors' types"


@extends("Runtime")
class Runtime:
    def __init__(self: Any, logger: ILogger) -> None:
        self._become(_native._create_runtime(logger, _release.number()))

    def deserialize_cuda_engine(self: Any, serialized_engine: Any) -> Any:
        """From bytes or a stream reader."""
        reader: Any = serialized_engine
        if isinstance(serialized_engine, IStreamReader | IStreamReaderV2):
            stream = [0] * isinstance(serialized_engine, IStreamReaderV2)
            serialized_engine = b"".join(iter(lambda: bytes(reader.read(PIECE_BYTES, *stream)), b""))
        return self._deserialize(serialized_engine)

    def get_plugin_registry(self) -> Any:
        return _native.get_plugin_registry()


@extends("Refitter")
class Refitter:
    def __init__(self: Any, engine: Any, logger: ILogger) -> None:
        refitter = _native._create_refitter(engine, logger)
        if refitter is None:
            raise InvalidError("the engine has no refittable weights: build it with BuilderFlag.REFIT")
        self._become(refitter)


@extends("OnnxParserRefitter")
class OnnxParserRefitter:
    def __init__(self: Any, refitter: Any, logger: ILogger) -> None:
        self._become(_native._create_parser_refitter(refitter, logger))


def by_binding(method: str) -> Callable[..., Any]:
    """The older form of a method that takes a tensor's name."""

    def call(self: Any, binding: Key, *others: Any, **named: Any) -> Any:
        engine = getattr(self, "engine", self)
        name = binding if isinstance(binding, str) else engine.get_binding_name(binding)
        return getattr(self, method)(name, *others, **named)

    return call


@extends("ICudaEngine")
class ICudaEngine:
    def create_execution_context(self: Any, strategy: object = None) -> Any:
        """Whatever the strategy, a context allocates only what the memory that it is given cannot hold."""
        return self.create_execution_context_without_device_memory()

    def get_tensor_dtype(self: Any, name: str) -> Any:
        self._keep(KNOWS_TYPES, True)
        return self._get_tensor_dtype(name)

    def get_tensor_profile_shape(self: Any, name: str, profile_index: int) -> list[Dims]:
        if not self.binding_is_input(name):
            return []
        return [self._profile_shape(name, profile_index, which) for which in _native.OptProfileSelector]

    def get_tensor_profile_values(self: Any, profile_index: int | str, name: int | str) -> list[list[int]]:
        # TensorRT's binding takes the index first, and its documentation the name.
        if isinstance(profile_index, str):
            profile_index, name = name, profile_index
        return [self._profile_values(name, profile_index, which) for which in _native.OptProfileSelector]

    def get_profile_shape(self: Any, profile_index: int, binding: Key) -> Any:
        return by_binding("get_tensor_profile_shape")(self, binding, profile_index)

    def get_profile_shape_input(self: Any, profile_index: int, binding: Key) -> Any:
        return by_binding("get_tensor_profile_values")(self, binding, profile_index)

    def binding_is_input(self: Any, binding: Key) -> bool:
        return bool(by_binding("get_tensor_mode")(self, binding) == _native.TensorIOMode.INPUT)

    def is_execution_binding(self: Any, binding: Key) -> bool:
        return not self.is_shape_binding(binding)

    get_binding_shape = by_binding("get_tensor_shape")
    get_binding_dtype = by_binding("get_tensor_dtype")
    get_binding_format = by_binding("get_tensor_format")
    get_binding_format_desc = by_binding("get_tensor_format_desc")
    get_binding_bytes_per_component = by_binding("get_tensor_bytes_per_component")
    get_binding_components_per_element = by_binding("get_tensor_components_per_element")
    get_binding_vectorized_dim = by_binding("get_tensor_vectorized_dim")
    get_location = by_binding("get_tensor_location")
    is_shape_binding = by_binding("is_shape_inference_io")

    def __len__(self: Any) -> Any:
        return self.num_bindings if _release.major < 10 else self.num_io_tensors

    def __iter__(self: Any) -> Iterator[str]:
        return map(self.get_binding_name, range(len(self)))

    def __getitem__(self: Any, key: Key) -> Any:
        return self.get_binding_index(key) if isinstance(key, str) else self.get_binding_name(range(len(self))[key])


@extends("IExecutionContext")
class IExecutionContext:
    engine = property(lambda self: self._owner)
    device_memory = property(None, _native.IExecutionContext._set_device_memory)

    set_binding_shape = by_binding("set_input_shape")
    get_binding_shape = by_binding("get_tensor_shape")
    get_strides = by_binding("get_tensor_strides")

    def __del__(self: Any) -> None:
        # It may yet report a failed run, so it goes before the logger does.
        self._ownership = None

    def execute_v2(self: Any, bindings: Sequence[int]) -> Any:
        return self._execute_v2(for_every_profile(self, bindings))

    def execute(self: Any, batch_size: int = 1, bindings: Sequence[int] = ()) -> Any:
        require_known_types(self.engine)
        return self._execute(batch_size, for_every_profile(self, bindings))

    def execute_async(
        self: Any, batch_size: int = 1, bindings: Sequence[int] = (), stream_handle: int = 0, input_consumed: int = 0
    ) -> Any:
        require_known_types(self.engine)
        return self._enqueue(batch_size, for_every_profile(self, bindings), stream_handle, input_consumed)

    def execute_async_v2(self: Any, bindings: Sequence[int], stream_handle: int, input_consumed: int = 0) -> Any:
        return self.execute_async(1, bindings, stream_handle, input_consumed)

    def set_debug_listener(self: Any, listener: object) -> bool:
        self._keep(DEBUG_LISTENER, listener)
        return True

    def get_debug_listener(self: Any) -> Any:
        return self._kept.get(DEBUG_LISTENER)

    def set_aux_streams(self, aux_streams: Sequence[int]) -> None:
        """A run has one stream."""


def for_every_profile(context: Any, bindings: Sequence[int]) -> list[int]:
    """Release 10 passes one address for each tensor, and earlier ones pass those of every profile."""
    count = context.engine.num_io_tensors
    first = 0 if len(bindings) == count else context.active_optimization_profile * count
    if len(bindings) < first + count:
        raise InvalidError(f"the engine needs {first + count} bindings, but {len(bindings)} were given")
    return [*bindings[first : first + count]] * int(context.engine.num_optimization_profiles)


def require_known_types(engine: Any) -> None:
    """For the calls that only releases 7 and 8 have, whose scripts take it for granted that integers are int32."""
    if KNOWS_TYPES in engine._kept:
        return
    for name in engine:
        if engine._get_tensor_dtype(name) == _native.DataType.INT64:
            raise InvalidError(
                f'the tensor "{name}" is int64, where a script for release 7 or 8 has int32: '
                f"set {_release.VARIABLE}=8, and build the engine again"
            )
    engine._keep(KNOWS_TYPES, True)
