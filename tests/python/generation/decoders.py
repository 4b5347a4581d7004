"""Tiny seeded decoders, spelled as exporters spell them, and a plain generation loop on onnxruntime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

Arrays = dict[str, np.ndarray]

VOCABULARY, CONTEXT, WIDTH, HEADS, KEY_HEADS, HEAD, LAYERS, EXPERTS = 128, 96, 64, 4, 2, 16, 2, 4
FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64


class Writer:
    def __init__(self, prefix: str = "", opset: int = 21) -> None:
        self.graph = helper.make_graph([], "decoder", [], [])
        self.random = np.random.default_rng(0)
        self.prefix = prefix
        self.opset = opset

    def op(self, kind: str, *inputs: Any, out: Sequence[str] = (), **attributes: Any) -> str:
        """Inputs that are not names become constants."""
        domain, _, kind = kind.rpartition(".")
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        out = out or [f"{self.prefix}{kind}_{len(self.graph.node)}"]
        self.graph.node.append(helper.make_node(kind, names, out, domain=domain, **attributes))
        return out[0]

    def constant(self, value: Any) -> str:
        array = np.array(value, np.float32) if isinstance(value, float) else np.asarray(value)
        name = f"{self.prefix}constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, *shape: int, gain: float = 1.0) -> np.ndarray:
        return (gain * self.random.standard_normal(shape)).astype(np.float32)

    def codes(self, *shape: int) -> np.ndarray:
        return self.random.integers(256, size=shape, dtype=np.uint8)

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def output(self, name: str) -> str:
        self.graph.output.append(helper.make_tensor_value_info(name, FLOAT, None))
        return name

    def product(self, x: str, inputs: int, outputs: int, bits: int = 0) -> str:
        if not bits:
            return self.op("MatMul", x, self.weights(inputs, outputs, gain=inputs**-0.5))
        scales = self.weights(outputs * inputs // 32, gain=inputs**-0.5 * 4 / 2**bits)
        codes = self.codes(outputs, inputs // 32, 4 * bits)
        return self.op("com.microsoft.MatMulNBits", x, codes, scales, K=inputs, N=outputs, bits=bits, block_size=32)

    def norm(self, x: str) -> str:
        return self.op("LayerNormalization", x, 1 + self.weights(WIDTH, gain=0.1))

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, ir_version=10, opset_imports=opsets)


def feed_forward(net: Writer, x: str, bits: int = 0) -> str:
    gate, up = (net.product(x, WIDTH, 2 * WIDTH, bits) for _ in range(2))
    return net.product(net.op("Mul", net.op("Mul", gate, net.op("Sigmoid", gate)), up), 2 * WIDTH, WIDTH, bits)


def mixture_of_experts(net: Writer, x: str) -> str:
    router = net.op("Reshape", net.product(x, WIDTH, EXPERTS), [-1, EXPERTS])
    up = net.codes(EXPERTS, 2 * WIDTH, WIDTH // 2), net.weights(EXPERTS, 2 * WIDTH, gain=0.03)
    down = net.codes(EXPERTS, WIDTH, WIDTH // 2), net.weights(EXPERTS, WIDTH, gain=0.03)
    how: dict[str, Any] = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
    return net.op("com.microsoft.QMoE", x, router, *up, "", *down, **how)


def rotary_tables(net: Writer, rows: int, base: float = 100.0) -> list[str]:
    angles = np.outer(np.arange(rows), base ** -np.linspace(0, 1, HEAD // 2)).astype(np.float32)
    return [net.constant(table) for table in (np.cos(angles), np.sin(angles))]


def long_rope_tables(net: Writer, total: str, short_rows: int) -> list[str]:
    """A sequence that outgrows the short tables takes others for all its tokens."""
    branches = {"then_branch": Writer("long/"), "else_branch": Writer("short/")}
    for branch, rows, base in zip(branches.values(), (CONTEXT, short_rows), (1e5, 10.0), strict=True):
        for table in rotary_tables(branch, rows, base):
            branch.output(branch.op("Identity", table))
    graphs: dict[str, Any] = {name: branch.graph for name, branch in branches.items()}
    net.op("If", net.op("Greater", total, np.int32(short_rows)), out=["cosines", "sines"], **graphs)
    return ["cosines", "sines"]


def grouped_decoder(
    bits: int = 0,
    sinks: bool = False,
    experts: bool = False,
    short_rows: int = 0,
    batch: int | str = "batch",
    **attention: Any,
) -> onnx.ModelProto:
    """As onnxruntime-genai's builder writes one."""
    net = Writer()
    ids = net.input("input_ids", INT64, [batch, "new"])
    mask = net.input("attention_mask", INT64, [batch, "total"])
    last = net.op("Cast", net.op("Sub", net.op("ReduceSum", mask, [1]), [1]), to=INT32)
    total = net.op("Cast", net.op("Gather", net.op("Shape", mask), 1), to=INT32)
    tables = long_rope_tables(net, total, short_rows) if short_rows else rotary_tables(net, CONTEXT)
    x = net.op("Gather", net.weights(VOCABULARY, WIDTH), ids)
    for layer in range(LAYERS):
        parts = [f"{layer}.key", f"{layer}.value"]
        past = [net.input(f"past_key_values.{part}", FLOAT, [batch, KEY_HEADS, "past", "head"]) for part in parts]
        packed = net.product(net.norm(x), WIDTH, (HEADS + 2 * KEY_HEADS) * HEAD, bits)
        more = *tables, "", "", net.weights(HEADS) if sinks else ""
        out = [f"attended_{layer}", *(net.output(f"present.{part}") for part in parts)]
        how = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1, "scale": 0.6, **attention}
        y = net.op("com.microsoft.GroupQueryAttention", packed, "", "", *past, last, total, *more, out=out, **how)
        x = net.op("Add", x, net.product(y, WIDTH, WIDTH, bits))
        x = net.op("Add", x, mixture_of_experts(net, net.norm(x)) if experts else feed_forward(net, net.norm(x), bits))
    net.op("Identity", net.product(net.norm(x), WIDTH, VOCABULARY, bits), out=[net.output("logits")])
    return net.model()


