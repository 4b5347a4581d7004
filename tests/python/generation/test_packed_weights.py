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


def test_a_token_past_a_packed_table_is_an_error(ingot, either_device):
    net = Writer()
    ids, table = net.input("ids", INT64, ["n"]), (net.codes(10, 16), net.weights(10, 1))
    net.op("com.microsoft.GatherBlockQuantized", table[0], ids, table[1], out=[net.output("y")], block_size=32)
    engine = ingot.build(net.model(), device=either_device)
    np.testing.assert_allclose(engine.run([np.array([9])])["y"], Oracle(net.model()).run({"ids": np.array([9])})["y"])
    with pytest.raises(ingot.InvalidError, match="index 10 is out of range for an axis of size 10"):
        engine.run([np.array([0, 10])])
