"""Tiny models with the inputs and outputs of those that the guides download."""

import importlib.util
import json
from pathlib import Path

import numpy as np
import onnx
import tokenizers


def save_model(path: Path, graph: str, **shapes: tuple[int, ...]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(0, 0.2, shape).astype("f"), name))
    onnx.save(model, path)


def save_tokenizer(path: Path, vocabulary: int) -> None:
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(vocabulary)}, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(path))


def classifier(folder: Path) -> None:
    graph = """g (float[batch,3,224,224] images) => (float[batch,1000] logits) {
        a = Conv <strides = [32, 32]> (images, A)  b = Relu(a)  c = Conv(b, B)  d = GlobalMaxPool(c)
        e = Flatten(d)  logits = MatMul(e, C) }"""
    save_model(folder / "resnet18.onnx", graph, A=(16, 3, 3, 3), B=(16, 16, 1, 1), C=(16, 1000))
    (folder / "labels.txt").write_text("\n".join(map(str, range(1000))))


def encoder(folder: Path) -> None:
    graph = """g (int64[b,n] input_ids, int64[b,n] attention_mask, int64[b,n] token_type_ids)
        => (float[b,n,8] last_hidden_state) { last_hidden_state = Gather(table, input_ids) }"""
    save_model(folder / "model.onnx", graph, table=(16, 8))
    save_tokenizer(folder / "tokenizer.json", 16)


def language_model(folder: Path) -> None:
    spec = importlib.util.spec_from_file_location("own_decoders", Path(__file__).parents[1] / "generation/decoders.py")
    assert spec and spec.loader
    decoders = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(decoders)
    vars(decoders)["CONTEXT"] = 256
    (folder / "smol").mkdir()
    onnx.save(decoders.grouped_decoder(bits=4), folder / "smol/model.onnx")
    save_tokenizer(folder / "smol/tokenizer.json", decoders.VOCABULARY)
    template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    (folder / "smol/tokenizer_config.json").write_text(json.dumps({"chat_template": template}))


BY_GUIDE = {
    "first-model": classifier,
    "free-sizes": encoder,
    "generating-text": language_model,
    "int8": classifier,
}
