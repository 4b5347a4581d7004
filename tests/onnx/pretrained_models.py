"""Published models, with real sentences, photographs and speech for them. See pretrained.py."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime
import skimage
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.io import decode_image

Run = list[Tensor]

SENTENCES = ["The cat sleeps on the warm window sill.", "Rain is expected.", "She sold the old piano to a neighbour."]
PHONEMES = ["ðə kˈæt slˈiːps ɑːnðə wˈɪndoʊ sˈɪl.", "həlˈoʊ wˈɜːld."]  # noqa: RUF001
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


@dataclass
class Subject:
    """A module to export, or a file as it was published. The sizes that differ between the runs are left dynamic."""

    model: nn.Module | Path
    runs: list[Run]


class Calling(nn.Module):
    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.model, *inputs)


def photographs(count: int, height: int, width: int) -> Tensor:
    """With values from 0 to 1."""
    folder = Path(skimage.__file__).with_name("data")
    planes = [decode_image(folder / f"{name}.png")[None] / 255 for name in ("chelsea", "astronaut", "coffee")[:count]]
    return torch.cat([interpolate(each, (height, width), mode="bilinear", antialias=True) for each in planes])


def standardised(*sizes: tuple[int, int, int]) -> list[Run]:
    standardise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    return [[standardise(photographs(*size))] for size in sizes]


def tokenised(name: str) -> list[Run]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batches = [tokenizer(batch, padding=True, return_tensors="pt") for batch in (SENTENCES, SENTENCES[1:2])]
    return [[batch.input_ids, batch.attention_mask, torch.zeros_like(batch.input_ids)] for batch in batches]


def minilm() -> Subject:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.AutoModel.from_pretrained(name)
    return Subject(Calling(model, lambda bert, *inputs: bert(*inputs).last_hidden_state), tokenised(name))


def minilm_published() -> Subject:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Subject(Path(path), tokenised("sentence-transformers/all-MiniLM-L6-v2"))


def resnet18() -> Subject:
    model = torchvision.models.resnet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return Subject(model, standardised((3, 224, 224), (1, 161, 250)))


def detr() -> Subject:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    detect = Calling(model, lambda detector, images: detector(images, return_dict=False)[:2])
    return Subject(detect, standardised((2, 256, 320), (1, 301, 227)))


def utterances() -> list[Run]:
    """The scales turn the noise off, so that two runtimes can agree."""
    ids = json.loads(Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_text())["phoneme_id_map"]
    spelled = [torch.tensor([[ids[sign][0] for sign in "_".join(f"^{line}$")]]) for line in PHONEMES]
    return [[each, torch.tensor([each.shape[1]]), torch.tensor([0.0, 1.0, 0.0])] for each in spelled]


def piper() -> Subject:
    return Subject(Path(hf_hub_download(*VOICE)), utterances())


def whisper_and_speech() -> tuple[Any, Tensor]:
    voice = onnxruntime.InferenceSession(hf_hub_download(*VOICE))
    names = [value.name for value in voice.get_inputs()]
    sounds = [voice.run(None, dict(zip(names, map(Tensor.numpy, run), strict=True)))[0] for run in utterances()]
    resampled = [interpolate(torch.tensor(s).view(1, 1, -1), scale_factor=16000 / 22050, mode="linear") for s in sounds]
    extract = transformers.AutoFeatureExtractor.from_pretrained("openai/whisper-tiny")
    features = extract([each.flatten().numpy() for each in resampled], sampling_rate=16000, return_tensors="pt")
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny"), features.input_features


def whisper_encoder() -> Subject:
    model, speech = whisper_and_speech()
    return Subject(
        Calling(model.model.encoder, lambda encoder, x: encoder(x).last_hidden_state), [[speech], [speech[1:]]]
    )


def to_cache(past: tuple[Tensor, ...]) -> Any:
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    return cache


def from_cache(cache: Any) -> Run:
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def decoding(step: nn.Module, prompt: Tensor, context: Run, empty: Run) -> Subject:
    """`step` takes tokens, their mask, `context` and the cache. The runs are two parts of a prompt, then one token."""

    def inputs(tokens: Tensor, past: Run) -> Run:
        return [tokens, torch.ones(len(tokens), past[0].shape[2] + tokens.shape[1], dtype=torch.int64), *context, *past]

    first = inputs(prompt[:, :2], empty)
    second = inputs(prompt[:, 2:], list(step(*first)[1:]))
    logits, *past = step(*second)
    third = inputs(logits[:, -1:].argmax(-1), past)
    return Subject(step, [second, first, [each[:1] for each in third]])


def distilgpt2() -> Subject:
    def step(model: Any, tokens: Tensor, mask: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        result = model(tokens, attention_mask=mask, past_key_values=to_cache(past))
        return result.logits, *from_cache(result.past_key_values)

    name = "distilbert/distilgpt2"
    prompt = torch.tensor(
        [ids[:7] for ids in transformers.AutoTokenizer.from_pretrained(name)(SENTENCES[::2]).input_ids]
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    return decoding(Calling(model, step), prompt, [], [torch.zeros(2, 12, 0, 64) for _ in range(12)])


def whisper_decoder() -> Subject:
    def step(model: Any, tokens: Tensor, mask: Tensor, heard: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.EncoderDecoderCache(to_cache(past), transformers.DynamicCache())
        hidden = model.model.decoder(tokens, mask, heard, past_key_values=cache, use_cache=True).last_hidden_state
        return model.proj_out(hidden), *from_cache(cache.self_attention_cache)

    model, speech = whisper_and_speech()
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>", "ĠThe"]
    prompt = torch.tensor(
        [transformers.AutoTokenizer.from_pretrained("openai/whisper-tiny").convert_tokens_to_ids(start)] * 2
    )
    heard = model.model.encoder(speech).last_hidden_state
    return decoding(Calling(model, step), prompt, [heard], [torch.zeros(2, 6, 0, 64) for _ in range(8)])


def settled(model: nn.Module) -> nn.Module:
    """Gives seeded weights the batch statistics of photographs, without which their activations vanish."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    model.backbone.train()(photographs(3, 320, 320) * 2 - 1)
    return model


