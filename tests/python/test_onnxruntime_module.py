import os
import subprocess
import sys

import numpy as np
import onnxruntime

PROGRAM = """
import sys, numpy, onnxruntime, ingot.onnxruntime
assert ingot.onnxruntime.register() == ingot.onnxruntime.register()
session = onnxruntime.InferenceSession(sys.argv[1], providers=["IngotExecutionProvider"])
(scores,) = session.run(None, {session.get_inputs()[0].name: numpy.load(sys.argv[2])})
print(session.get_providers()[0], *scores.argmax(1))
"""


def test_the_package_registers_its_provider(site, digits, digit_samples):
    command = [sys.executable, "-W", "error", "-c", PROGRAM, digits, digit_samples]
    provider, *labels = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": site}, text=True).split()
    assert provider == "IngotExecutionProvider"
    oracle = onnxruntime.InferenceSession(digits, providers=["CPUExecutionProvider"])
    (scores,) = oracle.run(None, {oracle.get_inputs()[0].name: np.load(digit_samples)})
    assert list(map(int, labels)) == list(scores.argmax(1))
