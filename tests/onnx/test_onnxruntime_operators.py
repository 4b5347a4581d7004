"""The operators of the domain com.microsoft, against onnxruntime's own kernels."""

import numpy as np
import pytest
from oracle import assert_close, compare, draw, open_oracle, parse
from runtime import Model

TOKENS = "float[n,t,16] x"
CACHE = "float[n,2,p,8] pk, float[n,2,p,8] pv"
BYTES = "uint8[n,t,16] q, float S, uint8 Z"

# The inputs, the outputs and the node.
ONNXRUNTIME_OPERATORS = [
    (TOKENS, "y", "Gelu(x)"),
    (TOKENS, "y", "QuickGelu(x)"),
    (f"{TOKENS}, float[16] B", "y", "BiasGelu(x, B)"),
    (f"{TOKENS}, float[16] B", "y", "FastGelu(x, B)"),
    (f"{TOKENS}, float[n,t,16] s, float[16] G, float[16] B, float[16] C", 'y, "", "", z',
     "SkipLayerNormalization(x, s, G, B, C)"),
    (f"{TOKENS}, float[n,t,16] s, float[16] G", "y", "SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, s, G)"),
    ("int32[n,t] ids, int32[n,t] seen, float[9,8] W, float[9,8] P, float[2,8] T, float[8] G, float[8] B", "y, int32:m",
     "EmbedLayerNormalization(ids, seen, W, P, T, G, B, seen)"),
    (f"{TOKENS}, float[t,n,16] z", "y", "FusedMatMul <alpha = 0.5, transB = 1, transBatchB = 1> (x, z)"),
    ("float[n,16] x, float[5,16] W, float[5] B", "y",
     'FusedGemm <transB = 1, activation = "LeakyRelu", activation_alpha = 0.2> (x, W, B)'),
    ("float[n,2,t,6] x, float[3,2,1,3] W, float[3] B", "y",
     'FusedConv <activation = "Clip", activation_params = [-0.5, 0.5]> (x, W, B)'),
    (f"{TOKENS}, float[16,48] W, float[48] B, int32[n,t] seen", "y", "Attention <num_heads = 2> (x, W, B, seen)"),
    (f"{TOKENS}, float[16,40] W, float[40] B, int32[n] lengths, float[1,2,t,t] bias", "y",
     'Attention <num_heads = 2, qkv_hidden_sizes = [16,16,8]> (x, W, B, lengths, "", bias)'),
    (f"{TOKENS}, float[16,48] W, float[48] B, float[2,n,2,p,8] past", "y, present",
     'Attention <num_heads = 2, unidirectional = 1> (x, W, B, "", past)'),
    (f"{TOKENS}, float[n,t,16] k, float[n,t,16] v, float[48] B, int32[n,t] seen", "y",
     "MultiHeadAttention <num_heads = 2, scale = 0.3> (x, k, v, B, seen)"),
    (f"{TOKENS}, float[n,t,16] k, float[n,t,16] v, {CACHE}", "y, keys, values",
     'MultiHeadAttention <num_heads = 2, unidirectional = 1> (x, k, v, "", "", "", pk, pv)'),
    (f"{TOKENS}, {CACHE}", "y", "MultiHeadAttention <num_heads = 2> (x, pk, pv)"),
    (f"{TOKENS}, int64[n,t] ids, float[9,4] C, float[9,4] S", "y", "RotaryEmbedding <interleaved = 1> (x, ids, C, S)"),
    (f"{TOKENS}, int64[1] first, float[9,2] C, float[9,2] S", "y",
     "RotaryEmbedding <num_heads = 2, rotary_embedding_dim = 4> (x, first, C, S)"),
    ("float[n,t,40] x, uint8[5,3,8] W, float[15] S", "y",
     "MatMulNBits <K = 40, N = 5, bits = 4, block_size = 16> (x, W, S)"),
    ("float[n,t,40] x, uint8[5,3,8] W, float[15] S, uint8[10] Z, float[5] B", "y",
     'MatMulNBits <K = 40, N = 5, bits = 4, block_size = 16> (x, W, S, Z, "", B)'),
    (f"{TOKENS}, uint8[16,5] W, float[5] S, uint8[5] Z, float[5] B", "y", "DynamicQuantizeMatMul(x, W, S, Z, B)"),
    (f"{BYTES}, uint8[16,5] W, float[5] T", "y", "MatMulIntegerToFloat(q, W, S, T, Z)"),
    (f"{BYTES}, uint8[16,16] W, float[16] U", "y", "MatMulIntegerToFloat(q, W, U, S, Z)"),
    (f"{BYTES}, uint8[16,16] W, float[16] U", "y", "MatMulIntegerToFloat(q, W, U, U, Z)"),
    ("uint8[n,16] q, float S, uint8 Z, uint8[5,16] W, int32[5] C", "y", "QGemm <transB = 1> (q, S, Z, W, S, Z, C)"),
    (f"{BYTES}, uint8[16] B, float T", "uint8:y", "QLinearAdd(q, S, Z, B, T, Z, S, Z)"),
    (f"{BYTES}, uint8[16] B, float T", "uint8:y", "QLinearMul(q, S, Z, B, T, Z, S, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearSigmoid(q, S, Z, T, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearLeakyRelu <alpha = 0.3> (q, S, Z, T, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearGlobalAveragePool <channels_last = 0> (q, S, Z, T, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearConcat <axis = 1> (T, Z, q, S, Z, q, T, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearAveragePool <kernel_shape = [3], pads = [1,1]> (q, S, Z, T, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearAveragePool <kernel_shape = [2], channels_last = 1> (q, S, Z, T, Z)"),
    (f"{BYTES}, float T", "uint8:y", "QLinearGlobalAveragePool <channels_last = 1> (q, S, Z, T, Z)"),
    (f"{BYTES}, float T, bool[n,t,16] c, uint8[16] B", "uint8:y", "QLinearWhere(c, q, S, Z, B, T, Z, S, Z)"),
    (f"{BYTES}, float T, uint8[16,48] W, float[48] B, int32[n,t] seen", "y",
     "QAttention <num_heads = 2> (q, W, B, T, T, seen, Z, Z)"),
    ("uint8[n,t,4,3] q", "uint8:y", "NhwcMaxPool <kernel_shape = [2,2], strides = [1,2]> (q)"),
    (f"{TOKENS}, float[n,t,16] s, float[16] G, float[16] B", "y, mean, inverse", "SkipLayerNormalization(x, s, G, B)"),
    (f"{TOKENS}, float[16,48] W, float[48] B, int32[b] bounds", "y", "Attention <num_heads = 2> (x, W, B, bounds)"),
    (f"{TOKENS}, float[n,t,16] k, float[n,t,16] v", 'y, keys, values, scores',
     "MultiHeadAttention <num_heads = 2> (x, k, v)"),
    ("float[n,t,32] x, uint8[80] W, float[10] S", "y",
     "MatMulBnb4 <K = 32, N = 5, block_size = 16, quant_type = 0> (x, W, S)"),
    ("float[n,t,32] x, uint8[80] W, float[5] S", "y",
     "MatMulBnb4 <K = 32, N = 5, block_size = 32, quant_type = 1> (x, W, S)"),
    ("float[n,t,32] x, uint8[5,2,16] W, float[10] S", "y",
     "MatMulNBits <K = 32, N = 5, bits = 8, block_size = 16> (x, W, S)"),
    ("uint8[9,16] W, int64[n,t] ids, float[9,2] S, uint8[9,1] Z", "y",
     "GatherBlockQuantized <bits = 4, block_size = 16> (W, ids, S, Z)"),
    ("float[t,16] x, float[t,4] router, float[4,12,16] U, float[4,16,6] D", "y",
     'MoE <k = 2, activation_type = "swiglu", swiglu_fusion = 1, normalize_routing_weights = 1> (x, router, U, "", D)'),
    ("float[t,16] x, float[t,4] router, uint8[4,32,8] U, float[4,32] S, uint8[4,16,8] D, float[4,16] T", "y",
     'QMoE <k = 2, activation_type = "swiglu", swiglu_fusion = 1, normalize_routing_weights = 1> '
     '(x, router, U, S, "", D, T)'),
    ("float[n,16] x, float[t,16] z", "y", 'CDist <metric = "euclidean"> (x, z)'),
    (TOKENS, "y", "UnfoldTensor <dim = 2, size = 4, step = 3> (x)"),
    (TOKENS, "y", "Trilu <upper = 0> (x)"),
    ("int16[n,t] q, int16[t,3] ids", "int32:y", "MatMulInteger16(q, ids)"),
    (f"{TOKENS}, float[n,t,1] gate", "y", "GatedAdd(x, x, gate)"),
    (f"{TOKENS}, float[8] G, float[n,t,16] gate", "y", "GatedRMSNorm(x, G, gate)"),
    (f"{TOKENS}, float[16] B, float[16] G", "y, z", "LinearAttentionGate(x, B, G, x)"),
    (TOKENS, "y", "ScaledSiLU <alpha = 3.0> (x)"),
    (f"{TOKENS}, int64[3,n,t] ids, float[9,8] C, float[9,8] S", "y",
     "MRotaryEmbedding <num_heads = 1, mrope_section = [2,3,3], scale = 0.5> (x, ids, C, S)"),
    (f"{TOKENS}, int64[3,n,t] ids, float[9,8] C, float[9,8] S", "y",
     "MRotaryEmbedding <num_heads = 1, mrope_section = [5,2,1], mrope_layout = 1, interleaved = 1> (x, ids, C, S)"),
    ("float[n,t,t] x", "y", "Inverse(x)"),
    ("float[b] bounds", "y, int64:places, int64:counts", "Unique(bounds)"),
    ("float[n,2,t,4] x, float[2,3,3,3] W, int64[4] Pads", "y", "ConvTransposeWithDynamicPads(x, W, Pads)"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("inputs", "outputs", "node"), ONNXRUNTIME_OPERATORS, ids=[row[2].split()[0] for row in ONNXRUNTIME_OPERATORS]
)
def test_onnxruntimes_own_operators(device, inputs, outputs, node):
    typed = [output.rpartition(":") for output in outputs.split(", ")]
    declared = ", ".join(f"{dtype or 'float'}[] {name}" for dtype, _, name in typed if name != '""')
    graph = f"({inputs}) => ({declared}) {{ {', '.join(name for _, _, name in typed)} = com.microsoft.{node} }}"
    ranges = {"ids": range(9), "first": range(3), "lengths": range(1, 3), "C": range(-9, 9), "q": range(90, 140)}
    ranges["Pads"] = [1, 0, 0, 2]
    scales = {"S": 0.0371, "T": 0.0113, "Z": 117} if "float S" in inputs and "float[5] T" not in inputs else {}
    runs = [
        {"n": 2, "t": 5, "p": 3, "seen": [[1, 1, 1, 0, 0], [1] * 5], "bounds": [4, 5, 1, 2]},
        {"n": 1, "t": 2, "p": 1, "seen": [[1, 1]], "bounds": [1]},
    ]
    compare(device, graph, [ranges | scales | run for run in runs])


@pytest.mark.parametrize(
    "attributes", ["scale = 0.2", "do_rotary = 1", "local_window_size = 2", "softcap = 2.0", "smooth_softmax = 1"]
)
def test_group_query_attention_extends_its_cache(device, attributes):
    graph = f"""(float[n,t,64] q, float[n,t,32] k, float[n,t,32] v, float[n,2,p,16] pk, float[n,2,p,16] pv,
        int32[n] last, int32 total, float[12,8] C, float[12,8] S) => (float[] y, float[] keys, float[] values) {{
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, {attributes}>
            (q, k, v, pk, pv, last, total, C, S) }}"""
    steps = ((2, 4, 0), (2, 1, 4), (1, 3, 5))
    compare(device, graph, [{"n": n, "t": t, "p": p, "last": [p + t - 1] * n, "total": p + t} for n, t, p in steps])


@pytest.mark.parametrize(("kind", "scales"), [("PER_TENSOR", "1"), ("PER_CHANNEL", "1,2,1,16")])
@pytest.mark.parametrize(("bits", "cache"), [(8, "int8[n,2,p,16]"), (4, "uint8[n,2,p,8]")])
def test_group_query_attention_keeps_a_quantised_cache(device, kind, scales, bits, cache):
    stored = cache.partition("[")[0]
    graph = f"""(float[n,t,64] q, float[n,t,32] k, float[n,t,32] v, {cache} pk, {cache} pv, int32[n] last, int32 total,
        float[{scales}] S) => (float[] y, {stored}[] keys, {stored}[] values) {{
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2,
            k_quant_type = "{kind}", v_quant_type = "{kind}", kv_cache_bit_width = {bits}>
            (q, k, v, pk, pv, last, total, "", "", "", "", "", S, S) }}"""
    scale = np.random.default_rng(0).uniform(1, 3, [int(size) for size in scales.split(",")]) / 2**bits
    steps = ((2, 4, 0), (2, 1, 4), (1, 3, 5))
    runs = [{"n": n, "t": t, "p": p, "last": [p + t - 1] * n, "total": p + t, "S": scale} for n, t, p in steps]
    compare(device, graph, runs, tolerance=1e-4)


@pytest.mark.parametrize("rotates", [0, 1])
def test_sparse_attention_is_attention_with_its_blocks_hidden(device, rotates):
    """onnxruntime runs it only if the caches are bound to its outputs."""
    layouts = np.array([np.tri(3) - np.tri(3, k=-2), [[1, 0, 0], [0, 1, 0], [1, 0, 1]]], bool)
    weights = {"Rows": [[0, 1, 3, 5], [0, 1, 2, 4]], "Columns": [[0, 0, 1, 1, 2], [0, 1, 0, 2, -1]]}
    seen = np.kron(layouts[[0, 1, 0, 1]], np.ones((16, 16)))
    ports = """(float[1,t,64] q, float[1,t,32] k, float[1,2,48,16] past, int32 total, int32[1] last,
        float[1,4,t,m] bias, float[48,8] C, float[48,8] S, int32[2,4] Rows, int32[2,5] Columns)
        => (float[] y) <int32 one = {1}>"""
    heads = f"num_heads = 4, kv_num_heads = 2, do_rotary = {rotates}"
    dense = f'GroupQueryAttention <{heads}> (q, k, k, past, past, last, total, C, S, "", bias)'
    sparse = f"""SparseAttention <{heads}, sparse_block_size = 16>
        (q, k, k, past, past, Rows, Columns, total, lengths, C, S)"""
    plain, model = (
        parse(f"{ports} {{ lengths = Add(last, one)  y, keys, values = com.microsoft.{node} }}", weights=weights)
        for node in (dense, sparse)
    )
    with Model(model, device) as ingot:
        for tokens, total in ((40, 40), (1, 41)):
            bias = np.where(seen[None, :, total - tokens : total, :total], 0, -1e30)
            run = {"t": tokens, "total": total, "last": [total - 1], "bias": bias}
            inputs = {value.name: draw(value, run, np.random.default_rng(0)) for value in model.graph.input}
            assert_close(ingot(*inputs.values())[0], open_oracle(plain).run(None, inputs)[0], 2e-5)


@pytest.mark.parametrize("scales", ["2", "2,16"])
def test_dynamic_quantize_lstm(device, scales):
    graph = f"""(float[t,n,5] x, int8[2,5,16] W, int8[2,4,16] R, float[2,32] B, float[{scales}] S, int8[{scales}] Z)
        => (float[] y, float[] h, float[] c) {{
        y, h, c = com.microsoft.DynamicQuantizeLSTM <hidden_size = 4, direction = "bidirectional">
            (x, W, R, B, "", "", "", "", S, Z, S, Z) }}"""
    shape = [int(size) for size in scales.split(",")]
    weights = {"W": range(-60, 60), "R": range(-60, 60), "S": np.full(shape, 0.01), "Z": np.zeros(shape)}
    compare(device, graph, [weights | {"t": t, "n": n} for t, n in ((6, 1), (1, 1), (3, 2))])


@pytest.mark.parametrize(
    ("padded", "packed"),
    [
        ('Attention <num_heads = 2> (x, W, B, lengths, "", bias)', "PackedAttention <num_heads = 2> (t, W, B,"),
        (
            "MultiHeadAttention <num_heads = 2> (x, x, x, B, lengths, bias)",
            "PackedMultiHeadAttention <num_heads = 2> (t, t, t, B,",
        ),
    ],
    ids=["Attention", "MultiHeadAttention"],
)
def test_packed_attention_equals_padded_attention(device, padded, packed):
    """onnxruntime has the packed operators only for CUDA."""
    ports = "(float[3,5,16] x, int32[3] lengths, float[3,2,5,5] bias, float[16,48] W, float[48] B) => (float[] y)"
    nodes = f"""t, places, offsets, longest = com.microsoft.RemovePadding(x, lengths)
        mixed = com.microsoft.{packed} places, offsets, bias)  y = com.microsoft.RestorePadding(mixed, places)"""
    draw = np.random.default_rng(0).random
    inputs = {"x": draw((3, 5, 16), np.float32), "lengths": np.int32([2, 0, 5]), "bias": draw((3, 2, 5, 5), np.float32)}
    (expected,) = open_oracle(parse(f"{ports} {{ y = com.microsoft.{padded} }}")).run(None, inputs)
    expected[np.arange(5) >= inputs["lengths"][:, None]] = 0
    with Model(parse(f"{ports} {{ {nodes} }}"), device) as ingot:
        assert_close(ingot(*inputs.values())[0], expected, 2e-5)
