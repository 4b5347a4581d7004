"""Tokens streamed by the real server, against onnxruntime's. `make test-triton` runs these."""

import json
import os
import queue
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

if "INGOT_TRITON_SERVER" not in os.environ:
    pytest.skip("Triton is not here: run `make test-triton`", allow_module_level=True)

sys.path.append(str(Path(__file__).parent.parent / "python/generation"))
from decoders import Oracle, grouped_decoder, prompts_of

STREAMING = "model_transaction_policy { decoupled: true }"
# Each token is the one after the last, so a request can go on for as long as the context allows.
COUNTER = """(int64[b,n] input_ids, float[b,1,past,1] "past_key_values.0.key")
    => (float[b,n,64] logits, float[b,1,all,1] "present.0.key") <int64[2] axes = {1, 3}> {
    logits = Gather(T, input_ids)  f = Cast <to = 1> (input_ids)  k = Unsqueeze(f, axes)
    "present.0.key" = Concat <axis = 2> ("past_key_values.0.key", k) }"""


@pytest.fixture(scope="module")
def decoder():
    return grouped_decoder()


@pytest.fixture
def served(load, decoder):
    return load(decoder.SerializeToString(), f"{STREAMING} instance_group [{{ kind: KIND_MODEL }}]")


@pytest.fixture
def counter(load, make_model):
    model = make_model(COUNTER, T=np.roll(np.eye(64, dtype=np.float32), 1, axis=1))
    return load(model, f"{STREAMING} instance_group [{{ kind: KIND_CPU }}]")


def events_of(server, model, **inputs):
    url = f"http://{server.http}/v2/models/{model}/generate_stream"
    with urllib.request.urlopen(url, json.dumps(inputs).encode(), timeout=300) as lines:
        return [json.loads(line.removeprefix(b"data:")) for line in lines if line.strip()]


def tokens_of(server, model, **inputs):
    return [event["token"] for event in events_of(server, model, **inputs)]


class Stream:
    def __init__(self, server, model):
        self.grpc, self.model, self.results = import_module("tritonclient.grpc"), model, queue.Queue()
        self.client = self.grpc.InferenceServerClient(server.grpc)
        self.client.start_stream(lambda result, error: self.results.put(error or result))

    def send(self, name, prompt, most):
        arrays = {"input_ids": np.int32(prompt), "max_new_tokens": np.int32([most])}
        inputs = [self.grpc.InferInput(key, x.shape, "INT32").set_data_from_numpy(x) for key, x in arrays.items()]
        self.client.async_stream_infer(self.model, inputs, request_id=name)

    def receive(self):
        """A request's name, its token and whether that is its last; or else an error."""
        result = self.results.get(timeout=300)
        if isinstance(result, Exception):
            return result
        return result.get_response().id, result.as_numpy("token").item(), result.as_numpy("finish").item() != 0


def statistics_of(admin, model):
    return admin.get_inference_statistics(model)["model_stats"][0]


def test_requests_at_once_get_onnxruntimes_tokens(server, served, decoder):
    prompts, oracle = prompts_of(1, 5, 20, 3), Oracle(decoder)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda prompt: tokens_of(server, served, input_ids=prompt, max_new_tokens=6), prompts))
    assert found == [oracle.generate(prompt, 6) for prompt in prompts]


def test_the_settings_reach_the_generator(server, served):
    given = {"input_ids": prompts_of(4)[0], "max_new_tokens": 8}
    events = events_of(server, served, **given)
    greedy = [event["token"] for event in events]
    assert [event["finish"] for event in events] == [0] * 7 + [2]
    stopped = events_of(server, served, stop_tokens=[greedy[3]], **given)
    assert (len(stopped), stopped[-1]["finish"]) == (greedy.index(greedy[3]) + 1, 1)

    first, again, other = (tokens_of(server, served, temperature=5.0, seed=seed, **given) for seed in (1, 1, 2))
    assert greedy != first == again != other
    assert tokens_of(server, served, temperature=5.0, top_k=1, **given) == greedy
    assert tokens_of(server, served, temperature=5.0, top_p=1e-6, **given) == greedy


def test_grpc_requests_join_and_a_bad_one_fails_alone(server, admin, counter):
    stream = Stream(server, counter)
    stream.send("long", [0], 100_000)
    assert stream.receive() == ("long", 1, False)
    stream.send("bad", [64], 3)
    stream.send("short", [7, 9], 3)
    tokens, errors = {"long": [1], "short": []}, []
    while len(tokens["short"]) < 3 or not errors:
        if isinstance(received := stream.receive(), Exception):
            errors.append(received.message())
        else:
            tokens[received[0]].append(received[1])
    assert tokens == {"long": [(n + 1) % 64 for n in range(len(tokens["long"]))], "short": [10, 11, 12]}
    assert ["the token 64" in error for error in errors] == [True]
    assert 2 in [batch["batch_size"] for batch in statistics_of(admin, counter)["batch_stats"]]

    stream.client.stop_stream(cancel_requests=True)
    while (
        sum((counts := statistics_of(admin, counter)["inference_stats"])[k]["count"] for k in ("success", "fail")) < 3
    ):
        time.sleep(0.01)
    assert (counts["success"]["count"], counts["fail"]["count"]) == (1, 2)


def test_a_grpc_stream_is_finished_when_its_model_is_unloaded(server, admin, counter):
    stream = Stream(server, counter)
    stream.send("", [0], 1000)
    received = [stream.receive()]
    admin.unload_model(counter)
    received += [stream.receive() for _ in range(999)]
    stream.client.stop_stream()
    assert received == [("", n % 64, n == 1000) for n in range(1, 1001)]
    while f"successfully unloaded '{counter}'" not in server.log.read_text():
        assert server.process.poll() is None
        time.sleep(0.01)
