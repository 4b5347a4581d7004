"""Opsets 27 to 29, which the onnx and onnxruntime of these tests predate. The formulas are the specification's."""

import numpy as np
import pytest
from oracle import assert_close, draw, parse
from runtime import IngotError, Model


def swish(x):
    return x / (1 + np.exp(-x))


def causal_conv(x, w, bias, past):
    whole = np.concatenate([past, x], 2)
    sums = sum(w[:, 0, tap, None] * whole[:, :, 2 * tap : 2 * tap + x.shape[2]] for tap in range(3))
    return swish(sums + bias[:, None]), whole[:, :, -4:]


def gated_delta(q, k, v, state, decay, beta):
    outputs = []
    for t in range(q.shape[1]):
        key, value = k[:, t].reshape(2, 2, 3, 1), v[:, t].reshape(2, 2, 1, 5)
        state = state * np.exp(decay[:, t, :, None, None])
        state = state + key * beta[:, t, :, None, None] * (value - (state * key).sum(2, keepdims=True))
        outputs.append((q[:, t].reshape(2, 2, 2, 3) @ state).reshape(2, 20) / np.sqrt(3))
    return np.stack(outputs, 1), state


def windowed(q, k, v, lengths):
    behind = (lengths[:, None, None, None] - 2) + np.arange(2)[:, None] - np.arange(6)
    weights = np.exp(np.tanh(q @ k.swapaxes(2, 3) / 2 / 0.5) * 0.5) * ((behind >= 0) & (behind <= 2))
    return weights / weights.sum(-1, keepdims=True) @ v


CASES = [
    ("float[5] x", "Log1p(x)", np.log1p),
    ("float[5] x", "Expm1(x)", np.expm1),
    ("float[5] a, float[5] b", "SwiGLU(a, b)", lambda a, b: swish(a) * b),
    (
        "float[5] a, float[5] b",
        'GeGLU <approximate = "tanh"> (a, b)',
        lambda a, b: a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))) * b,
    ),
    ("float[2,37] x", "LogCumSumExp <axis = -1> (x)", lambda x: np.logaddexp.accumulate(x, 1)),
    (
        "float[2,4,3] a, float[4,5] b, float[5] c",
        "Gemm <transA = 1> (a, b, c)",
        lambda a, b, c: a.swapaxes(1, 2) @ b + c,
    ),
    ("float[4] a, float[4,5] b", "Gemm(a, b)", np.matmul),
    (
        "float[3,4] x, float[5,4,2] w, int64[3,2] i, float[5,2] b",
        "GroupedMatMul(x, w, i, b)",
        lambda x, w, i, b: np.einsum("mk,mskn->msn", x, w[i]) + b[i],
    ),
    (
        "float[5] x, int64[3,2] i, float[3,2] u",
        'ScatterND <reduction = "mean"> (x, columns, u)',
        lambda x, i, u: (x + np.bincount(i.ravel(), u.ravel(), 5)) / (1 + np.bincount(i.ravel(), minlength=5)),
    ),
    (
        "float[1,2,2,2] x",
        'SpaceToDepth <blocksize = 2, mode = "CRD"> (x)',
        lambda x: x.reshape(1, 8, 1, 1),
    ),
    (
        "float[9] x",
        "MeanVarianceNormalization <axes = [0], epsilon = 0.5> (x)",
        lambda x: (x - x.mean()) / (x.std() + 0.5),
    ),
    ("", "HammingWindow <periodic = 0> (eight)", lambda: np.hamming(8)),
    (
        "float[2,3,5] x, float[3,1,3] w, float[3] b, float[2,3,4] past",
        'CausalConvWithState <dilation = 2, activation = "silu"> (x, w, b, past)',
        causal_conv,
    ),
    (
        "float[2,4,12] q, float[2,4,6] k, float[2,4,10] v, float[2,2,3,5] s, float[2,4,2] g, float[2,4,2] b",
        "LinearAttention <q_num_heads = 4, kv_num_heads = 2> (q, k, v, s, g, b)",
        gated_delta,
    ),
    (
        "float[2,1,2,4] q, float[2,1,6,4] k, float[2,1,6,4] v, int64[2] lengths",
        'Attention <is_causal = 1, left_window_size = 2, softcap = 0.5> (q, k, v, "", "", "", lengths)',
        windowed,
    ),
]


@pytest.mark.parametrize(("inputs", "node", "formula"), CASES, ids=[case[1].split()[0].split("(")[0] for case in CASES])
def test_follows_its_formula(device, inputs, node, formula):
    generator = np.random.default_rng(0)
    declared = parse(f"({inputs}) => () {{}}").graph.input
    arrays = [draw(value, {"i": range(5), "lengths": [6, 3]}, generator) for value in declared]
    expected = formula(*arrays)
    expected = expected if isinstance(expected, tuple) else (expected,)
    names = ["y", "state"][: len(expected)]
    columns = "columns = Unsqueeze(i, last)" if "columns" in node else ""
    graph = f"""({inputs}) => ({", ".join(f"float[] {name}" for name in names)})
        <int64 eight = {{8}}, int64[1] last = {{-1}}> {{ {columns}  {", ".join(names)} = {node} }}"""
    with Model(parse(graph, 29), device) as ingot:
        for found, answer in zip(ingot(*arrays), expected, strict=True):
            assert_close(found, answer.astype(np.float32), 2e-5)


@pytest.mark.parametrize(
    ("attributes", "codes", "words"),
    [("bits = 3", range(8), [136, 198, 250]), ("radix = 3, group_size = 5", [0, 1, 2, 0, 1, 1, 2], [102, 7])],
)
def test_codes_are_packed_and_unpacked(device, attributes, codes, words):
    graph = f"""(uint8[n] x) => (uint8[] words, uint8[] back) {{
        words = Pack <{attributes}> (x)  count = Size(x)  back = Unpack <{attributes}> (words, count) }}"""
    with Model(parse(graph, 29), device) as ingot:
        assert [each.tolist() for each in ingot(np.array(codes, np.uint8))] == [words, list(codes)]


def test_a_gguf_block_is_dequantized(device):
    graph = '(uint8[18] x) => (float[] y) {{ y = DequantizePacked <format = "gguf:{}", shape = [32]> (x) }}'
    pairs = np.arange(16, dtype=np.uint8) * 15
    with Model(parse(graph.format("q4_0"), 29), device) as ingot:
        (y,) = ingot(np.concatenate([np.float16([0.5]).view(np.uint8), pairs]))
    assert y.tolist() == (np.concatenate([pairs % 16, pairs // 16]) * 0.5 - 4).tolist()
    with pytest.raises(IngotError, match=r"not supported; those that are: gguf:q4_0"):
        Model(parse(graph.format("iq4_nl"), 29), device)
