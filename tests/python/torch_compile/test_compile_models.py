"""Holds the back end against eager on models of torchvision and transformers, with seeded weights."""

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
tree_leaves = torch.utils._pytree.tree_leaves


def vision(make, varies_size=False):
    """PyTorch takes up to a minute to trace a deep network for images of any size."""

    def arguments(batch, length):
        images = torch.randn(batch, 3, *[64 + length * varies_size] * 2)
        if not varies_size:
            torch._dynamo.mark_static(images, (2, 3))
        return [images], {}

    def load():
        model = make(pytest.importorskip("torchvision.models"))
        for name, tensor in model.state_dict().items():
            # Untrained norms do nothing, and some models start their last layer at zero.
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5)
            elif tensor.is_floating_point() and not tensor.any():
                tensor.normal_(0, 0.05)
        return model, arguments

    return load


def text(kind, config, inputs=lambda batch, length: {}, takes_tokens=True, **settings):
    def load():
        transformers = pytest.importorskip("transformers")

        def arguments(batch, length):
            tokens = torch.randint(3, 200, (batch, length))
            mask = (torch.arange(length) < length - torch.arange(batch)[:, None]).long()
            named = {"input_ids": tokens, "attention_mask": mask} if takes_tokens else {}
            return [], named | inputs(batch, length)

        return getattr(transformers, kind)(getattr(transformers, config)(**settings)), arguments

    return load


def decoder_tokens(batch, length):
    return {"decoder_input_ids": torch.randint(3, 200, (batch, length - 4))}


def speech(batch, length):
    return {"input_features": torch.randn(batch, 16, 60), **decoder_tokens(batch, length)}


SIZES = {
    "vocab_size": 200,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
DECODER = {**SIZES, "num_key_value_heads": 2, "head_dim": 16}
WHISPER = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 96))
}
T5 = {"vocab_size": 200, "d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}

MODELS = {
    "resnet18": vision(lambda models: models.resnet18(), varies_size=True),
    "mobilenet_v3_small": vision(lambda models: models.mobilenet_v3_small()),
    "shufflenet_v2": vision(lambda models: models.shufflenet_v2_x0_5()),
    "squeezenet": vision(lambda models: models.squeezenet1_1()),
    "convnext": vision(
        lambda models: models.ConvNeXt(
            [models.convnext.CNBlockConfig(32, 64, 1), models.convnext.CNBlockConfig(64, None, 2)], layer_scale=1
        ),
        varies_size=True,
    ),
    "vit": vision(lambda models: models.VisionTransformer(64, 16, 2, 4, 64, 96)),
    "swin": vision(lambda models: models.SwinTransformer([4, 4], 32, [2, 2], [2, 4], [4, 4])),
    "lraspp": vision(lambda models: models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)),
    "bert": text("BertModel", "BertConfig", **SIZES),
    "gpt2": text("GPT2LMHeadModel", "GPT2Config", **SIZES, **TOKENS),
    "llama": text("LlamaForCausalLM", "LlamaConfig", **DECODER),
    "gemma2": text("Gemma2ForCausalLM", "Gemma2Config", **DECODER, sliding_window=6, attn_implementation="eager"),
    "t5": text("T5Model", "T5Config", decoder_tokens, **T5, use_cache=False),
    "whisper": text(
        "WhisperModel",
        "WhisperConfig",
        speech,
        False,
        **WHISPER,
        **TOKENS,
        vocab_size=200,
        d_model=64,
        num_mel_bins=16,
        max_source_positions=30,
        use_cache=False,
    ),
}


def tensors_in(result):
    return [item for item in tree_leaves(result) if isinstance(item, torch.Tensor)]


@pytest.mark.parametrize("sizes", ["static", "dynamic"])
@pytest.mark.parametrize("name", MODELS)
def test_model(name, sizes, device, backend, assert_like_eager, record_property):
    model, make_inputs = MODELS[name]()
    compiled = backend(model.eval().to(device), dynamic=sizes == "dynamic")
    for batch, length in [(2, 16)] if sizes == "static" else [(2, 16), (5, 24), (3, 32)]:
        with torch.device(device):
            listed, named = make_inputs(batch, length)
        found, expected = tensors_in(compiled(*listed, **named)), tensors_in(model(*listed, **named))
        largest = max(tensor.abs().max().item() for tensor in expected)
        assert_like_eager(found, expected, rtol=1e-4, atol=1e-5 * largest)
    counts = {"operators": backend.operators, "in Ingot": backend.taken, "builds": backend.builds}
    record_property(f"torch.compile on {device}, {name}, {sizes}", counts)
    assert (backend.left, backend.builds) == ("", 1)
