"""What becomes of a run that overflows FP16."""

import numpy as np
import pytest

X = np.full((64, 16), 60000)


@pytest.fixture
def overflowing(trt, make_rig, memory):
    """A context whose sums pass FP16's range, with its output."""
    rig = make_rig()
    rig.config.set_flag(trt.BuilderFlag.FP16)
    plain = trt.MatrixOperation.NONE
    sums = rig.network.add_matrix_multiply(rig.input(X), plain, rig.constant(np.ones((16, 64))), plain).get_output(0)
    means = rig.network.add_matrix_multiply(sums, plain, rig.constant(np.full((64, 16), 1 / 64)), plain)
    rig.network.mark_output(means.get_output(0))
    engine = rig.build()
    context, y = engine.create_execution_context(), memory(np.zeros(X.shape))
    for name, array in zip(engine, (memory(X), y), strict=True):
        context.set_tensor_address(name, array.ctypes.data)
    return [context, y]


def test_a_call_that_waits_runs_again_in_fp32(overflowing, log):
    context, y = overflowing
    assert context.execute_v2([context.get_tensor_address(name) for name in context.engine])
    np.testing.assert_allclose(y, 16 * X, rtol=1e-3)
    assert "overflowed FP16" in log.warnings and not log.errors


def test_the_next_call_reports_an_enqueued_run_and_still_runs(gpu, overflowing, log, memory):
    context, y = overflowing
    assert context.execute_async_v3(0)
    memory.wait()
    assert not context.execute_async_v3(0) and "overflowed FP16" in log.errors
    memory.wait()
    np.testing.assert_allclose(y, 16 * X, rtol=1e-3)


def test_destroying_a_context_reports_its_last_run(gpu, overflowing, log):
    assert overflowing.pop(0).execute_async_v3(0)
    assert "overflowed FP16" in log.errors


def test_lent_memory_keeps_the_size_that_the_engine_first_gave(overflowing, memory):
    context, y = overflowing
    size = context.engine.device_memory_size
    block = memory(np.full(4 * size + 256, 7), np.uint8)
    start = -block.ctypes.data % 256
    for _ in range(2):
        context.device_memory = block.ctypes.data + start
        assert context.execute_v2([context.get_tensor_address(name) for name in context.engine])
    np.testing.assert_allclose(y, 16 * X, rtol=1e-3)
    assert context.engine.device_memory_size == size and (block[start + size :] == 7).all()
