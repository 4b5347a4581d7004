"""Runs that fail, are mended, are interrupted or draw random numbers."""

import logging
import os
import signal
import threading

import numpy as np
import onnx
import pytest


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> main {graph}')


def test_an_overflow_is_logged_once_and_a_saved_engine_stays_mended(ingot, either_device, tmp_path, caplog):
    network = ingot.Network()
    weights = np.eye(16, dtype=np.float32)
    hidden = network.add("MatMul", network.add_input("x", "float32", [1, 16]), weights * 1000, name="gain")
    network.add_output("y", network.add("MatMul", hidden, weights / 512))
    engine = ingot.build(network, precision="fp16", device=either_device)
    x = np.full((1, 16), 128, np.float32)
    with caplog.at_level(logging.WARNING, "ingot"):
        answers = [engine.run([x])["y"] for _ in range(2)]
        engine.save(tmp_path / "mended.engine")
        answers.append(ingot.load(tmp_path / "mended.engine", device=either_device, replan=False).run([x])["y"])
    np.testing.assert_array_equal(answers, np.full((3, 1, 16), 250))
    assert ['"gain" overflowed FP16' in record.message for record in caplog.records] == [True]


def test_an_engine_says_whether_its_inputs_can_make_it_fail(ingot):
    def can_fail(operator, operand, dtype, **options):
        network = ingot.Network()
        network.add_output("y", network.add(operator, operand, network.add_input("x", dtype, [16, 16])))
        return ingot.build(network, device="cpu", **options).describe()["can_fail"]

    weights = np.eye(16, dtype=np.float32)
    assert can_fail("Gather", weights, "int64")
    assert can_fail("MatMul", weights, "float32", precision="fp16")
    assert not can_fail("MatMul", weights, "float32")
    assert not can_fail("MatMul", weights.astype(np.float16), "float16")


def test_ctrl_c_stops_a_long_run(ingot, either_device):
    model = parse("""(int64 n, float[64] x) => (float[64] y) { y = Loop(n, "", x)
        <body = b (int64 i, bool c, float[64] h) => (bool d, float[64] g) { d = Identity(c)  g = Neg(h) }> }""")
    engine = ingot.build(model, device=either_device)
    x = np.ones(64, np.float32)
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            engine.run([np.array(10**15), x])
    finally:
        signal.signal(signal.SIGINT, previous)
    np.testing.assert_array_equal(engine.run([np.array(3), x])["y"], -x)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_children_of_a_fork_draw_numbers_of_their_own(ingot):
    engine = ingot.build(parse("() => (float[4] y) { y = RandomUniform <shape = [4]> () }"), device="cpu", threads=1)
    draws = {engine.run([])["y"].tobytes()}
    reader, writer = os.pipe()
    for _ in range(3):
        if (child := os.fork()) == 0:
            try:
                os.write(writer, engine.run([])["y"].tobytes())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        draws.add(os.read(reader, 16))
    assert len(draws) == 4