def heads_of(net: Writer, x: str) -> str:
    return net.op("Transpose", net.op("Reshape", net.product(x, WIDTH, WIDTH), [0, 0, HEADS, HEAD]), perm=[0, 2, 1, 3])


def attend(net: Writer, x: str, keys: str, values: str, mask: str = "") -> str:
    scores = net.op("Mul", net.op("MatMul", heads_of(net, x), net.op("Transpose", keys, perm=[0, 1, 3, 2])), 0.6)
    y = net.op("MatMul", net.op("Softmax", net.op("Add", scores, mask) if mask else scores), values)
    return net.product(net.op("Reshape", net.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, WIDTH]), WIDTH, WIDTH)


def causal_mask(net: Writer, window: int = CONTEXT, slope: float = 0.0, chunk: int = CONTEXT) -> str:
    total, new = (net.op("Gather", net.op("Shape", name), 1) for name in ("attention_mask", "input_ids"))
    keys = net.op("Range", 0, total, 1)
    queries = net.op("Unsqueeze", net.op("Range", net.op("Sub", total, new), total, 1), [1])
    age = net.op("Sub", queries, keys)
    seen = net.op("And", net.op("GreaterOrEqual", age, 0), net.op("Less", age, window))
    seen = net.op("And", seen, net.op("Equal", net.op("Div", queries, chunk), net.op("Div", keys, chunk)))
    seen = net.op("And", seen, net.op("Cast", net.op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL))
    return net.op("Where", seen, net.op("Mul", net.op("Cast", age, to=FLOAT), slope) if slope else 0.0, -1e30)


