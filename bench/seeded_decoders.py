"""Llama-shaped decoders with seeded weights, in PyTorch and as onnxruntime-genai's model builder spells them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn import functional

VOCABULARY, HEADS, KV_HEADS, BLOCK, POSITIONS = 128256, 32, 8, 32, 4096
#: Each size has a number of layers, a width and an inner width.
SIZES = {"tiny": (2, 256, 512), "1b": (16, 2048, 8192), "8b": (32, 4096, 14336)}


@dataclass
class Matrix:
    """The weights lie on the grid of their 4-bit codes, so both forms are the same model."""

    weight: Tensor
    codes: Tensor
    scales: Tensor


def matrix(outputs: int, inputs: int) -> Matrix:
    codes = (torch.randn(outputs, inputs // BLOCK, BLOCK) * 2.5).round().clamp(-8, 7)
    scales = ((torch.rand(outputs, inputs // BLOCK, 1) + 0.5) * 0.25 / inputs**0.5).half()
    return Matrix((codes.half() * scales).flatten(1), (codes + 8).to(torch.uint8), scales)


class Decoder:
    def __init__(self, size: str, context: int) -> None:
        depth, width, inner = SIZES[size]
        self.head = width // HEADS
        self.embedding, self.output = torch.randn(VOCABULARY, width).half(), matrix(VOCABULARY, width)
        self.gains = [(1 + 0.1 * torch.randn(width)).half() for _ in range(2 * depth + 1)]
        shapes = [
            ((HEADS + 2 * KV_HEADS) * self.head, width),
            (width, width),
            (inner, width),
            (inner, width),
            (width, inner),
        ]
        self.layers = [[matrix(*shape) for shape in shapes] for _ in range(depth)]
        angles = torch.outer(torch.arange(POSITIONS), 500000.0 ** -(torch.arange(0, self.head, 2) / self.head))
        self.cos, self.sin = angles.cos().half(), angles.sin().half()
        self.cache = torch.zeros(depth, 2, 1, KV_HEADS, context, self.head, dtype=torch.half)

    def __call__(self, ids: Tensor, places: Tensor) -> Tensor:
        def rotated(x: Tensor) -> Tensor:
            (a, b), cos, sin = x.chunk(2, -1), self.cos[places], self.sin[places]
            return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

        def norm(x: Tensor, number: int) -> Tensor:
            return functional.rms_norm(x, x.shape[-1:], self.gains[number], 1e-5)

        x = self.embedding[ids]
        seen = (torch.arange(self.cache.shape[4], device=ids.device) <= places[:, None])[None, None]
        for number, (qkv, out, gate, up, down) in enumerate(self.layers):
            heads = (norm(x, 2 * number) @ qkv.weight.T).unflatten(2, (-1, self.head)).transpose(1, 2)
            q, k, v = heads.split([HEADS, KV_HEADS, KV_HEADS], 1)
            q, k = rotated(q), rotated(k)
            keys, values = self.cache[number]
            keys[:, :, places], values[:, :, places] = k, v
            if ids.shape[1] > 1:
                y = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            else:
                # The heads that share a key are rows of one attention.
                y = functional.scaled_dot_product_attention(q.view(1, KV_HEADS, -1, self.head), keys, values, seen)
            x = x + y.reshape(q.shape).transpose(1, 2).flatten(2) @ out.weight.T
            h = norm(x, 2 * number + 1)
            x = x + (functional.silu(h @ gate.weight.T) * (h @ up.weight.T)) @ down.weight.T
        return norm(x, -1) @ self.output.weight.T


def write_onnx(model: Decoder, int4: bool, path: Path) -> None:
    graph = helper.make_graph([], "decoder", [], [])
    data = path.with_suffix(".data").open("wb")

    def constant(x: Tensor) -> str:
        array, name = x.contiguous().cpu().numpy(), f"weight_{len(graph.initializer)}"
        tensor = graph.initializer.add(
            name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype)
        )
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": Path(data.name).name, "offset": data.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        data.write(array.data)
        return name

    def op(kind: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        domain, _, kind = kind.rpartition(".")
        outputs = outputs or (f"value_{len(graph.node)}",)
        graph.node.append(
            helper.make_node(kind, inputs, outputs, f"{kind}_{len(graph.node)}", domain=domain, **attributes)
        )
        return outputs[0]

    def product(x: str, m: Matrix) -> str:
        if not int4:
            return op("MatMul", x, constant(m.weight.T))
        packed, (n, k) = m.codes[..., 0::2] | m.codes[..., 1::2] << 4, m.weight.shape
        return op(
            "com.microsoft.MatMulNBits",
            x,
            constant(packed),
            constant(m.scales.flatten()),
            K=k,
            N=n,
            bits=4,
            block_size=BLOCK,
        )

    def add_and_norm(stream: str, x: str, number: int) -> tuple[str, str]:
        outputs = (f"normed_{number}", "", "", f"stream_{number}")
        op(
            "com.microsoft.SkipSimplifiedLayerNormalization",
            stream,
            x,
            constant(model.gains[number]),
            outputs=outputs,
            epsilon=1e-5,
        )
        return outputs[0], outputs[3]

    graph.input.append(helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "new"]))
    graph.input.append(helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"]))
    graph.output.append(helper.make_tensor_value_info("logits", TensorProto.FLOAT16, ["batch", "new", VOCABULARY]))
    one, first = (op("Constant", value=numpy_helper.from_array(np.array(value))) for value in ([1], 1))
    last = op("Cast", op("Sub", op("ReduceSum", "attention_mask", one), one), to=TensorProto.INT32)
    total = op("Cast", op("Gather", op("Shape", "attention_mask"), first), to=TensorProto.INT32)
    stream, angles = op("Gather", constant(model.embedding), "input_ids"), (constant(model.cos), constant(model.sin))
    x = op("SimplifiedLayerNormalization", stream, constant(model.gains[0]), epsilon=1e-5)
    for number, (qkv, out, gate, up, down) in enumerate(model.layers):
        past, present = (
            [f"{when}.{number}.{part}" for part in ("key", "value")] for when in ("past_key_values", "present")
        )
        for ports, names, length in ((graph.input, past, "past"), (graph.output, present, "total")):
            ports.extend(
                helper.make_tensor_value_info(n, TensorProto.FLOAT16, ["batch", KV_HEADS, length, model.head])
                for n in names
            )
        y = op("com.microsoft.GroupQueryAttention", product(x, qkv), "", "", *past, last, total, *angles,
               outputs=(f"attended_{number}", *present),
               num_heads=HEADS, kv_num_heads=KV_HEADS, do_rotary=1)  # fmt: skip
        x, stream = add_and_norm(stream, product(y, out), 2 * number + 1)
        gated = product(x, gate)
        y = product(op("Mul", op("Mul", gated, op("Sigmoid", gated)), product(x, up)), down)
        x, stream = add_and_norm(stream, y, 2 * number + 2)
    op("Identity", product(x, model.output), outputs=("logits",))
    data.close()
    onnx.save(
        helper.make_model(
            graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        ),
        path,
    )
