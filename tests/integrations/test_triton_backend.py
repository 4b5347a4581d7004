"""The back end in the real server, which INGOT_TRITON_SERVER names. `make test-triton` fetches it and runs these."""

import ctypes
import os
import threading
import time
import urllib.request
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

if "INGOT_TRITON_SERVER" not in os.environ:
    pytest.skip("Triton is not here: run `make test-triton`", allow_module_level=True)

from tritonclient.utils import InferenceServerException, np_to_triton_dtype

LOOKUP = "(int64[n,k] i) => (float[n,k,4] rows, float[n] sum) <int64[2] axes = {1, 2}> "
LOOKUP += "{ rows = Gather(T, i)  sum = ReduceSum <keepdims = 0> (rows, axes) }"
TABLE = np.arange(40, dtype=np.float32).reshape(10, 4)
SCALED = "(float[n,4] x) => (float[n,4] y) { y = Mul(x, gain) }"
# The server waits for eight rows, so they are sure to come as one batch.
OF_EIGHT = "max_batch_size: 8 dynamic_batching { max_queue_delay_microseconds: 60000000 }"


class Client:
    def __init__(self, server, protocol):
        self.module = import_module(f"tritonclient.{protocol}")
        self.raw = self.module.InferenceServerClient(getattr(server, protocol))

    def tensors(self, inputs):
        return [
            self.module.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
            for name, x in inputs.items()
        ]

    def infer(self, model, outputs=(), **inputs):
        wanted = [self.module.InferRequestedOutput(name) for name in outputs]
        return self.raw.infer(model, self.tensors(inputs), outputs=wanted or None)


@pytest.fixture(params=["http", "grpc"])
def protocol(request):
    return request.param


@pytest.fixture(params=["KIND_CPU", "KIND_MODEL"])
def group(request):
    """The second is the GPU. Unlike KIND_GPU, it does not need the server itself to see one."""
    if request.param == "KIND_MODEL":
        request.getfixturevalue("cuda")
    return f"instance_group [{{ kind: {request.param} count: 2 }}]"


def at_once(server, protocol, model, requests):
    """Each request's result, or its error."""
    with ThreadPoolExecutor(len(requests)) as pool:
        futures = [pool.submit(lambda r=r: Client(server, protocol).infer(model, **r)) for r in requests]
    return [future.exception() or future.result() for future in futures]


@pytest.mark.parametrize("file", ["model.onnx", "model.plan"])
def test_the_configuration_is_filled_in(server, admin, load, protocol, file, ingot, digits, labelled_digits):
    if file == "model.plan":
        ingot("build", digits, "-o", file)
    name = load((digits if file == "model.onnx" else Path(file)).read_bytes(), file=file)
    config = admin.get_model_config(name)
    (given,), (made,) = config["input"], config["output"]
    assert (given["data_type"], given["dims"], made["dims"]) == ("TYPE_FP32", [1, 8, 8], [10])
    assert config["max_batch_size"] == 4
    assert "dynamic_batching" in config
    labels, images = labelled_digits
    result = Client(server, protocol).infer(name, **{given["name"]: images[:4]})
    assert list(result.as_numpy(made["name"]).argmax(1)) == list(labels[:4])


def test_the_example_is_a_repository(root, server, load):
    folder = root / "examples/triton/models/digits"
    config = (folder / "config.pbtxt").read_text().replace('backend: "ingot"', "")
    name = load((folder / "1/model.onnx").read_bytes(), config)
    assert Client(server, "http").raw.get_model_metadata(name)["outputs"][0]["shape"] == [-1, 10]


def test_requests_run_as_one_batch_and_are_counted(server, admin, load, make_model, protocol, group):
    name = load(make_model(LOOKUP, T=TABLE), f"{OF_EIGHT} {group}")
    parts = [np.arange(rows * 3).reshape(rows, 3) % 10 for rows in (1, 4, 3)]
    wanted = [["rows"], ["sum"], []]
    results = at_once(server, protocol, name, [{"i": i, "outputs": w} for i, w in zip(parts, wanted, strict=True)])
    for i, outputs, result in zip(parts, wanted, results, strict=True):
        for output, expected in {"rows": TABLE[i], "sum": TABLE[i].sum((1, 2))[:, None]}.items():
            is_wanted = output in outputs or not outputs
            np.testing.assert_array_equal(result.as_numpy(output), expected if is_wanted else None, strict=True)

    (statistics,) = admin.get_inference_statistics(name)["model_stats"]
    assert (statistics["inference_count"], statistics["execution_count"]) == (8, 1)
    assert statistics["inference_stats"]["success"]["count"] == 3
    assert 0 < statistics["inference_stats"]["compute_infer"]["ns"] < statistics["inference_stats"]["success"]["ns"]
    metrics = urllib.request.urlopen(f"http://{server.metrics}/metrics").read().decode()
    assert f'nv_inference_count{{model="{name}",version="1"}} 8' in metrics


