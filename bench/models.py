"""Standard architectures with seeded weights, so nothing is downloaded, and PyTorch's FP32 outputs for them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import families
import generators
import numpy as np
import recent
import torch
from torch import Tensor, nn

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Model:
    make: Callable[[], nn.Module]
    inputs: Callable[[int], Inputs]
    # The batch that the exported model is fixed to, unless that is dynamic.
    batch: int | None = None
    # Exported by PyTorch's default exporter, rather than by its older one.
    dynamo: bool = False
    # Exported in FP16, as large models are.
    half: bool = False


def images(batch: int, side: int = 224) -> Inputs:
    return {"images": torch.randn(batch, 3, side, side)}


def clips(batch: int) -> Inputs:
    return {"clips": torch.randn(batch, 3, 16, 112, 112)}


def tokens(batch: int, length: int = 128, shortest: int | None = None) -> Inputs:
    lengths = torch.linspace(length - 8, shortest or length - 8, batch).long()
    mask = (torch.arange(length) < lengths[:, None]).long()
    return {"input_ids": torch.randint(1000, 30000, (batch, length)), "attention_mask": mask}


def normal(**shapes: tuple[int, ...]) -> Callable[[int], Inputs]:
    return lambda batch: {name: torch.randn(batch, *shape) for name, shape in shapes.items()}


def frames(batch: int) -> Inputs:
    return {"frames": torch.randn(batch, 128, 256)}


def spectrograms(batch: int) -> Inputs:
    return {"input_features": torch.randn(batch, 80, 3000)}


def prompt(batch: int) -> Inputs:
    return {"input_ids": torch.randint(32000, (batch, 1024))}


def token_and_past(batch: int) -> Inputs:
    past = {f"past_{kind}_{layer}": torch.randn(batch, 4, 1023, 128) for layer in range(4) for kind in ("key", "value")}
    return {"input_ids": torch.randint(32000, (batch, 1)), **past}


def queries_and_memory(batch: int) -> Inputs:
    return {"queries": torch.randn(batch, 100, 256), "memory": torch.randn(batch, 1600, 256)}


def as_if_trained(model: nn.Module, inputs: Callable[[int], Inputs] = images) -> nn.Module:
    """Keeps the activations near unit scale, as a trained model's are."""
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d | nn.BatchNorm3d)]
    for norm in norms:
        nn.init.uniform_(norm.weight, 0.2, 0.6)
        nn.init.uniform_(norm.bias, 0.0, 0.4)
        norm.momentum = None
    for layer in model.modules():
        if hasattr(layer, "layer_scale"):
            nn.init.uniform_(layer.layer_scale, 0.2, 0.6)  # torchvision all but switches off ConvNeXt's blocks
    if norms:
        with torch.no_grad():
            model.train()(*inputs(4).values())
    return model


def vision(name: str, inputs: Callable[[int], Inputs] = images) -> nn.Module:
    import torchvision

    return as_if_trained(torchvision.models.get_model(name, weights=None), inputs)


