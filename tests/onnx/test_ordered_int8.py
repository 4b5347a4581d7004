"""What onnxruntime's transformer optimiser makes of a Q/DQ BERT layer gives that layer's results.

onnxruntime runs those operators only on a GPU, so the model from before the optimiser is the oracle.
"""

import numpy as np
import onnx
import pytest
from oracle import open_oracle, parse
from runtime import Model

WIDTH, HEADS = 32, 4


class Layer:
    def __init__(self):
        self.nodes = []
        self.generator = np.random.default_rng(0)
        self.weights = {"zero": np.int8(0), "heads": np.array([0, 0, HEADS, 8]), "merged": np.array([0, 0, WIDTH])}

    def constant(self, value):
        name = f"w{len(self.weights)}"
        self.weights[name] = value
        return name

    def floats(self, *shape, mean=0.0):
        return self.constant(self.generator.normal(mean, 0.2, shape).astype(np.float32))

    def add(self, operator, *inputs):
        self.nodes.append(f"v{len(self.nodes)} = {operator}({', '.join(inputs)})")
        return f"v{len(self.nodes) - 1}"

    def rounded(self, x, largest):
        scale = self.constant(np.float32(largest / 127))
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, scale, "zero"), scale, "zero")

    def dense(self, x, depth, width):
        codes = self.constant(self.generator.integers(-127, 128, (depth, width), np.int8))
        scales = self.constant(self.generator.uniform(1e-3, 3e-3, width).astype(np.float32))
        weights = self.add("DequantizeLinear <axis = 1>", codes, scales, self.constant(np.zeros(width, np.int8)))
        return self.add("Add", self.floats(width), self.add("MatMul", x, weights))

    def norm(self, x):
        return self.rounded(self.add("LayerNormalization", x, self.floats(WIDTH, mean=1), self.floats(WIDTH)), 4)

    def heads(self, x, order):
        split = self.add("Reshape", self.rounded(self.dense(x, WIDTH, WIDTH), 4), "heads")
        return self.add(f"Transpose <perm = {order}>", split)

    def penalties(self):
        rows = self.add("Unsqueeze", "mask", self.constant(np.array([1])))
        shown = self.add("Cast <to = 1>", self.add("Unsqueeze", rows, self.constant(np.array([2]))))
        return self.add("Mul", self.add("Sub", self.constant(np.float32(1)), shown), self.constant(np.float32(-10000)))

    def attention(self, x):
        products = self.rounded(self.add("MatMul", self.heads(x, [0, 2, 1, 3]), self.heads(x, [0, 2, 3, 1])), 12)
        scores = self.add("Add", self.add("Div", products, self.constant(np.float32(8**0.5))), self.penalties())
        weights = self.rounded(self.add("Softmax <axis = 3>", scores), 1)
        mixed = self.rounded(self.add("MatMul", weights, self.heads(x, [0, 2, 1, 3])), 3)
        return self.add("Reshape", self.add("Transpose <perm = [0, 2, 1, 3]>", mixed), "merged")

    def model(self):
        x = self.rounded("x", 4)
        x = self.norm(self.rounded(self.add("Add", self.dense(self.attention(x), WIDTH, WIDTH), x), 6))
        inner = self.rounded(self.add("com.microsoft.Gelu", self.rounded(self.dense(x, WIDTH, 48), 4)), 4)
        y = self.norm(self.rounded(self.add("Add", self.dense(inner, 48, WIDTH), x), 6))
        ports = f"(float[n,t,{WIDTH}] x, int64[n,t] mask) => (float[n,t,{WIDTH}] y)"
        model = parse(f"{ports} {{ {' '.join(self.nodes)} y = Relu({y}) }}")
        for name, value in self.weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return model


def test_an_optimised_layer_gives_the_same_results(device):
    bert = pytest.importorskip("onnxruntime.transformers.onnx_model_bert")
    oracle = open_oracle(Layer().model())
    optimiser = bert.BertOnnxModel(Layer().model(), HEADS, WIDTH)
    options = bert.FusionOptions("bert")
    options.enable_shape_inference = False  # It needs SymPy.
    optimiser.optimize(options)
    optimiser.topological_sort()
    made = {node.op_type for node in optimiser.model.graph.node}
    assert made >= {"QOrderedAttention", "QOrderedGelu", "QOrderedLayerNormalization", "QOrderedMatMul"}

    x = np.random.default_rng(1).normal(size=(2, 9, WIDTH)).astype(np.float32)
    mask = (np.arange(9) < [[9], [5]]).astype(np.int64)
    (expected,) = oracle.run(None, {"x": x, "mask": mask})
    mask_type = onnx.helper.tensor_dtype_to_np_dtype(optimiser.model.graph.input[1].type.tensor_type.elem_type)
    with Model(optimiser.model, device) as ingot:
        (found,) = ingot(x, mask.astype(mask_type))
    # A value near a half may round the other way, which is a step of 1% of the range.
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)
