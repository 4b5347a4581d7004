import concurrent.futures
import itertools
import sys

import numpy as np
import onnx
import pytest
from decoders import (
    CONTEXT,
    VOCABULARY,
    WIDTH,
    Oracle,
    decoder_with_positions,
    grouped_decoder,
    plain_decoder,
    prompts_of,
    scattering_decoder,
    standard_decoder,
)

FLOAT, FLOAT16 = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
SLIDING = {"local_window_size": 5, "sliding_window_cache": 1}
#: Each has a model, and whether it can have a paged cache.
DECODERS = {
    "grouped": (grouped_decoder, True),
    "int4": (lambda: grouped_decoder(bits=4), True),
    "int8-window": (lambda: grouped_decoder(bits=8, local_window_size=7), True),
    "softcap": (lambda: grouped_decoder(softcap=2.0), True),
    "sinks-experts": (lambda: grouped_decoder(sinks=True, experts=True), True),
    "sliding-cache": (lambda: grouped_decoder(**SLIDING), True),
    "standard": (standard_decoder, True),
    "scattering": (scattering_decoder, True),
    "scattering-any-length": (lambda: scattering_decoder("length", merged_heads=False), True),
    "scattering-softcap": (lambda: scattering_decoder("length", softcap=2.0), False),
    "plain": (plain_decoder, True),
    "plain-window": (lambda: plain_decoder(window=6), True),
    "merged": (lambda: plain_decoder(merged=True), True),
    "biased-mask": (lambda: plain_decoder(slope=-0.5), False),
    "chunked-mask": (lambda: plain_decoder(chunk=8), False),
    "no-cache": (lambda: plain_decoder(has_past=False), False),
}


@pytest.fixture(scope="module")
def engine(ingot):
    return ingot.build(grouped_decoder(), device="cpu", threads=2)


@pytest.fixture(scope="module")
def oracle():
    return Oracle(grouped_decoder())


@pytest.mark.parametrize("name", DECODERS)
def test_a_ragged_batch_gives_the_tokens_of_onnxruntime(ingot, either_device, name):
    make, is_paged = DECODERS[name]
    model, prompts = make(), prompts_of(1, 37, 5, 16, 18)
    unplanned = ingot.build(model, device="none")
    generator = ingot.Generator(unplanned, device=either_device, threads=2, max_batch=3, step_tokens=16)
    assert generator.describe()["paged"] == is_paged
    oracle = Oracle(model, first_past=5 if name == "sliding-cache" else 0)
    assert generator.generate(prompts, max_new_tokens=12) == [oracle.generate(prompt, 12) for prompt in prompts]


@pytest.mark.parametrize("batch", ["batch", 1])
def test_a_sequence_that_outgrows_its_rotary_table_is_read_again_with_the_other(ingot, either_device, batch):
    model, prompts = grouped_decoder(short_rows=20, batch=batch), prompts_of(1, 37, 14, 20, 21)
    generator = ingot.Generator(ingot.build(model, device="none"), device=either_device, step_tokens=16)
    assert (generator.describe()["paged"], generator.describe()["longest_prompt"]) == (batch != 1, CONTEXT)
    oracle, expected = Oracle(model), [list(prompt) for prompt in prompts]
    for tokens in expected * 12:
        tokens += oracle.generate(tokens, 1)
    assert generator.generate(prompts, 12) == [tokens[-12:] for tokens in expected]


@pytest.mark.parametrize(
    ("spelling", "rows", "context"),
    [("slice", 30, 30), ("offset", 30, 28), ("offset", 200_002, 200_000), ("clamped", 30, 2**17)],
)
def test_the_context_ends_where_the_models_positions_do(ingot, spelling, rows, context):
    generator = ingot.Generator(ingot.build(decoder_with_positions(spelling, rows), device="cpu"))
    stream = generator.stream([1] * (context - 2), 9)
    assert (generator.describe()["longest_prompt"], len(list(stream)), stream.finish) == (context, 3, "length")


