"""Networks that make images: norms over whole images, upsampling, and last layers of three filters."""

from torch import Tensor, nn
from torch.nn import functional


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class PixelAttention(nn.Module):
    """One head, as wide as the image is deep."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, 3 * channels)
        self.merge = nn.Linear(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x.flatten(2).transpose(1, 2)).unsqueeze(1).chunk(3, -1)
        attended = functional.scaled_dot_product_attention(query, key, value)[:, 0]
        return self.merge(attended).transpose(1, 2).reshape(x.shape)


def vae_decoder() -> nn.Module:
    """In the style of Stable Diffusion's, with one block at each size: from 4x64x64 to 3x512x512."""

    def layer(channels: int, filters: int) -> list[nn.Module]:
        return [nn.GroupNorm(32, channels), nn.SiLU(), nn.Conv2d(channels, filters, 3, padding=1)]

    def block(channels: int) -> nn.Module:
        return Residual(*layer(channels, channels), *layer(channels, channels))

    attention = Residual(nn.GroupNorm(32, 512), PixelAttention(512))
    layers = [nn.Conv2d(4, 512, 3, padding=1), block(512), attention, block(512)]
    for channels, filters in (512, 512), (512, 256), (256, 128):
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(channels, filters, 3, padding=1), block(filters)]
    return nn.Sequential(*layers, *layer(128, 3))


def style_transfer() -> nn.Module:
    """Johnson, Alahi and Fei-Fei's network, with instance norms."""

    def layer(channels: int, filters: int, taps: int, stride: int = 1) -> list[nn.Module]:
        conv = nn.Conv2d(channels, filters, taps, stride)
        return [nn.ReflectionPad2d(taps // 2), conv, nn.InstanceNorm2d(filters, affine=True), nn.ReLU()]

    layers = [*layer(3, 32, 9), *layer(32, 64, 3, 2), *layer(64, 128, 3, 2)]
    layers += [Residual(*layer(128, 128, 3), *layer(128, 128, 3)[:-1]) for _ in range(5)]
    for channels in 128, 64:
        layers += [nn.Upsample(scale_factor=2), *layer(channels, channels // 2, 3)]
    return nn.Sequential(*layers, *layer(32, 3, 9)[:2])
