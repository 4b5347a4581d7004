"""ingot-trtexec's own use of the driver. To the stand-in, any two events are 1 ms apart."""

import json
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def time_digits(machine, ingot, digits):
    machine.nvrtc(11010)

    def run(*words):
        command = [ingot.program.with_name("ingot-trtexec"), f"--onnx={digits}", "--fp16", "--warmUp=0", "--duration=0"]
        result = subprocess.run([*command, "--exportTimes=t.json", *words], capture_output=True, text=True, timeout=300)
        assert "leaked" not in result.stderr
        return result

    return run


@pytest.mark.parametrize(("flag", "copy_ms"), [("--useSpinWait", 1), ("--noDataTransfers", 0)])
def test_stages_are_timed_by_the_driver_that_the_library_chose(flag, copy_ms, machine, time_digits):
    machine.driver(lacks="cuEventCreate")
    machine.driver(gpus=2)
    result = time_digits("--device=1", flag)
    assert result.returncode == 0, result.stderr
    stages = [(query["h2dMs"], query["computeMs"], query["d2hMs"]) for query in json.loads(Path("t.json").read_text())]
    assert stages == [pytest.approx((copy_ms, 1, copy_ms))] * 10


def test_a_failure_of_the_driver_is_named(machine, time_digits, monkeypatch):
    machine.driver()
    monkeypatch.setenv("STAND_IN_FAILURE", "cuMemAllocHost_v2 2")
    result = time_digits()
    assert result.returncode == 1
    assert "cuMemAllocHost_v2 failed: out of memory" in result.stderr
    assert result.stdout.splitlines()[-1].startswith("&&&& FAILED")