class Bert(nn.Module):
    def __init__(self, layers: int = 12, width: int = 768) -> None:
        super().__init__()
        from transformers import BertConfig, BertModel

        config = BertConfig(num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width)
        self.bert = BertModel(config, add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


class WhisperTinyEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        from transformers import WhisperConfig, WhisperModel

        self.encoder = WhisperModel(WhisperConfig()).encoder

    def forward(self, input_features: Tensor) -> Tensor:
        return self.encoder(input_features).last_hidden_state


class GruEncoderDecoder(nn.Module):
    """The decoder starts from the encoder's last hidden state."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.GRU(256, 256, batch_first=True)
        self.decoder = nn.GRU(256, 256, batch_first=True)
        self.head = nn.Linear(256, 64)

    def forward(self, frames: Tensor) -> Tensor:
        encoded, hidden = self.encoder(frames)
        return self.head(self.decoder(encoded, hidden)[0])


class BiLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(256, 256, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(512, 64)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.lstm(frames)[0])


def attention(head: int, causal: bool = False) -> Model:
    shape = (4096, 2048 // head, head)
    return Model(lambda: recent.Attention(causal), normal(q=shape, k=shape, v=shape), 4, dynamo=True, half=True)


SUITE: dict[str, Model] = {
    "resnet50": Model(lambda: vision("resnet50"), images),
    "mobilenet_v2": Model(lambda: vision("mobilenet_v2"), images),
    "vit_b_16": Model(lambda: vision("vit_b_16"), images),
    "bert_base": Model(Bert, tokens),
    "gru_seq2seq": Model(GruEncoderDecoder, frames),
    "bilstm": Model(BiLstm, frames),
    "minilm_l6": Model(lambda: Bert(layers=6, width=384), tokens),
    "whisper_tiny_encoder": Model(WhisperTinyEncoder, spectrograms),
    "detector": Model(lambda: as_if_trained(families.Detector()), lambda batch: images(batch, 640)),
    "unet": Model(lambda: as_if_trained(families.UNet()), lambda batch: images(batch, 256)),
    "efficientnet_b0": Model(lambda: vision("efficientnet_b0"), images),
    "convnext_tiny": Model(lambda: vision("convnext_tiny"), images),
    "resnext50": Model(lambda: vision("resnext50_32x4d"), images),
    "densenet121": Model(lambda: vision("densenet121"), images),
    "swin_t": Model(lambda: vision("swin_t"), images),
    "r3d_18": Model(lambda: vision("r3d_18", clips), clips),
    "decoder_prompt": Model(lambda: families.Decoder(layers=4), prompt),
    "decoder_token": Model(lambda: families.Decoder(layers=4), token_and_past),
    "cross_attention": Model(families.CrossAttender, queries_and_memory),
    "lstm_512": Model(lambda: families.Tagger(512), frames),
    "vae_decoder": Model(generators.vae_decoder, lambda batch: {"latents": torch.randn(batch, 4, 64, 64)}),
    "style_transfer": Model(generators.style_transfer, lambda batch: images(batch, 512)),
    "sentences": Model(recent.SentenceEmbedder, lambda batch: tokens(batch, 256, shortest=16), 64, dynamo=True),
    "t5_encoder": Model(recent.t5_encoder, lambda batch: tokens(batch, 512), 8),
    "deberta_v3": Model(recent.deberta_v3, lambda batch: tokens(batch, 512), 8, dynamo=True),
    "modernbert": Model(recent.modernbert, lambda batch: tokens(batch, 2048), 4, dynamo=True),
    "whisper_encoder": Model(recent.whisper_encoder, spectrograms, 8, dynamo=True),
    "sam_encoder": Model(recent.sam_encoder, lambda batch: images(batch, 1024), 1),
    "rt_detr": Model(
        lambda: as_if_trained(recent.rt_detr(), lambda batch: images(batch, 320)),
        lambda batch: images(batch, 640),
        1,
        dynamo=True,
    ),
    "sd15_unet": Model(
        recent.sd15_unet, normal(sample=(4, 64, 64), timestep=(), text=(77, 768)), 2, dynamo=True, half=True
    ),
    "flux_3_blocks": Model(recent.flux_3_blocks, recent.flux_inputs, 1, dynamo=True, half=True),
    "attention_64": attention(64),
    "attention_128": attention(128),
    "attention_128_causal": attention(128, causal=True),
}


def load(name: str) -> nn.Module:
    torch.manual_seed(0)
    model = SUITE[name].make()
    # A fresh network's biases are zero and its gains are one, which an optimiser may drop. A trained one's are not.
    for parameter in (parameter.data for parameter in model.parameters()):
        if parameter.numel() > 1 and parameter.min() == parameter.max():
            parameter += 0.02 * torch.randn_like(parameter)
    return model.eval()


def with_floats(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype) if x.is_floating_point() else x


def sample(name: str, batch: int, seed: int = 1) -> Inputs:
    torch.manual_seed(seed)
    dtype = torch.float16 if SUITE[name].half else torch.float32
    return {label: with_floats(x, dtype) for label, x in SUITE[name].inputs(batch).items()}


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A later run reuses whatever files it finds, so each appears whole or not at all."""
    draft = path.with_suffix(".draft" + path.suffix)
    yield draft
    draft.replace(path)


@torch.enable_grad()  # without it attention takes a fused path that cannot be exported
def export(name: str, path: Path) -> None:
    torch.set_num_threads(2)
    model = SUITE[name]
    inputs = sample(name, model.batch or 2)
    with draft_of(path) as draft, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            load(name).half() if model.half else load(name),
            tuple(inputs.values()),
            str(draft),
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes=None if model.batch else {tensor: {0: "batch"} for tensor in [*inputs, "output"]},
            opset_version=None if model.dynamo else 17,
            dynamo=model.dynamo,
            verbose=False,
        )


def save_inputs(name: str, batch: int, path: Path, seed: int = 1) -> None:
    with draft_of(path) as draft:
        np.savez(draft, **{key: value.numpy() for key, value in sample(name, batch, seed).items()})


@torch.no_grad()
def save_references(name: str, paths: dict[int, Path]) -> None:
    """Saves the output for each batch."""
    torch.set_num_threads(2)
    torch.backends.cudnn.allow_tf32 = False
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = load(name).to(device)
    for batch, path in paths.items():
        output = model(*(with_floats(x, torch.float32).to(device) for x in sample(name, batch).values()))
        with draft_of(path) as draft:
            np.save(draft, output.cpu().numpy())