def write_plain_layers(net: Writer, has_past: bool, has_encoder: bool, **hiding: Any) -> onnx.GraphProto:
    def give(value: Any, name: str) -> str:
        return net.op("Identity", value, out=[net.output(net.prefix + name)])

    mask = causal_mask(net, **hiding)
    tables = ((VOCABULARY, "input_ids"), (CONTEXT, "position_ids"))
    x = net.op("Add", *(net.op("Gather", net.weights(rows, WIDTH), index) for rows, index in tables))
    for layer in range(LAYERS):
        normed, cache = net.norm(x), []
        for part in (f"{layer}.key", f"{layer}.value"):
            fresh = heads_of(net, normed)
            joined = net.op("Concat", f"past_key_values.{part}", fresh, axis=2) if has_past else fresh
            cache.append(give(joined, f"present.{part}"))
        x = net.op("Add", x, attend(net, normed, cache[0], cache[1], mask))
        if has_encoder:
            parts = [f"{layer}.encoder.key", f"{layer}.encoder.value"]
            cache = [heads_of(net, "encoder_hidden_states") for _ in parts]
            for part, made in zip(parts, cache, strict=True):
                give(np.zeros((0, HEADS, 1, HEAD), np.float32) if has_past else made, f"present.{part}")
            cache = [f"past_key_values.{part}" for part in parts] if has_past else cache
            x = net.op("Add", x, attend(net, net.norm(x), *cache))
        x = net.op("Add", x, feed_forward(net, net.norm(x)))
    give(net.product(net.norm(x), WIDTH, VOCABULARY), "logits")
    return net.graph


def plain_decoder(
    has_past: bool = True, merged: bool = False, has_encoder: bool = False, **mask: Any
) -> onnx.ModelProto:
    """As Optimum writes one: attention in plain operators, and perhaps a branch for the first tokens."""
    net = Writer()
    for name, length in (("input_ids", "new"), ("attention_mask", "total"), ("position_ids", "new")):
        net.input(name, INT64, ["batch", length])
    for layer in range(LAYERS if has_past else 0):
        for part in ("key", "value"):
            net.input(f"past_key_values.{layer}.{part}", FLOAT, ["batch", HEADS, "past", HEAD])
            if has_encoder:
                net.input(f"past_key_values.{layer}.encoder.{part}", FLOAT, ["batch", HEADS, "kept", HEAD])
    if has_encoder:
        net.input("encoder_hidden_states", FLOAT, ["batch", "frames", WIDTH])
    if not merged:
        write_plain_layers(net, has_past, has_encoder, **mask)
        return net.model()
    later, first = (write_plain_layers(Writer(f"{past}/"), past, has_encoder, **mask) for past in (True, False))
    out = [net.output(output.name.partition("/")[2]) for output in later.output]
    net.op("If", net.input("use_cache_branch", TensorProto.BOOL, [1]), out=out, then_branch=later, else_branch=first)
    return net.model()


def standard_decoder() -> onnx.ModelProto:
    """With the Attention and RotaryEmbedding of opset 23."""
    net = Writer(opset=23)
    ids, positions = (net.input(name, INT64, ["batch", "new"]) for name in ("input_ids", "position_ids"))
    tables = rotary_tables(net, CONTEXT)
    x = net.op("Gather", net.weights(VOCABULARY, WIDTH), ids)
    for layer in range(LAYERS):
        parts, normed = [f"{layer}.key", f"{layer}.value"], net.norm(x)
        past = [net.input(f"past_key_values.{part}", FLOAT, ["batch", HEADS, "past", HEAD]) for part in parts]
        q, k = (net.op("RotaryEmbedding", heads_of(net, normed), *tables, positions) for _ in "qk")
        out = [f"attended_{layer}", *(net.output(f"present.{part}") for part in parts)]
        y = net.op("Attention", q, k, heads_of(net, normed), "", *past, out=out, is_causal=1)
        x = net.op("Add", x, net.op("Reshape", net.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, WIDTH]))
    net.op("Identity", net.product(net.norm(x), WIDTH, VOCABULARY), out=[net.output("logits")])
    return net.model()


