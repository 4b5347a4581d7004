"""A TensorRT program that has a GPU passes pointers into it, so the CPU must never stand in for one."""

import subprocess

import pytest

NO_DEVICE, DRIVER_MISMATCH = 100, 803


@pytest.fixture
def run_client(ingot):
    return lambda: subprocess.run([ingot.program.with_name("tensorrt_client")], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("driver", "cure"),
    [({"version": 10020}, "install driver 450"), ({"init_status": DRIVER_MISMATCH}, "restart the machine")],
)
def test_an_unusable_driver_fails_with_the_cure(driver, cure, machine, run_client, without_driver):
    machine.driver(**driver)
    result = run_client()
    assert result.returncode == 1
    assert cure in result.stderr


def test_a_gpu_with_no_nvrtc_fails_with_the_cure(machine, run_client, monkeypatch):
    machine.driver()
    monkeypatch.setenv("INGOT_NVRTC", "absent.so")
    result = run_client()
    assert result.returncode == 1
    assert "NVRTC" in result.stderr


def test_a_driver_that_sees_no_gpu_leaves_the_cpu(machine, run_client):
    machine.driver(init_status=NO_DEVICE)
    assert run_client().returncode == 0
