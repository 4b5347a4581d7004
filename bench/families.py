"""Architectures that torchvision lacks, written in plain PyTorch so that each exports and replays as a CUDA graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv_unit(inputs: int, outputs: int, taps: int = 1, stride: int = 1, act: type[nn.Module] = nn.SiLU) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), act())


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class PartialStage(nn.Module):
    """Half of the channels go through a chain of bottlenecks, and every link of the chain is concatenated."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.enter = conv_unit(inputs, outputs)
        self.chain = nn.ModuleList(
            nn.Sequential(conv_unit(half, half, 3), conv_unit(half, half, 3)) for _ in range(depth)
        )
        self.leave = conv_unit((2 + depth) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, x = self.enter(x).chunk(2, 1)
        parts = [kept, x]
        for link in self.chain:
            parts.append(parts[-1] + link(parts[-1]) if self.residual else link(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv_unit(channels, channels // 2)
        self.leave = conv_unit(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


class DetectionHead(nn.Module):
    """For each place: four distances, each the mean of a distribution over 16 bins, and 80 class scores."""

    def __init__(self, inputs: tuple[int, ...]) -> None:
        super().__init__()

        def branches(width: int, outputs: int) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(conv_unit(channels, width, 3), conv_unit(width, width, 3), nn.Conv2d(width, outputs, 1))
                for channels in inputs
            )

        self.boxes = branches(64, 64)
        self.classes = branches(max(inputs[0], 80), 80)
        self.mean_of_bins = nn.Conv2d(16, 1, 1, bias=False)
        self.mean_of_bins.weight.data = torch.linspace(0, 1, 16).view(1, 16, 1, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        found = [
            torch.cat([boxes(x), classes(x)], 1).flatten(2)
            for x, boxes, classes in zip(levels, self.boxes, self.classes, strict=True)
        ]
        bins, scores = torch.cat(found, 2).split([64, 80], 1)
        batch, _, places = bins.shape
        distances = self.mean_of_bins(bins.view(batch, 4, 16, places).transpose(1, 2).softmax(1))
        return torch.cat([distances.view(batch, 4, places), scores.sigmoid()], 1)


class Detector(nn.Module):
    """In the style of YOLOv8; a width of 32 gives the size of its "s" model."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        fine, middle, coarse = 4 * width, 8 * width, 16 * width

        def stage(outputs: int, depth: int) -> list[nn.Module]:
            return [conv_unit(outputs // 2, outputs, 3, 2), PartialStage(outputs, outputs, depth, residual=True)]

        self.to_fine = nn.Sequential(conv_unit(3, width, 3, 2), *stage(2 * width, 1), *stage(fine, 2))
        self.to_middle = nn.Sequential(*stage(middle, 2))
        self.to_coarse = nn.Sequential(*stage(coarse, 1), PoolPyramid(coarse))
        self.up_middle, self.up_fine = PartialStage(coarse + middle, middle), PartialStage(middle + fine, fine)
        self.shrink_fine, self.shrink_middle = conv_unit(fine, fine, 3, 2), conv_unit(middle, middle, 3, 2)
        self.down_middle, self.down_coarse = PartialStage(fine + middle, middle), PartialStage(middle + coarse, coarse)
        self.head = DetectionHead((fine, middle, coarse))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.to_fine(images)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.up_middle(torch.cat([doubled(coarse), middle], 1))
        fine = self.up_fine(torch.cat([doubled(middle), fine], 1))
        middle = self.down_middle(torch.cat([self.shrink_fine(fine), middle], 1))
        coarse = self.down_coarse(torch.cat([self.shrink_middle(middle), coarse], 1))
        return self.head([fine, middle, coarse])


class UNet(nn.Module):
    def __init__(self, width: int = 64, levels: int = 4) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                conv_unit(inputs, outputs, 3, act=nn.ReLU), conv_unit(outputs, outputs, 3, act=nn.ReLU)
            )

        widths = [width << level for level in range(levels)]
        self.enter = pair(3, width)
        self.downs = nn.ModuleList(nn.Sequential(nn.MaxPool2d(2), pair(each, 2 * each)) for each in widths)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in reversed(widths))
        self.merges = nn.ModuleList(pair(2 * each, each) for each in reversed(widths))
        self.leave = nn.Conv2d(width, 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        x, skips = self.enter(images), []
        for down in self.downs:
            skips.append(x)
            x = down(x)
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.leave(x)


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.empty(width).uniform_(0.5, 1.5))

    def forward(self, x: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
        return functional.rms_norm(x, self.gain.shape, self.gain, 1e-6)


class DecoderLayer(nn.Module):
    """In the style of Llama: RMS norms, rotary positions, four query heads to a key head, and a gated feed-forward."""

    def __init__(self, width: int, head_size: int) -> None:
        super().__init__()
        self.head_size = head_size
        self.attention_norm, self.forward_norm = RmsNorm(width), RmsNorm(width)
        self.query, self.mix = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(width, width // 4, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, width * 11 // 4, bias=False) for _ in range(2))
        self.down = nn.Linear(width * 11 // 4, width, bias=False)

    def heads(self, projection: nn.Linear, x: Tensor) -> Tensor:
        count = projection.out_features // self.head_size
        return projection(x).view(x.shape[0], x.shape[1], count, self.head_size).transpose(1, 2)

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor, past: tuple[Tensor, ...]) -> Tensor:
        def rotated(heads: Tensor) -> Tensor:
            half = self.head_size // 2
            return heads * cosines + torch.cat([-heads[..., half:], heads[..., :half]], -1) * sines

        def repeated(heads: Tensor) -> Tensor:
            return heads[:, :, None].expand(-1, -1, 4, -1, -1).flatten(1, 2)

        normed = self.attention_norm(x)
        q = rotated(self.heads(self.query, normed))
        k, v = rotated(self.heads(self.key, normed)), self.heads(self.value, normed)
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        if torch.onnx.is_in_onnx_export():
            attended = functional.scaled_dot_product_attention(q, repeated(k), repeated(v), is_causal=not past)
        else:
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=not past, enable_gqa=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        normed = self.forward_norm(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


class Decoder(nn.Module):
    """The scores of the next token: after a whole prompt, or after one token and each layer's past keys and values."""

    def __init__(self, layers: int = 8, width: int = 2048, head_size: int = 128, vocabulary: int = 32000) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(DecoderLayer(width, head_size) for _ in range(layers))
        self.norm = RmsNorm(width)
        self.head = nn.Linear(width, vocabulary, bias=False)
        angles = torch.outer(torch.arange(2048.0), 1e4 ** -(torch.arange(0, head_size, 2) / head_size)).repeat(1, 2)
        self.register_buffer("cosines", angles.cos())
        self.register_buffer("sines", angles.sin())

    def forward(self, input_ids: Tensor, *past: Tensor) -> Tensor:
        first = past[0].shape[2] if past else 0
        positions = slice(first, first + input_ids.shape[1])
        x = self.embedding(input_ids)
        for number, layer in enumerate(self.layers):
            x = layer(x, self.cosines[positions], self.sines[positions], past[2 * number : 2 * number + 2])
        return self.head(self.norm(x[:, -1]))


class CrossAttender(nn.Module):
    """Queries attend to one another and to a long memory with heads of 32, as in DETR's decoder."""

    def __init__(self, layers: int = 6, width: int = 256) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, width // 32, 8 * width, batch_first=True) for _ in range(layers)
        )

    def forward(self, queries: Tensor, memory: Tensor) -> Tensor:
        for layer in self.layers:
            queries = layer(queries, memory)
        return queries


class Tagger(nn.Module):
    def __init__(self, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(256, units, num_layers=2, batch_first=True)
        self.head = nn.Linear(units, 64)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.lstm(frames)[0])