def scattering_decoder(length: int | str = CONTEXT, merged_heads: bool = True, **attention: Any) -> onnx.ModelProto:
    """With a cache of fixed length, which the TensorScatter of opset 24 updates."""
    net = Writer(opset=24)
    ids, positions = (net.input(name, INT64, ["batch", "new"]) for name in ("input_ids", "position_ids"))
    first, total = (net.input(name, INT64, ["batch"]) for name in ("write_indices", "nonpad_kv_seqlen"))
    x = net.op(
        "Add",
        *(
            net.op("Gather", net.weights(*table), at)
            for table, at in (((VOCABULARY, WIDTH), ids), ((CONTEXT, WIDTH), positions))
        ),
    )
    shape = ["batch", length, KEY_HEADS * HEAD] if merged_heads else ["batch", HEADS, length, HEAD]
    for layer in range(LAYERS):
        normed, caches = net.norm(x), []
        for name in (f"key_cache.{layer}", f"value_cache.{layer}"):
            fresh = net.product(normed, WIDTH, KEY_HEADS * HEAD) if merged_heads else heads_of(net, normed)
            cache = net.input(name, FLOAT, shape)
            caches.append(net.op("TensorScatter", cache, fresh, first, out=[net.output(f"updated_{name}")]))
        q = net.product(normed, WIDTH, WIDTH) if merged_heads else heads_of(net, normed)
        how: dict[str, Any] = {"is_causal": 1, **attention} | (
            {"q_num_heads": HEADS, "kv_num_heads": KEY_HEADS} if merged_heads else {}
        )
        y = net.op("Attention", q, *caches, "", "", "", total, **how)
        x = net.op(
            "Add", x, y if merged_heads else net.op("Reshape", net.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        )
    net.op("Identity", net.product(net.norm(x), WIDTH, VOCABULARY), out=[net.output("logits")])
    return net.model()


def decoder_with_positions(spelling: str, rows: int) -> onnx.ModelProto:
    """It has no attention, and finds each token's place in a table of `rows` as some exporter does."""
    net = Writer()
    ids = net.input("input_ids", INT64, ["batch", "new"])
    past = net.input("past.0", INT64, ["batch", "past", 1])
    net.op("Concat", past, net.op("Unsqueeze", ids, [2]), axis=1, out=["present.0"])
    net.graph.output.append(helper.make_tensor_value_info("present.0", INT64, None))
    first, end = (net.op("Shape", name, start=1, end=2) for name in (past, "present.0"))
    table, positions = net.weights(rows, 4), net.op("Range", net.op("Squeeze", first), net.op("Squeeze", end), 1)
    if spelling == "slice":
        x = net.op("Slice", table, first, end)
    else:
        x = net.op(
            "Gather",
            table,
            net.op("Min", positions, rows - 1) if spelling == "clamped" else net.op("Add", positions, 2),
        )
    net.op("Add", net.op("Gather", net.weights(4, 4), ids), x, out=[net.output("logits")])
    return net.model()


def input_fed_by(output: str) -> str:
    return output.replace("present", "past_key_values").removeprefix("updated_")


class Oracle:
    def __init__(self, model: onnx.ModelProto, first_past: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        shapes = {port.name: port.shape for port in self.session.get_inputs()}
        self.names = set(shapes)
        self.start = {
            name: np.zeros((1, shape[1], first_past, HEAD), np.float32)
            for name, shape in shapes.items()
            if name.startswith("past")
        }
        for name in (name for name in shapes if "_cache." in name):
            sizes = [size if isinstance(size, int) else CONTEXT for size in shapes[name][1:]]
            self.start[name] = np.zeros((1, *sizes), np.float32)

    def feed(self, tokens: list[int], earlier: int, state: Arrays) -> Arrays:
        known = {
            "input_ids": np.array([tokens[earlier:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(earlier, len(tokens))[None],
            "write_indices": np.array([earlier]),
            "nonpad_kv_seqlen": np.array([len(tokens)]),
            "use_cache_branch": np.array([earlier > 0]),
        }
        return {name: value for name, value in (known | state).items() if name in self.names}

    def run(self, feed: Arrays) -> Arrays:
        return dict(zip((port.name for port in self.session.get_outputs()), self.session.run(None, feed), strict=True))

    def generate(self, prompt: list[int], count: int, **inputs: np.ndarray) -> list[int]:
        tokens, earlier, state = list(prompt), 0, self.start | inputs
        for _ in range(count):
            results = self.run(self.feed(tokens, earlier, state))
            earlier = len(tokens) if self.start else 0
            tokens.append(int(results["logits"][0, -1].argmax()))
            state |= {input_fed_by(name): x for name, x in results.items() if x.size}
        return tokens[len(prompt) :]


def prompts_of(*lengths: int) -> list[list[int]]:
    random = np.random.default_rng(1)
    return [random.integers(VOCABULARY, size=length).tolist() for length in lengths]
