"""A parsed ONNX model, whose inputs and outputs may still be changed."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._errors import Error, InvalidError, UnsupportedError
from ._basics import INGOT_TYPES, DataType, Dims, ILogger, LayerType, Scoped, TensorFormat, TensorLocation, type_of

FLOAT64 = 11

OPERATORS = {
    "ACTIVATION": "Relu Sigmoid Tanh LeakyRelu Elu Selu Softsign Softplus Clip HardSigmoid",
    "CAST": "Cast",
    "CONCATENATION": "Concat",
    "CONSTANT": "Constant",
    "CONVOLUTION": "Conv",
    "DECONVOLUTION": "ConvTranspose",
    "DEQUANTIZE": "DequantizeLinear",
    "ELEMENTWISE": "Add Mul Max Min Sub Div Pow And Or Xor Equal Greater Less Sum",
    "GATHER": "Gather GatherElements GatherND",
    "IDENTITY": "Identity",
    "MATRIX_MULTIPLY": "MatMul Gemm",
    "NORMALIZATION": "LayerNormalization GroupNormalization InstanceNormalization",
    "POOLING": "MaxPool AveragePool",
    "QUANTIZE": "QuantizeLinear",
    "REDUCE": "ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean GlobalAveragePool GlobalMaxPool",
    "RESIZE": "Resize Upsample",
    "SCALE": "BatchNormalization",
    "SELECT": "Where",
    "SHAPE": "Shape",
    "SHUFFLE": "Reshape Transpose Flatten Squeeze Unsqueeze",
    "SLICE": "Slice Split",
    "SOFTMAX": "Softmax",
    "TOPK": "TopK ArgMax ArgMin",
    "UNARY": "Exp Log Sqrt Reciprocal Abs Neg Sin Cos Ceil Floor Erf Not",
}
LAYER_TYPES = {operator: LayerType[kind] for kind, operators in OPERATORS.items() for operator in operators.split()}


def item_at(items: Sequence[Any], index: int) -> Any:
    return items[index] if 0 <= index < len(items) else None


class ITensor:
    is_shape_tensor = False
    is_execution_tensor = True
    location = TensorLocation.DEVICE

    def __init__(self, network: "INetworkDefinition", name: str) -> None:
        self._network = network
        self._origin = name
        self._dtype: DataType | None = None
        self.name = name
        self.dynamic_range: tuple[float, float] | None = None
        self.allowed_formats = 1 << TensorFormat.LINEAR

    @property
    def is_network_input(self) -> bool:
        return self in self._network._input_shapes

    @property
    def is_network_output(self) -> bool:
        return self in self._network._outputs

    @property
    def dtype(self) -> DataType:
        if self._dtype is not None:
            return self._dtype
        own = self._network._declared.find(self._origin).type
        return DataType.FLOAT if own == FLOAT64 else type_of(self.name, own)

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self._dtype = dtype

    @property
    def shape(self) -> Dims:
        if self.is_network_input:
            return Dims(self._network._input_shapes[self])
        return Dims(self._network._current().find(self._origin).shape)

    @shape.setter
    def shape(self, shape: Sequence[int]) -> None:
        if not self.is_network_input:
            raise InvalidError(f'only an input\'s shape can be set, and "{self.name}" is not one')
        self._network._input_shapes[self] = list(shape)
        self._network._draft = None

    def set_dynamic_range(self, min: float, max: float) -> bool:
        if min <= max:
            self.dynamic_range = (min, max)
        return min <= max


class ILayer:
    """One node of the model."""

    def __init__(self, node: Mapping[str, Any], tensors: Mapping[str, ITensor]) -> None:
        self._origin: str = node["name"]
        self._inputs, self._outputs = (
            [tensors[name] for name in node[side] if name in tensors] for side in ("inputs", "outputs")
        )
        self._precision: DataType | None = None
        self._output_types: dict[int, DataType] = {}
        self.name = self._origin
        self.type = LAYER_TYPES.get(node["type"], LayerType.ONNX_NODE)
        self.num_inputs = len(self._inputs)
        self.num_outputs = len(self._outputs)

    def get_input(self, index: int) -> Any:
        return item_at(self._inputs, index)

    def get_output(self, index: int) -> Any:
        return item_at(self._outputs, index)

    @property
    def precision(self) -> DataType:
        return self._precision or DataType.FLOAT

    @precision.setter
    def precision(self, precision: DataType) -> None:
        self._precision = precision

    @property
    def precision_is_set(self) -> bool:
        return self._precision is not None

    def reset_precision(self) -> None:
        self._precision = None

    def set_output_type(self, index: int, dtype: DataType) -> None:
        self._output_types[index] = dtype

    def get_output_type(self, index: int) -> DataType:
        return self._output_types.get(index) or self._outputs[index].dtype

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types


def cast(network: _core.Network, value: _core.Value, ingot_type: int) -> _core.Value:
    if value.type == ingot_type:
        return value
    return network.add("", "Cast", "", [value], [_core.Attribute("to", ingot_type)], 1)[0]


class INetworkDefinition(Scoped):
    has_implicit_batch_dimension = False

    def __init__(self, flags: int) -> None:
        self.name = "Unnamed Network 0"
        self.flags = flags
        self._parse: Callable[[_core.Network], None] | None = None
        #: The model as it is written, and as it is with the input shapes now set.
        self._declared = _core.Network()
        self._draft: _core.Network | None = None
        self._input_shapes: dict[ITensor, list[int]] = {}
        self._tensors: dict[str, ITensor] = {}
        self._outputs: list[ITensor] = []
        self._layers: list[ILayer] = []

    def __getattr__(self, name: str) -> Any:
        hint = ": layers come only from OnnxParser, so export to ONNX or use ingot.Network" * name.startswith("add_")
        raise AttributeError(f"Ingot's INetworkDefinition has no {name}{hint}")

    def __iter__(self) -> Iterator[ILayer]:
        return iter(self._layers)

    def __getitem__(self, index: int) -> ILayer:
        return self._layers[index]

    @property
    def num_inputs(self) -> int:
        return len(self._input_shapes)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    @property
    def num_layers(self) -> int:
        return len(self._layers)

    def get_flag(self, flag: int) -> bool:
        return bool(self.flags >> flag & 1)

    def get_input(self, index: int) -> Any:
        return item_at(list(self._input_shapes), index)

    def get_output(self, index: int) -> Any:
        return item_at(self._outputs, index)

    def get_layer(self, index: int) -> Any:
        return item_at(self._layers, index)

    def mark_output(self, tensor: ITensor) -> None:
        if tensor not in self._outputs:
            self._outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        self._outputs = [output for output in self._outputs if output is not tensor]

    def _take(self, parse: Callable[[_core.Network], None]) -> None:
        if self._parse:
            raise UnsupportedError("the network holds a model already")
        model = _core.Network()
        parse(model)
        self._parse, self._declared, self._draft = parse, model, model
        names = [*(port.name for port in model.inputs() + model.outputs()), *model.result_names()]
        self._tensors = {name: ITensor(self, name) for name in names}
        self._input_shapes = {self._tensors[port.name]: port.shape for port in model.inputs()}
        self._outputs = [self._tensors[port.name] for port in model.outputs()]
        self._layers = [ILayer(node, self._tensors) for node in json.loads(model.describe_nodes())["nodes"]]

    def _connected(self, shapes: Mapping[ITensor, Sequence[int]]) -> _core.Network:
        """The model, on inputs of these shapes."""
        if not self._parse:
            raise InvalidError("the network is empty: parse a model into it with OnnxParser")
        network = _core.Network()
        inputs = []
        for (tensor, shape), own in zip(shapes.items(), self._declared.inputs(), strict=True):
            names = {axis: text for axis, text in enumerate(own.shape_text) if own.shape[axis] < 0}
            sizes = [names.get(axis, size) if size < 0 else size for axis, size in enumerate(shape)]
            inputs.append(cast(network, network.add_input(tensor.name, INGOT_TYPES[tensor.dtype], sizes), own.type))
        network.connect(inputs)
        self._parse(network)
        return network

    def _current(self) -> _core.Network:
        self._draft = self._draft or self._connected(self._input_shapes)
        return self._draft

    def _lower(self, shapes: Mapping[ITensor, Sequence[int]]) -> _core.Network:
        for port in [*shapes, *self._outputs]:
            if not port.allowed_formats >> TensorFormat.LINEAR & 1:
                raise UnsupportedError(f'inputs and outputs are row-major, so "{port.name}" must allow LINEAR')
            if port.dtype == DataType.INT8 != type_of(port.name, self._declared.find(port._origin).type):
                raise UnsupportedError(f'Ingot does not scale inputs and outputs, so "{port.name}" cannot be INT8')
        network = self._connected(shapes)
        for output in self._outputs:
            network.add_output(output.name, cast(network, network.find(output._origin), INGOT_TYPES[output.dtype]))
        return network


@dataclass
class ParserError:
    message: str

    def desc(self) -> str:
        return self.message

    def __str__(self) -> str:
        return self.message


class OnnxParser(Scoped):
    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self._network = network
        self._logger = logger
        self._errors: list[ParserError] = []
        #: They have no effect.
        self.flags = 0

    def parse(self, model: Any, path: str | None = None) -> bool:
        """External data is looked for beside `path`."""
        return self._take(lambda: bytes(model), path)

    def parse_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._take(Path(model).read_bytes, model)

    @property
    def num_errors(self) -> int:
        return len(self._errors)

    def get_error(self, index: int) -> Any:
        return item_at(self._errors, index)

    def clear_errors(self) -> None:
        self._errors.clear()

    def set_flag(self, flag: int) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: int) -> None:
        self.flags &= ~(1 << flag)

    def get_flag(self, flag: int) -> bool:
        return bool(self.flags >> flag & 1)

    def _take(self, read: Callable[[], bytes], path: str | os.PathLike[str] | None) -> bool:
        folder = str(Path(path).absolute().parent) if path else ""
        try:
            model = np.frombuffer(read(), np.uint8)
            self._network._take(lambda network: network.parse_memory(model, folder))
        except (Error, OSError) as error:
            self._errors.append(ParserError(f"{path}: {error}" if path else str(error)))
            self._logger.log(ILogger.ERROR, self._errors[-1].message)
            return False
        return True
