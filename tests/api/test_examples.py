"""The programs in examples/."""

import subprocess

import numpy as np
import onnxruntime


def test_the_demo_reads_real_digits(ingot, build_folder, digits):
    ingot("build", digits, "-o", "digits.engine")
    command = [build_folder / "bin/classify_digits", "digits.engine", digits.with_name("samples.csv")]
    table = np.loadtxt(digits.with_name("samples.csv"), np.float32, delimiter=",")
    scores = onnxruntime.InferenceSession(digits).run(None, {"images": table[:, 1:].reshape(-1, 1, 8, 8)})[0]
    right = (scores.argmax(1) == table[:, 0]).sum()
    assert right >= 190
    assert f"Read {right} of 200" in subprocess.check_output(command, text=True)


def test_the_encoder_and_decoder_follow_the_gru_equations(ingot, build_folder):
    wave = iter(np.sin(np.arange(1, 1000)) / 2)

    def take(*shape):
        return np.fromiter(wave, float, np.prod(shape)).reshape(shape)

    def gru(sequence, state, w, r):
        for x in sequence:
            update, reset = 1 / (1 + np.exp(-w[:2] @ x - r[:2] @ state))
            state = (1 - update) * np.tanh(w[2] @ x + r[2] @ (reset * state)) + update * state
            yield state

    encoder, decoder = [(take(3, 8, 4), take(3, 8, 8)) for _ in range(2)]
    *_, encoded = gru(take(5, 4), np.zeros(8), *encoder)
    printed = subprocess.check_output(build_folder / "bin/encoder_decoder", text=True)
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), list(gru(take(3, 4), encoded, *decoder)), atol=1e-5)
