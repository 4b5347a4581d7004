"""Long lives of one process. INGOT_TEST_RUNS sets how many runs there are; there is a round for each thousand."""

import ctypes
import os
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from runtime import ROOT, Handles, Model, call

RUNS = int(os.environ.get("INGOT_TEST_RUNS", "4000"))
DIGITS = ROOT / "examples/digits/digits.onnx"
SAMPLES = np.tile(np.load(ROOT / "examples/digits/samples.npy").astype(np.float32), (100, 1, 1, 1))[:100]


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Memory:
    """Buffers of the device's, which the driver's own functions make and fill."""

    def __init__(self, device):
        self.driver = ctypes.CDLL("libcuda.so.1") if device == "cuda" else None
        self.block = ctypes.create_string_buffer(1 << 20)
        self.start = ctypes.addressof(self.block)
        if self.driver:
            context, start = c_void_p(), c_void_p()
            assert self.driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
            assert self.driver.cuCtxSetCurrent(context) == 0
            assert self.driver.cuMemAlloc_v2(byref(start), c_size_t(len(self.block))) == 0
            self.start = start.value

    def copy(self, to, source, size):
        if self.driver:
            assert self.driver.cuMemcpy(c_void_p(to), c_void_p(source), c_size_t(size)) == 0
        else:
            ctypes.memmove(to, source, size)

    def taken(self):
        """The host's bytes, and the GPU's if INGOT_TEST_ALONE says that no other process uses it."""
        free, total = c_size_t(), c_size_t()
        if self.driver and os.environ.get("INGOT_TEST_ALONE"):
            assert self.driver.cuMemGetInfo_v2(byref(free), byref(total)) == 0
        return np.array([resident_bytes(), total.value - free.value])


def assert_flat(marks):
    print("MB taken on the host and the GPU:", [(mark >> 20).tolist() for mark in marks])
    assert (marks[-1] - marks[1] < 8 << 20).all()


def test_changing_shapes_and_buffers_give_the_same_bits_in_flat_memory(device):
    generator = np.random.default_rng(0)
    firsts, marks = {}, []
    with Model(DIGITS, device, "fp16") as ingot:
        memory = Memory(device)
        for run in range(RUNS):
            # There are more shapes than a context keeps CUDA graphs for, and some buffers are not aligned.
            batch = int(generator.integers(1, 101 if run % 2 else 5))
            source, target = memory.start + generator.integers(1 << 14, size=2) * 4 + [0, 1 << 19]
            images, scores = SAMPLES[:batch], np.empty((batch, 10), np.float32)
            memory.copy(int(source), images.ctypes.data, images.nbytes)
            call("context_set_input_shape", ingot.context, c_size_t(0), images.ctypes.shape, c_size_t(images.ndim))
            buffers = [argument for each in (source, target) for argument in (byref(c_void_p(int(each))), c_size_t(1))]
            call("context_enqueue", ingot.context, *buffers, None)
            memory.copy(scores.ctypes.data, int(target), scores.nbytes)
            assert firsts.setdefault(batch, scores.tobytes()) == scores.tobytes()
            if (run + 1) % (RUNS // 4) == 0:
                marks.append(memory.taken())
        assert ingot(SAMPLES[:3])[0].tobytes() == firsts[3]
    assert_flat(marks)


def test_rounds_of_build_save_load_run_and_destroy(device, tmp_path):
    path = bytes(tmp_path / "digits.engine")
    memory = Memory(device)
    results, marks = set(), []
    for _ in range(max(RUNS // 1000, 4)):
        with Handles() as handles:
            network, options = handles.make("network", "network_create"), handles.make("options", "options_create")
            call("network_parse_file", network, bytes(DIGITS))
            call("options_set_device", options, device.encode())
            call("engine_save", handles.make("engine", "engine_build", network, options), path)
            context = handles.make("context", "context_create", handles.make("engine", "engine_load", path, options))
            scores = c_void_p()
            call("context_run", context, byref(handles.tensor(SAMPLES)), c_size_t(1), byref(scores), c_size_t(1))
            results.add(handles.array(handles.own("tensor", scores)).tobytes())
        marks.append(memory.taken())
    assert len(results) == 1
    assert_flat(marks[:: len(marks) // 4])