def detection(model: nn.Module) -> Subject:
    detect = Calling(settled(model), lambda detector, image: tuple(detector([image])[0].values()))
    return Subject(detect, [[photographs(1, 240, 320)[0]], [photographs(2, 333, 250)[1]]])


def faster_rcnn() -> Subject:
    build = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn
    return detection(build(weights_backbone=None, num_classes=5))


def ssdlite() -> Subject:
    return detection(torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=5))


def deeplab_v3() -> Subject:
    model = settled(torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None))
    return Subject(Calling(model, lambda segment, x: segment(x)["out"]), standardised((2, 192, 256), (1, 225, 171)))


SUBJECTS = {
    make.__name__: make
    for make in (
        *(minilm_published, piper, minilm, resnet18, detr, whisper_encoder, whisper_decoder, distilgpt2),
        *(faster_rcnn, ssdlite, deeplab_v3),
    )
}


def export(subject: Subject, path: Path, exporter: str) -> None:
    axes = [
        [axis for axis in range(each[0].dim()) if len({tensor.shape[axis] for tensor in each}) > 1]
        for each in zip(*subject.runs, strict=True)
    ]
    names = [f"input_{i}" for i in range(len(axes))]
    options: dict[str, Any]
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes)
        options = {"dynamic_shapes": (shapes,) if isinstance(subject.model, Calling) else shapes, "verbose": False}
    else:
        options = {"dynamic_axes": dict(zip(names, axes, strict=True)), "opset_version": 17, "dynamo": False}
    torch.onnx.export(subject.model, tuple(subject.runs[0]), os.fspath(path), input_names=names, **options)
