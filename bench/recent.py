"""Embedders, speech encoders, detection transformers and diffusion models, each from its own library."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}


class ByName(nn.Module):
    """Takes inputs in order, passes them by name, and keeps one result."""

    def __init__(self, model: nn.Module, *names: str, result: int | str = 0) -> None:
        super().__init__()
        self.model, self.names, self.result = model, names, result

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[self.result]


def transformer(kind: str, **settings: object) -> Any:
    import transformers

    model = getattr(transformers, kind)
    return model(model.config_class(**settings))


def text_encoder(kind: str, **settings: object) -> nn.Module:
    return ByName(transformer(kind, **settings), "input_ids", "attention_mask")


class SentenceEmbedder(nn.Module):
    """The mean over each sentence's own tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = text_encoder("BertModel")

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        hidden = self.encoder(input_ids, attention_mask)
        mask = attention_mask[..., None].to(hidden.dtype)
        return (hidden * mask).sum(1) / mask.sum(1)


class Attention(nn.Module):
    def __init__(self, causal: bool = False) -> None:
        super().__init__()
        self.causal = causal

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        heads = (x.transpose(1, 2) for x in (q, k, v))
        return functional.scaled_dot_product_attention(*heads, is_causal=self.causal).transpose(1, 2)


def t5_encoder() -> nn.Module:
    return text_encoder("T5EncoderModel", d_model=768, d_ff=3072, num_layers=12, num_heads=12)


def deberta_v3() -> nn.Module:
    return text_encoder(
        "DebertaV2Model",
        **BASE,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        position_biased_input=False,
        vocab_size=30000,
    )


def modernbert() -> nn.Module:
    return text_encoder("ModernBertModel")


def whisper_encoder() -> nn.Module:
    sizes = {"d_model": 768, "encoder_layers": 12, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
    return ByName(transformer("WhisperModel", decoder_layers=1, **sizes).encoder, "input_features")


def sam_encoder() -> nn.Module:
    return ByName(transformer("SamVisionModel", initializer_range=0.02), "pixel_values")


def rt_detr() -> nn.Module:
    return ByName(transformer("RTDetrForObjectDetection"), "pixel_values", result="logits")


def sd15_unet() -> nn.Module:
    from diffusers import UNet2DConditionModel

    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    return ByName(unet, "sample", "timestep", "encoder_hidden_states")


def flux_3_blocks() -> nn.Module:
    from diffusers import FluxTransformer2DModel

    names = "hidden_states", "encoder_hidden_states", "pooled_projections", "timestep", "img_ids", "txt_ids"
    return ByName(FluxTransformer2DModel(num_layers=1, num_single_layers=2), *names)


def flux_inputs(batch: int) -> dict[str, Tensor]:
    return {
        "latents": torch.randn(batch, 4096, 64),
        "text": torch.randn(batch, 512, 4096),
        "pooled": torch.randn(batch, 768),
        "timestep": torch.full((batch,), 0.5),
        "places": torch.cartesian_prod(torch.zeros(1), torch.arange(64.0), torch.arange(64.0)),
        "text_places": torch.zeros(512, 3),
    }
