"""Small, seeded models of many architectures, each with inputs of two sizes. See survey.py."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from pretrained_models import Calling, Run, Subject
from torch import Tensor, nn

WORDS = 96
SIZES: dict[str, Any] = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
ENCODER = SIZES | {"vocab_size": WORDS}
DECODER = ENCODER | {"use_cache": False, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
GROUPED = DECODER | {"num_key_value_heads": 2, "head_dim": 8}
TWO_STACKS: dict[str, Any] = {"d_model": 32} | {
    f"{stack}_{size}": value
    for stack in ("encoder", "decoder")
    for size, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 64}.items()
}
WAVEFORM: dict[str, Any] = SIZES | {
    "conv_dim": (16, 16),
    "conv_stride": (5, 2),
    "conv_kernel": (10, 3),
    "num_conv_pos_embeddings": 16,
}
RESNET: dict[str, Any] = {"embedding_size": 8, "hidden_sizes": [16, 32, 32, 64], "depths": [1, 1, 1, 1]}


def sentences() -> list[Run]:
    mask = torch.ones(2, 9, dtype=torch.int64)
    mask[1, 6:] = 0
    return [[torch.randint(3, WORDS, mask.shape), mask], [torch.randint(3, WORDS, (3, 14)), mask.new_ones(3, 14)]]


def translations() -> list[Run]:
    return [[ids, mask, torch.randint(3, WORDS, (len(ids), len(ids) + 3))] for ids, mask in sentences()]


def noise(*shapes: tuple[int, ...]) -> Callable[[], list[Run]]:
    return lambda: [[torch.randn(shape)] for shape in shapes]


IMAGES = noise((2, 3, 64, 96), (3, 3, 128, 64))
SQUARES = noise((2, 3, 64, 64), (3, 3, 64, 64))


def settled(model: nn.Module, runs: list[Run]) -> Subject:
    """Gives biases, gains and running statistics values that show if they are misread."""
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter += 0.1 * torch.randn_like(parameter)
    norms = [module for module in model.eval().modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    model(*runs[0])
    return Subject(model.eval(), runs)


def stock(
    kind: str, inputs: Callable[[], list[Run]], call: Callable[..., Any] = lambda model, *x: model(*x)[0], **sizes: Any
) -> Subject:
    model_class = getattr(transformers, kind)
    return settled(Calling(model_class(model_class.config_class(**sizes)), call), inputs())


def text(kind: str, **sizes: Any) -> Subject:
    return stock(kind, sentences, lambda model, ids, mask: model(ids, attention_mask=mask)[0], **sizes)


def translator(kind: str, **sizes: Any) -> Subject:
    def call(model: Any, ids: Tensor, mask: Tensor, targets: Tensor) -> Any:
        return model(ids, attention_mask=mask, decoder_input_ids=targets, use_cache=False)[0]

    return stock(kind, translations, call, vocab_size=WORDS, **sizes)


def with_any_size(model: Any, images: Tensor) -> Any:
    return model(images, interpolate_pos_encoding=True)[0]


def with_resnet(kind: str, stages: list[int], **sizes: Any) -> Subject:
    backbone = transformers.ResNetConfig(**RESNET, out_indices=stages)
    return stock(kind, IMAGES, backbone_config=backbone, num_queries=6, **sizes)


class WaveNet(nn.Module):
    """Its convolutions have no padding, so each layer crops its residual."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(8, 16, 2, dilation=2 ** (i % 5)) for i in range(30))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            signal, gate = layer(x).chunk(2, 1)
            x = x[:, :, -signal.shape[2] :] + signal.tanh() * gate.sigmoid()
        return x


