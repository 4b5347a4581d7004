import json
import subprocess

import onnx
import pytest
import tokenizers
from decoders import VOCABULARY, Oracle, grouped_decoder

TEMPLATE = """{{ bos_token }}
{% for message in messages %}
{% if message.role == "tool" %}{{ raise_exception("no tools") }}{% endif %}
w3 {% generation %}{{ message.content }}{% endgeneration %}
{% endfor %}
{% if add_generation_prompt %} w4{% endif %}"""


def words(tokens):
    return "".join(f" w{token}" for token in tokens)


@pytest.fixture
def folder(tmp_path):
    onnx.save(grouped_decoder(), tmp_path / "model.onnx")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"chat_template": TEMPLATE, "bos_token": {"content": "w1"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


def test_chat_uses_the_models_template_and_stop_token(ingot, folder):
    expected = Oracle(grouped_decoder()).generate([1, 3, 20, 21, 4], 8)
    assert ingot.LanguageModel(folder, device="cpu").chat("w20 w21", 8) == words(expected)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [expected[4]]}))
    model = ingot.LanguageModel(folder, device="cpu")
    assert list(model.stream_completion("w1 w3 w20 w21 w4")) == [
        words([t]) for t in expected[: expected.index(expected[4])]
    ]
    with pytest.raises(ingot.InvalidError, match="no tools"):
        model.chat([{"role": "tool", "content": ""}])


def test_messages_may_come_from_an_iterator(ingot, folder):
    model = ingot.LanguageModel(folder, device="cpu")
    assert model.chat(iter([{"role": "user", "content": "w20 w21"}]), 8) == model.chat("w20 w21", 8)


def test_a_stream_of_text_can_be_cancelled_and_says_why_it_ended(ingot, folder):
    model = ingot.LanguageModel(folder, device="cpu")
    whole, cancelled = model.stream_completion("w5", 3), model.stream_completion("w5", 3)
    first = next(cancelled)
    cancelled.cancel()
    assert (list(cancelled), cancelled.finish, whole.finish) == ([], "cancelled", None)
    assert (next(whole), len(list(whole)), whole.finish) == (first, 2, "length")


