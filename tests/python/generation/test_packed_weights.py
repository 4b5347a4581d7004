import ml_dtypes
import numpy as np
import pytest
from decoders import FLOAT, INT64, Oracle, Writer, grouped_decoder, prompts_of

DEPTH, COLUMNS = 128, 72
STORED_TYPES = [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn]


def operations_of(engine):
    return engine.describe()["operators"]


@pytest.mark.parametrize("dtype", STORED_TYPES, ids=lambda dtype: dtype.__name__)
@pytest.mark.parametrize(("axis", "block"), [(0, 32), (1, 16), (0, 0)], ids=["blocks", "transposed", "channels"])
def test_dequantised_weights_stay_packed(ingot, either_device, dtype, axis, block):
    net = Writer(opset=23)
    is_integer = "int" in dtype.__name__
    low = 0 if dtype.__name__.startswith("u") else -6
    codes = net.random.uniform(low, 6, (DEPTH, COLUMNS)).astype(dtype)
    blocks = (DEPTH // block, COLUMNS) if block else (COLUMNS,)
    scales, zeros = net.weights(*blocks), net.random.integers(low, 6, blocks).astype(dtype)
    repeated = (np.repeat(x.astype(np.float32), block, 0) if block else x.astype(np.float32) for x in (scales, zeros))
    weights = next(repeated) * (codes.astype(np.float32) - is_integer * next(repeated))
    stored = [x.T if axis else x for x in (codes, scales, zeros)[: 2 + is_integer]]
    real = net.op("DequantizeLinear", *stored, axis=axis if block else 1, block_size=block)
    net.op("Gemm", net.input("x", FLOAT, ["rows", DEPTH]), real, out=[net.output("y")], transB=axis)

    engine = ingot.build(net.model(), device=either_device)
    assert "packed_matmul" in operations_of(engine)
    for rows in (1, 19):
        x = net.weights(rows, DEPTH)
        np.testing.assert_allclose(engine.run([x])["y"], x @ weights, atol=1e-5 * np.abs(x @ weights).max())


@pytest.mark.parametrize(("weights", "most_error"), [("int4", 0.11), ("int8", 0.012), ("fp8", 0.035)])
def test_weights_are_quantised_at_build_time(ingot, either_device, weights, most_error):
    net = Writer()
    matrix, bias, x = net.weights(256, 512), net.weights(512), net.weights(5, 256)
    net.op("Gemm", net.input("x", FLOAT, ["rows", 256]), matrix, bias, out=[net.output("y")], name="layer")
    engine = ingot.build(net.model(), device=either_device, weights=weights)
    error = np.linalg.norm(engine.run([x])["y"] - x @ matrix - bias) / np.linalg.norm(x @ matrix)
    assert most_error / 3 < error < most_error
    assert len(engine.__reduce__()[1][0]) < matrix.nbytes * (0.2 if weights == "int4" else 0.3) + 200_000 * (
        either_device != "cpu"
    )
    pinned = ingot.build(net.model(), device=either_device, weights=weights, pins={"layer": "fp32"})
    assert "packed_matmul" not in operations_of(pinned)


@pytest.mark.parametrize("options", [{"precision": "fp16"}, {"precision": "bf16"}], ids=["fp16", "bf16"])
@pytest.mark.parametrize("bits", [0, 4])
def test_narrow_precisions_choose_a_token_that_is_nearly_the_likeliest(ingot, either_device, bits, options):
    model, prompts = grouped_decoder(bits=bits), prompts_of(3, 40)
    oracle = Oracle(model)
    generated = ingot.Generator(ingot.build(model, device=either_device, **options)).generate(prompts, 10)
    for prompt, tokens in zip(prompts, generated, strict=True):
        logits = oracle.run(oracle.feed(prompt + tokens[:-1], 0, oracle.start))["logits"][0, -len(tokens) :]
        shortfall = logits.max(1) - logits[np.arange(len(tokens)), tokens]
        assert shortfall.max() < (0.02 if options["precision"] == "fp16" else 0.2)


def laid_out_for_cuda(codes, bits):
    """CUTLASS's four steps, on codes[experts, outputs, inputs]."""
    experts, outputs, inputs = codes.shape
    order = [8 * eight + 2 * thread + half for thread in range(4) for eight in range(16 // bits) for half in range(2)]
    codes = codes.reshape(-1, len(order))[:, order]
    codes = codes.reshape(-1, 16 // bits, inputs // 64, 64).swapaxes(1, 2).reshape(-1, 32 // bits)
    codes = np.hstack([codes[:, ::2], codes[:, 1::2]]).reshape(experts, inputs, outputs)
    return sum(codes[..., i :: 8 // bits] << i * bits for i in range(8 // bits)).astype(np.uint8)


def expert_layer(bits, is_dequantised=False):
    net = Writer()
    x, router = net.input("x", FLOAT, ["tokens", DEPTH]), net.input("router", FLOAT, ["tokens", 5])
    layers = []
    for outputs, inputs in ((128, DEPTH), (DEPTH, 64)):
        codes = net.random.integers(2**bits, size=(5, outputs, inputs))
        scales = net.weights(5, outputs, inputs // 32, gain=0.3 / 2**bits)
        floats = (codes - 2 ** (bits - 1)).astype(np.float32) * scales.repeat(32, 2)
        layers += [floats] if is_dequantised else [laid_out_for_cuda(codes, bits), scales]
        layers.append(net.weights(5, outputs))
    how = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
    how |= {} if is_dequantised else {"expert_weight_bits": bits, "block_size": 32}
    net.op(f"com.microsoft.{'MoE' if is_dequantised else 'QMoE'}", x, router, *layers, out=[net.output("y")], **how)
    return net.model()


@pytest.mark.parametrize(
    ("bits", "precision"), [(None, "model"), (None, "fp16"), (2, "model"), (4, "model"), (8, "model")]
)
def test_experts_may_be_floats_or_laid_out_for_cuda(ingot, either_device, bits, precision):
    shapes = {"x": [1, DEPTH], "router": [1, 5]}
    floats = expert_layer(bits or 4, is_dequantised=True)
    engine = ingot.build(
        expert_layer(bits) if bits else floats, device=either_device, precision=precision, shapes=shapes
    )
    assert "grouped_matmul" in operations_of(engine)
    for tokens in (1, 23):
        feed = {"x": Writer().weights(tokens, DEPTH), "router": Writer().weights(tokens, 5)}
        expected = Oracle(floats).run(feed)["y"]
        np.testing.assert_allclose(engine.run(feed)["y"], expected, atol=1e-2 if precision == "fp16" else 1e-4)


def test_a_token_past_a_packed_table_is_an_error(ingot, either_device):
    net = Writer()
    ids, table = net.input("ids", INT64, ["n"]), (net.codes(10, 16), net.weights(10, 1))
    net.op("com.microsoft.GatherBlockQuantized", table[0], ids, table[1], out=[net.output("y")], block_size=32)
    engine = ingot.build(net.model(), device=either_device)
    np.testing.assert_allclose(engine.run([np.array([9])])["y"], Oracle(net.model()).run({"ids": np.array([9])})["y"])
    with pytest.raises(ingot.InvalidError, match="index 10 is out of range for an axis of size 10"):
        engine.run([np.array([0, 10])])