def test_an_index_out_of_range_fails_only_its_own_request(server, admin, load, make_model, protocol, group):
    name = load(make_model(LOOKUP, T=TABLE), f"{OF_EIGHT} {group}")
    indices = [0, 1, 77, 3, 4, -99, 6, 7]
    results = at_once(server, protocol, name, [{"i": np.array([[index]])} for index in indices])
    for index, result in zip(indices, results, strict=True):
        if 0 <= index < 10:
            np.testing.assert_array_equal(result.as_numpy("rows"), TABLE[None, None, index])
        else:
            assert str(index) in result.message()
            assert result.status() in ("400", "StatusCode.INVALID_ARGUMENT")
    counts = admin.get_inference_statistics(name)["model_stats"][0]["inference_stats"]
    assert (counts["success"]["count"], counts["fail"]["count"]) == (6, 2)


def test_requests_of_other_shapes_in_a_batch_run_apart(server, load, make_model):
    ragged = 'input [{ name: "i" data_type: TYPE_INT64 dims: [-1] allow_ragged_batch: true }]'
    name = load(make_model(LOOKUP, T=TABLE), f"{OF_EIGHT} {ragged}")
    parts = [np.arange(2 * length).reshape(2, length) for length in (1, 3, 1, 0)]
    for i, result in zip(parts, at_once(server, "http", name, [{"i": i} for i in parts]), strict=True):
        np.testing.assert_array_equal(result.as_numpy("rows"), TABLE[i])


def test_sizes_that_disagree_fail_the_request(server, load, make_model):
    name = load(make_model("(float[n,k] a, float[n,k] b) => (float[n,k] y) { y = Max(a, b) }"))
    client, ones = Client(server, "http"), np.ones((1, 3), np.float32)
    with pytest.raises(InferenceServerException, match="2"):
        client.infer(name, a=ones, b=ones[:, :2])
    assert client.infer(name, a=ones, b=2 * ones).as_numpy("y").tolist() == [[2, 2, 2]]


def test_a_model_with_no_batch_axis_may_have_scalars_and_sizes_from_data(server, admin, load, make_model, group):
    name = load(make_model("(float[n] x, float t) => (int64[1,k] at) { m = Greater(x, t)  at = NonZero(m) }"), group)
    assert admin.get_model_config(name)["max_batch_size"] == 0
    for threshold, expected in ((1, [[0, 2]]), (9, [[]]), (0, [[0, 1, 2]])):
        result = Client(server, "http").infer(name, x=np.float32([3, 1, 2]), t=np.float32([threshold]))
        assert result.as_numpy("at").tolist() == expected


def test_a_model_whose_rows_meet_is_not_batched_unasked(admin, load, make_model):
    name = load(make_model("(float[n,4] x) => (float[n,4] y) { y = Softmax <axis = 0> (x) }"))
    config = admin.get_model_config(name)
    assert (config["max_batch_size"], config["input"][0]["dims"]) == (0, [-1, 4])
    assert "dynamic_batching" not in config


def test_an_output_whose_first_axis_is_not_the_batch_is_never_cut_up(server, load, make_model):
    name = load(make_model("(float[n,4] x) => (float[m,4] y) { y = Concat <axis = 0> (x, x) }"), "max_batch_size: 8")
    with pytest.raises(InferenceServerException, match="first axis is not the batch"):
        Client(server, "http").infer(name, x=np.ones((2, 4), np.float32))


def test_a_first_size_that_equals_the_batchs_by_chance_gives_no_client_anothers_rows(server, load, make_model):
    name = load(make_model("(float[n,2] x) => (int64[m,2] y) { at = NonZero(x)  y = Transpose(at) }"), OF_EIGHT)
    requests = [{"x": np.full((4, 2), value, np.float32)} for value in (0, 1)]
    assert all("first axis is not the batch" in str(result) for result in at_once(server, "http", name, requests))


def test_the_sequence_batchers_controls_are_not_asked_of_clients(server, load, make_model):
    control = 'name: "start" control [{ kind: CONTROL_SEQUENCE_START fp32_false_true: [0, 10] }]'
    graph = "(float[n,1] x, float[n,1] start) => (float[n,1] y) { y = Add(x, start) }"
    name = load(make_model(graph), f"max_batch_size: 2 sequence_batching {{ control_input [{{ {control} }}] }}")
    client = Client(server, "grpc")
    x = client.tensors({"x": np.ones((1, 1), np.float32)})
    results = [client.raw.infer(name, x, sequence_id=1, sequence_start=on, sequence_end=not on) for on in (True, False)]
    assert [result.as_numpy("y").item() for result in results] == [11, 1]