@pytest.mark.parametrize(
    ("prompt", "new", "pieces"),
    [
        ("a", [b" b", b"\xc3", b"\xa9", b"<s>", b" b"], [" b", "é", " b"]),
        ("a\ufffd", [b" b"], [" b"]),
        ("é", [b"\xff", b" b", b"\xc3"], ["\ufffd b", "\ufffd"]),
    ],
)
def test_pieces_are_whole_characters_and_never_the_prompts(ingot, prompt, new, pieces):
    names = ["<s>", "a", " b", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = {name: token for token, name in enumerate(names)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.add_special_tokens(["<s>"])
    steps = tokenizers.decoders.ByteFallback(), tokenizers.decoders.Fuse(), tokenizers.decoders.Strip(" ", 1)
    tokenizer.decoder = tokenizers.decoders.Sequence(list(steps))
    tokens = [vocabulary[each.decode() if len(each) > 1 else f"<0x{each[0]:02X}>"] for each in new]
    assert list(ingot.TextStream(tokenizer, tokenizer.encode(prompt).ids, iter(tokens), [])) == pieces


def test_a_template_takes_variables_and_files_may_come_from_windows(ingot, folder):
    template = "{% if tools is not none %}w7 {{ tools[0] }}{% else %}w9{% endif %}\r\n"
    (folder / "chat_template.jinja").write_text(template)
    for file in [*folder.glob("*.json"), *folder.glob("*.jinja")]:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    model, oracle = ingot.LanguageModel(folder, device="cpu"), Oracle(grouped_decoder())
    assert model.chat("", 4) == words(oracle.generate([9], 4))
    assert model.chat("", 4, variables={"tools": ["w8"]}) == words(oracle.generate([7, 8], 4))
    with pytest.raises(ingot.InvalidError, match="a list of messages"):
        model.chat(["w1"])
    (folder / "tokenizer.json").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ingot.InvalidError, match="does not hold a tokenizer"):
        ingot.LanguageModel(folder)


def test_tools_go_to_the_template_for_them(ingot, folder):
    templates = [{"name": "default", "template": "w9"}, {"name": "tool_use", "template": "w7 {{ tools[0] }}"}]
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": templates}))
    model = ingot.LanguageModel(folder, device="cpu")
    assert model.chat("", 4) == model.complete("w9", 4)
    assert model.chat("", 4, variables={"tools": ["w8"]}) == model.complete("w7 w8", 4) != model.chat("", 4)


def test_a_template_cannot_reach_python(ingot, folder):
    (folder / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(ingot.InvalidError, match="unsafe"):
        ingot.LanguageModel(folder, device="cpu").chat("w1")


def test_a_release_of_tokenizers_with_another_api_is_refused(ingot, folder, monkeypatch):
    monkeypatch.setattr(tokenizers, "__version__", "1.0.1")
    with pytest.raises(ingot.UnsupportedError, match="pip install 'tokenizers<1'"):
        ingot.LanguageModel(folder)


def test_a_folder_with_no_model_is_refused(ingot, folder):
    (folder / "model.onnx").unlink()
    with pytest.raises(ingot.FileError, match=r"has no model\.onnx"):
        ingot.LanguageModel(folder)


def test_the_command_times_generation_and_verifies_weights(site, folder):
    def command(*words):
        return subprocess.run([site / "ingot/bin/ingot", *words], cwd=folder, capture_output=True, text=True)

    result = json.loads(command("bench", "model.onnx", "--device=cpu", "--generate=9:4x2", "--json").stdout)
    assert (result["prompt_tokens"], result["new_tokens"], result["batch"], result["paged"]) == (9, 4, 2, True)
    assert result["tokens_per_second"] == pytest.approx(2000 / result["token_ms"])
    assert min(result["first_token_ms"], result["bandwidth_share"]) > 0
    assert "does not fit the model's context" in command("bench", "model.onnx", "--generate=90:20").stderr
    assert "expected PROMPT:NEW" in command("bench", "model.onnx", "--generate=9").stderr

    shapes = "--shapes=input_ids:1x4,attention_mask:1x4,past_key_values.0.key:1x2x0x16"
    verified = command("verify", "model.onnx", "--device=cpu", "--weights=int8", shapes)
    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert 1e-3 < float(verified.stdout.partition("logits")[2].split()[0]) < 0.1

    command("build", "model.onnx", "--device=cpu", "--precision=fp32", "--weights=int4", shapes, "-o", "first")
    command("build", "first", "--device=cpu", shapes, "-o", "second")
    assert "is built for int4 weights; give the model" in command("verify", "second", "--device=cpu").stderr
    verified = command("verify", "second", "--device=cpu", "--source=model.onnx", "--tolerance=0.01")
    assert "The first layers past the tolerance" in verified.stdout
    assert "expected int4, int8, fp8 or a file" in command("verify", "model.onnx", "--weights=int3").stderr


def test_a_size_that_is_named_as_a_sum_is_guessed_as_one(ingot):
    graph = "g (float[1,a] x, float[1,sum] y, float[1,b] z) => (float[] all) { all = Concat <axis = 1> (x, y, z) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = "a + b"
    engine = ingot.build(model, device="cpu", shapes={"x": (1, 3), "z": (1, 4)})
    assert engine._handle.default_shape(1) == [1, 7]


def test_python_verifies_quantised_weights_as_such(ingot):
    model = grouped_decoder()
    engine, oracle = ingot.build(model, device="cpu", weights="int8"), Oracle(model)
    inputs = oracle.feed([1, 2, 3], 0, oracle.start)
    assert ingot.verify(model, inputs, engine=engine)
    assert ingot.verify(model, inputs, engine=engine, tolerance=1e-3).layers