class UNet(nn.Module):
    """It pads each upsampled image to the size of its skip connection."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(8 if i else 3, 8, 3, padding=1) for i in range(5))
        self.up = nn.ModuleList(nn.ConvTranspose2d(8, 8, 2, 2) for _ in range(5))
        self.merge = nn.ModuleList(nn.Sequential(nn.Conv2d(16, 8, 3, padding=1), nn.GroupNorm(2, 8)) for _ in range(5))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x).relu())
            x = nn.functional.max_pool2d(skips[-1], 2)
        for up, merge, skip in zip(self.up, self.merge, skips[::-1], strict=True):
            x = up(x)
            x = nn.functional.pad(x, (0, skip.shape[3] - x.shape[3], 0, skip.shape[2] - x.shape[2]))
            x = merge(torch.cat([skip, x], 1)).relu()
        return x


def round_trip(model: Any, sound: Tensor) -> Any:
    return model.decoder(model.encoder(sound))


def recurrent_tagger() -> Subject:
    layers = nn.ModuleList([nn.Embedding(WORDS, 32), nn.LSTM(32, 32, 2, bidirectional=True), nn.GRU(64, 16)])
    return settled(Calling(layers, lambda m, ids: m[2](m[1](m[0](ids))[0])[0]), [run[:1] for run in sentences()])


def embedding_bag() -> Subject:
    runs = [[torch.randint(WORDS, (n,)), torch.tensor(starts)] for n, starts in ((9, [0, 2, 7]), (14, [0, 1, 1, 5]))]
    return settled(nn.EmbeddingBag(WORDS, 8, mode="sum"), runs)


ARCHITECTURES: dict[str, Callable[[], Subject]] = {
    "bert": partial(text, "BertModel", **ENCODER),
    "albert": partial(text, "AlbertModel", **ENCODER, embedding_size=16),
    "deberta_v2": partial(
        text, "DebertaV2Model", **ENCODER, relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"]
    ),
    "mpnet": partial(text, "MPNetModel", **ENCODER),
    "modernbert": partial(text, "ModernBertModel", **ENCODER, local_attention=4, pad_token_id=0),
    "convbert": partial(text, "ConvBertModel", **ENCODER, embedding_size=32),
    "roformer": partial(text, "RoFormerModel", **ENCODER),
    "gpt2": partial(text, "GPT2LMHeadModel", **DECODER),
    "llama": partial(text, "LlamaForCausalLM", **GROUPED),
    "qwen3": partial(text, "Qwen3ForCausalLM", **GROUPED),
    "gemma2": partial(text, "Gemma2ForCausalLM", **GROUPED, sliding_window=4),
    "gpt_neox": partial(text, "GPTNeoXForCausalLM", **DECODER),
    "opt": partial(text, "OPTForCausalLM", **DECODER, ffn_dim=64, word_embed_proj_dim=32),
    "bloom": partial(text, "BloomForCausalLM", **DECODER),
    "t5": partial(translator, "T5Model", d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4),
    "bart": partial(translator, "BartModel", **TWO_STACKS),
    "resnet": partial(stock, "ResNetModel", IMAGES, **RESNET),
    "regnet": partial(stock, "RegNetModel", IMAGES, **RESNET, groups_width=8),
    "convnext_v2": partial(stock, "ConvNextV2Model", IMAGES, num_stages=2, hidden_sizes=[16, 32], depths=[1, 1]),
    "mobilenet_v1": partial(stock, "MobileNetV1Model", IMAGES, depth_multiplier=0.25, tf_padding=False),
    "poolformer": partial(stock, "PoolFormerModel", IMAGES, hidden_sizes=[16, 16, 32, 32], depths=[1, 1, 1, 1]),
    "vit": partial(stock, "ViTModel", IMAGES, with_any_size, **SIZES, image_size=64),
    "dinov2": partial(stock, "Dinov2Model", IMAGES, **SIZES, image_size=64, patch_size=16),
    "clip": partial(stock, "CLIPVisionModel", SQUARES, **SIZES, image_size=64, patch_size=16),
    "beit": partial(stock, "BeitModel", SQUARES, **SIZES, image_size=64, use_relative_position_bias=True),
    "swin": partial(
        stock, "SwinModel", noise((2, 3, 104, 120), (3, 3, 136, 88)),
        embed_dim=16, depths=[2, 2], num_heads=[2, 4], window_size=4,
    ),
    "segformer": partial(
        stock, "SegformerForSemanticSegmentation", IMAGES,
        hidden_sizes=[8, 16, 40, 32], depths=[1, 1, 1, 1], decoder_hidden_size=16,
    ),
    "cvt": partial(stock, "CvtModel", IMAGES, embed_dim=[16, 24, 48], depth=[1, 2, 3]),
    "detr": partial(with_resnet, "DetrForObjectDetection", [4], **TWO_STACKS),
    "deformable_detr": partial(with_resnet, "DeformableDetrModel", [2, 3], **TWO_STACKS, num_feature_levels=2),
    "unet": lambda: settled(UNet(), noise((2, 3, 75, 99), (3, 3, 130, 64))()),
    "wav2vec2": partial(stock, "Wav2Vec2Model", noise((2, 400), (3, 777)), **WAVEFORM),
    "wavlm": partial(stock, "WavLMModel", noise((2, 400), (3, 777)), **WAVEFORM),
    "whisper": partial(
        stock, "WhisperModel", noise((2, 80, 60), (3, 80, 60)), lambda whisper, x: whisper.encoder(x)[0],
        **TWO_STACKS, max_source_positions=30,
    ),
    "encodec": partial(
        stock, "EncodecModel", noise((2, 1, 3210), (3, 1, 5003)), round_trip, hidden_size=16, num_filters=4
    ),
    "hifigan": partial(
        stock, "SpeechT5HifiGan", noise((2, 9, 80), (3, 14, 80)), lambda vocoder, x: vocoder(x),
        upsample_initial_channel=32, upsample_rates=[4, 4], upsample_kernel_sizes=[8, 8], initializer_range=0.1,
    ),
    "wavenet": lambda: settled(WaveNet(), noise((2, 8, 300), (3, 8, 411))()),
    "recurrent_tagger": recurrent_tagger,
    "embedding_bag": embedding_bag,
}  # fmt: skip