def test_an_encoder_decoder_keeps_each_requests_encoder_keys(ingot, either_device):
    model = plain_decoder(merged=True, has_encoder=True)
    generator = ingot.Generator(ingot.build(model, device=either_device))
    random = np.random.default_rng(2)
    inputs = [{"encoder_hidden_states": random.standard_normal((1, frames, WIDTH), np.float32)} for frames in (3, 9)]
    streams = [generator.stream([1, 2], 8, inputs=each) for each in inputs]
    assert [list(stream) for stream in streams] == [Oracle(model).generate([1, 2], 8, **each) for each in inputs]
    with pytest.raises(ingot.InvalidError, match='input "encoder_hidden_states", which is'):
        generator.stream([1], 1)


@pytest.mark.parametrize("capacity", [5, 8])
def test_a_sliding_cache_is_laid_out_as_in_onnxruntime(ingot, either_device, capacity):
    model, (tokens,) = grouped_decoder(**SLIDING), prompts_of(30)
    engine, oracle = ingot.build(model, device=either_device), Oracle(model, capacity)
    state = oracle.start
    for earlier, total in itertools.pairwise([0, 3, 4, 5, 6, 17, 18, 19, 20, 21, 24]):
        feed = oracle.feed(tokens[:total], earlier, state)
        found, expected = engine.run(feed), oracle.run(feed)
        drop = capacity - 5 + 1
        held = total if total <= capacity else total - drop * -((capacity - total) // drop)
        np.testing.assert_allclose(found.pop("logits"), expected["logits"], atol=1e-4)
        for name, cache in found.items():
            np.testing.assert_allclose(cache[:, :, :held], expected[name][:, :, :held], atol=1e-4)
        state = {name.replace("present", "past_key_values"): cache for name, cache in found.items()}


@pytest.mark.parametrize(("past", "present"), [(FLOAT16, FLOAT), (FLOAT, FLOAT16)])
def test_a_present_may_have_another_type_than_its_past(ingot, either_device, past, present):
    names = {FLOAT: "float", FLOAT16: "float16"}
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
        votes (int64[b,n] input_ids, {names[past]}[b,1,p,4] past_0)
            => (float[b,1,4] logits, {names[present]}[b,1,t,4] present_0)
        <float[4,4] table = {{0,1,0,0, 0,0,3,0, 0,0,0,9, 27,0,0,0}}, int64[1] one = {{1}}, int64[1] two = {{2}}> {{
        e = Gather(table, input_ids)  fresh = Unsqueeze(e, one)  old = Cast <to = 1> (past_0)
        all = Concat <axis = 2> (old, fresh)  present_0 = Cast <to = {present}> (all)
        logits = ReduceSum <keepdims = 0> (all, two) }}""")
    generator = ingot.Generator(ingot.build(model, device=either_device))
    # Each token votes for the next one, with three times the weight of the one before it.
    assert generator.generate([[0, 0, 0, 0]], 6) == [[1, 1, 2, 3, 0, 0]]


def test_a_position_past_the_rotary_table_is_an_error(ingot, engine, oracle):
    with pytest.raises(ingot.InvalidError, match=f"index {CONTEXT} is out of range for an axis of size {CONTEXT}"):
        engine.run(oracle.feed([1] * (CONTEXT + 1), 0, oracle.start))


def test_a_saved_engine_generates(ingot, either_device, oracle, tmp_path):
    ingot.build(grouped_decoder(), device=either_device).save(tmp_path / "decoder.engine")
    generator = ingot.Generator(ingot.load(tmp_path / "decoder.engine", device=either_device))
    assert generator.generate([[3, 4]], 6) == [oracle.generate([3, 4], 6)]


def test_requests_join_and_leave_while_others_run(ingot, engine, oracle):
    generator, prompts = ingot.Generator(engine, step_tokens=8), prompts_of(4, 30, 9)
    first, cancelled = generator.stream(prompts[0], 20), generator.stream(prompts[1], 20)
    start = list(itertools.islice(first, 8))
    cancelled.cancel()
    late = generator.stream(prompts[2], 5)
    assert list(late) == oracle.generate(prompts[2], 5)
    assert (first.finish, cancelled.finish, late.finish) == (None, "cancelled", "length")
    assert start + list(first) == oracle.generate(prompts[0], 20)
    assert 0 < len(cancelled.tokens) < 8
    assert list(cancelled) == oracle.generate(prompts[1], len(cancelled.tokens))


def test_requests_wait_for_a_full_cache(ingot, engine, oracle):
    generator, prompts = ingot.Generator(engine, cache_tokens=48), prompts_of(20, 21, 45)
    first, second, longest = (generator.stream(prompt, 10) for prompt in prompts)
    with pytest.raises(ingot.InvalidError, match="has 49 tokens, but the whole cache holds 48"):
        generator.stream([1] * 49, 1)
    assert list(first) == oracle.generate(prompts[0], 10)
    assert second.tokens == []
    assert list(second) == oracle.generate(prompts[1], 10)
    assert list(longest) == oracle.generate(prompts[2], 4)
    assert longest.finish == "length"


def test_a_dropped_stream_gives_its_cache_back(ingot, engine):
    generator = ingot.Generator(engine, cache_tokens=CONTEXT)
    next(generator.stream([1], CONTEXT))
    generator.stream([1] * 9, CONTEXT)
    waiting = generator.stream([2], 1)
    generator._step_for(waiting)
    assert waiting.finish == "length"


def test_an_interruption_loses_no_token(ingot, engine, oracle):
    def interrupt(frame, event, _function):
        if event == "c_return" and frame.f_code.co_name == "_step_for":
            raise KeyboardInterrupt

    stream = ingot.Generator(engine).stream([3], 5)
    sys.setprofile(interrupt)
    with pytest.raises(KeyboardInterrupt):
        next(stream)
    assert list(stream) == oracle.generate([3], 5)


def test_a_request_may_want_no_tokens(ingot, engine):
    generator = ingot.Generator(engine)
    assert generator.generate([[1], [2, 3]], 0, seed=np.int64(1)) == [[], []]
    assert generator.stream([1], 0).finish == "length"


def test_a_cache_of_fixed_length_limits_the_context(ingot):
    generator = ingot.Generator(ingot.build(scattering_decoder(20), device="cpu"))
    assert generator.generate([[1] * 18], 9) == [Oracle(scattering_decoder(20)).generate([1] * 18, 3)]


def test_generation_ends_at_a_stop_token_or_with_the_context(ingot, engine, oracle):
    generator, (prompt,) = ingot.Generator(engine), prompts_of(CONTEXT - 6)
    expected = oracle.generate(prompt, 7)
    assert generator.generate([prompt], 10**30) == [expected]
    stopped = generator.stream(prompt, 7, stop_tokens=[expected[3]])
    assert list(stopped) == expected[: expected.index(expected[3]) + 1]
    assert stopped.finish == "stop"


def test_threads_share_a_generator(ingot, engine, oracle):
    generator, prompts = ingot.Generator(engine), prompts_of(3, 9, 27, 1, 14, 6)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda prompt: generator.generate([prompt], 15)[0], prompts))
    assert found == [oracle.generate(prompt, 15) for prompt in prompts]


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (5, 1), (0, 0.3), (20, 0.6)])
def test_sampling_follows_the_models_distribution(ingot, either_device, oracle, top_k, top_p):
    generator, draws = ingot.Generator(ingot.build(grouped_decoder(), device=either_device), max_batch=64), 1500
    tokens = generator.generate([[7]] * draws, 1, temperature=0.7, top_k=top_k, top_p=top_p, seed=1)
    logits = oracle.run(oracle.feed([7], 0, oracle.start))["logits"][0, -1]
    order = np.argsort(-logits)[: top_k or None]
    shares = np.exp(logits[order] / 0.7) / np.exp(logits[order] / 0.7).sum()
    shares = shares[np.cumsum(shares) - shares < top_p]
    expected = np.zeros(VOCABULARY)
    expected[order[: len(shares)]] = draws * shares / shares.sum()
    counts = np.bincount(np.ravel(tokens), minlength=VOCABULARY)
    assert not counts[expected == 0].any()
    assert (np.abs(counts - expected) <= 4.5 * np.sqrt(expected) + 1).all()


def test_a_seed_gives_the_same_tokens_in_any_batch(ingot, engine, oracle):
    generator, prompts = ingot.Generator(engine, step_tokens=8), prompts_of(19, 2, 7)
    greedy = generator.stream(prompts[0], 10)
    together = generator.generate(prompts, 10, temperature=1, seed=5)
    assert together == [list(generator.stream(p, 10, temperature=1, seed=5 + i)) for i, p in enumerate(prompts)]
    assert together != generator.generate(prompts, 10, temperature=1, seed=50)
    assert list(greedy) == oracle.generate(prompts[0], 10)


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ([], {}, "prompt 1: a prompt needs at least one token"),
        ([VOCABULARY], {}, f"has the token {VOCABULARY}, but the model's are 0 to {VOCABULARY - 1}"),
        ([-1], {}, "has the token -1"),
        ([2**40], {}, "does not fit 32 bits"),
        ("text", {}, "expected a list of token ids"),
        ([1] * (CONTEXT + 1), {}, f"the model reads at most {CONTEXT}"),
        ([1], {"max_new_tokens": -1}, "max_new_tokens must not be negative"),
        ([1], {"max_new_tokens": 2.5}, "max_new_tokens must be an integer"),
        ([1], {"temperature": float("nan")}, "temperature must be finite"),
        ([1], {"temperature": None}, "temperature must be a number"),
        ([1], {"seed": 0.5}, "seed must be an integer"),
        ([1], {"top_p": 0}, "top_p must be more than 0"),
        ([1], {"inputs": {"image": np.zeros(1)}}, 'takes no input "image"'),
    ],
)
def test_a_bad_request_is_refused_and_the_others_go_on(ingot, engine, oracle, prompt, settings, message):
    generator = ingot.Generator(engine)
    other = generator.stream([5], 3)
    with pytest.raises(ingot.InvalidError, match=message):
        generator.generate([[1], prompt], **{"max_new_tokens": 2, **settings})
    assert list(other) == oracle.generate([5], 3)


@pytest.mark.parametrize("make", [grouped_decoder, lambda: plain_decoder(has_past=False)], ids=["paged", "plain"])
def test_logits_that_are_nan_end_only_their_own_request(ingot, either_device, make):
    model = make()
    table = next(tensor for tensor in model.graph.initializer if tensor.dims == [VOCABULARY, WIDTH])
    table.raw_data = np.float32("nan").tobytes() + table.raw_data[4:]
    generator = ingot.Generator(ingot.build(model, device=either_device), cache_tokens=64)
    spoilt, other = generator.stream([0] * 20, 3, temperature=1), generator.stream([5], 3)
    with pytest.raises(ingot.Error, match="logits are NaN or infinite"):
        list(spoilt)
    later = generator.stream([6] * 17, 3)
    assert [list(other), list(later)] == [Oracle(model).generate(prompt, 3) for prompt in ([5], [6] * 17)]


def test_a_device_other_than_the_engines_is_refused(ingot, engine):
    with pytest.raises(ingot.InvalidError, match="the engine is on cpu"):
        ingot.Generator(engine, device="cuda")


def test_a_model_that_is_no_decoder_is_refused(ingot, digits):
    with pytest.raises(ingot.InvalidError, match='needs the input "input_ids"'):
        ingot.Generator(ingot.build(digits, device="cpu"))
