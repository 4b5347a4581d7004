"""onnxruntime's quantisers and optimisers. Each takes a model's file, the file to write, and inputs for the model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

Feeds = list[dict[str, np.ndarray]]


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Feeds) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def dynamic(source: Path, target: Path, _: Feeds) -> None:
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)


def static(form: str, source: Path, target: Path, feeds: Feeds) -> None:
    options = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(source, target, Calibration(feeds), per_channel=True, reduce_range=True, **options)


def four_bits(source: Path, target: Path, _: Feeds) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=16, op_types_to_quantize=("MatMul", "Gather"))
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def bnb4(source: Path, target: Path, _: Feeds) -> None:
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, 16)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def transformer_optimizer(source: Path, target: Path, _: Feeds) -> None:
    from onnxruntime.transformers.optimizer import MODEL_TYPES, optimize_model

    family = source.parent.name if source.parent.name in MODEL_TYPES else "bert"
    optimize_model(str(source), family, opt_level=0).save_model_to_file(str(target))


def saved_session(source: Path, target: Path, _: Feeds) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(onnx.load(source).SerializeToString(), options, providers=["CPUExecutionProvider"])


def all_in_turn(source: Path, target: Path, feeds: Feeds) -> None:
    """As Optimum does it."""
    transformer_optimizer(source, target, feeds)
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(target, target, reduce_range=True, extra_options=options)
    saved_session(target, target, feeds)


TOOLS: dict[str, Callable[[Path, Path, Feeds], None]] = {
    "dynamic": dynamic,
    "qdq": partial(static, "QDQ"),
    "qoperator": partial(static, "QOperator"),
    "four_bits": four_bits,
    "bnb4": bnb4,
    "transformer_optimizer": transformer_optimizer,
    "saved_session": saved_session,
    "all_in_turn": all_in_turn,
}