@pytest.mark.parametrize(
    "setting",
    [
        'parameters { key: "precision" value { string_value: "fp16" } }',
        """optimization { execution_accelerators { gpu_execution_accelerator [{
            name: "tensorrt" parameters { key: "precision_mode" value: "FP16" } }] } }""",
    ],
    ids=["own", "accelerator"],
)
def test_fp16_is_used_and_an_overflow_still_gives_the_right_answer(server, load, make_model, normal, setting, cuda):
    weights = normal(32, 32)
    model = make_model(
        "(float[n,32] x) => (float[n,32] y) { a = MatMul(x, W)  r = Relu(a)  y = MatMul(r, W) }", W=weights
    )
    name = load(model, f"{setting} instance_group [{{ kind: KIND_MODEL }}]")
    for least, x in ((1e-5, normal(3, 32)), (-1, normal(3, 32) * 20000)):
        found, expected = Client(server, "http").infer(name, x=x).as_numpy("y"), np.maximum(x @ weights, 0) @ weights
        assert least < np.linalg.norm(found - expected) / np.linalg.norm(expected) < 5e-3


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('input [{ name: "z" data_type: TYPE_FP32 dims: [-1, 4] }]', 'lists the input "z", which the model lacks'),
        ('input [{ name: "x" data_type: TYPE_FP16 dims: [-1, 4] }]', "but TYPE_FP16"),
        ('max_batch_size: 4 output [{ name: "y" data_type: TYPE_FP32 dims: [5] }]', "with max_batch_size first"),
        ('parameters { key: "precision" value { string_value: "fp17" } }', "fp17"),
        ('parameters { key: "shapes" value { string_value: "z:1x4" } }', '"z"'),
        ('default_model_filename: "other.plan"', 'there is no "other.plan"'),
    ],
    ids=range(6),
)
def test_a_configuration_that_does_not_suit_is_refused(load, make_model, config, words):
    with pytest.raises(InferenceServerException, match=words):
        load(make_model(SCALED, gain=np.float32(2)), config)


def test_a_file_that_is_no_model_is_refused(load):
    with pytest.raises(InferenceServerException, match=r"model\.plan"):
        load(b"ftrt" + bytes(100), file="model.plan")


def test_models_are_replaced_and_unloaded_under_traffic(server, admin, load, make_model, protocol, group):
    name = load(make_model(SCALED, gain=np.float32(1)), group)
    is_over, gains = threading.Event(), set()

    def send(seed):
        client, x = Client(server, protocol), np.full((1, 4), seed, np.float32)
        while not is_over.is_set():
            try:
                gains.update((client.infer(name, x=x).as_numpy("y") / x).ravel())
            except InferenceServerException as error:
                assert any(words in error.message() for words in ("unknown model", "has stopped accepting"))

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(send, seed) for seed in (1, 7, 49)]
        try:
            for gain in (2, 3, 4, 5):
                if gain % 2:
                    admin.unload_model(name)
                load(make_model(SCALED, gain=np.float32(gain)), group)
                while gain not in gains and not any(sender.done() for sender in senders):
                    time.sleep(0.01)
        finally:
            is_over.set()
    assert [sender.result() for sender in senders] == [None] * 3
    assert gains - {1} == {2, 3, 4, 5}


@pytest.mark.parametrize("kind", ["KIND_GPU", "KIND_CPU"])
def test_requests_may_be_in_the_clients_gpu_memory(server, admin, load, make_model, normal, cuda, kind):
    if not hasattr(cuda.driver, "cuIpcGetMemHandle"):
        pytest.skip("this GPU cannot share memory between processes")
    name = load(make_model(SCALED, gain=np.float32(2)), f"{OF_EIGHT} instance_group [{{ kind: {kind} }}]")
    x, y, handle = normal(4, 4), np.empty((4, 4), np.float32), ctypes.create_string_buffer(64)
    memory, size = cuda.make("cuMemAlloc_v2", ctypes.c_size_t(2 * x.nbytes)), ctypes.c_size_t(x.nbytes)
    cuda("cuMemcpyHtoD_v2", memory, ctypes.c_void_p(x.ctypes.data), size)
    cuda("cuCtxSynchronize")
    cuda("cuIpcGetMemHandle", handle, memory)
    admin.register_cuda_shared_memory(name, b64encode(handle.raw), 0, 2 * x.nbytes)
    http = import_module("tritonclient.http")
    given, made = http.InferInput("x", [4, 4], "FP32"), http.InferRequestedOutput("y")
    given.set_shared_memory(name, x.nbytes)
    made.set_shared_memory(name, x.nbytes, offset=x.nbytes)
    # It shares its batch with a request that is on the host.
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(lambda: Client(server, "http").infer(name, x=-x))
        admin.infer(name, [given], outputs=[made])
    cuda("cuMemcpyDtoH_v2", ctypes.c_void_p(y.ctypes.data), ctypes.c_void_p(memory.value + x.nbytes), size)
    admin.unregister_cuda_shared_memory(name)
    np.testing.assert_array_equal([y, other.result().as_numpy("y")], [2 * x, -2 * x])
