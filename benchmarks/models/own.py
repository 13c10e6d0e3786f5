"""Kinds of model that people write for themselves."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.models.job import Job, pixel_labels


class UNet3d(nn.Module):
    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_block, (inputs, *widths), widths))
        self.up = nn.ModuleList(_block(3 * width, width) for width in reversed(widths[:-1]))
        self.head = nn.Conv3d(widths[0], outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(functional.max_pool3d(x, 2) if skips else x)
            skips.append(x)
        for block, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            x = block(torch.cat([functional.interpolate(x, None, 2, "trilinear"), skip], 1))
        logits: Tensor = self.head(x)
        return logits


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.ReLU()
    )


def _widths(tiny: bool) -> tuple[int, ...]:
    return (8, 16) if tiny else (16, 32, 64, 128)


def unet(tiny: bool) -> Job:
    batch, *sizes = (2, 8, 8, 8) if tiny else (4, 96, 96, 96)

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        weights = torch.linspace(0.5, 2, logits.shape[1], device=logits.device)
        return functional.cross_entropy(
            logits, labels, weights, ignore_index=255, label_smoothing=0.1
        )

    inputs = {"x": torch.randn(batch, 1, *sizes)}
    return Job(UNet3d(1, 4, _widths(tiny)), inputs, loss, pixel_labels(4, batch, *sizes))


class Registration(nn.Module):
    """As in VoxelMorph: a U-Net makes a flow, which warps one volume onto another."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.flow = UNet3d(2, 3, widths)

    def forward(self, moving: Tensor, fixed: Tensor) -> tuple[Tensor, Tensor]:
        flow = 0.05 * self.flow(torch.cat([moving, fixed], 1)).movedim(1, -1).float()
        axes = [torch.linspace(-1, 1, size, device=flow.device) for size in flow.shape[1:4]]
        grid = torch.stack(torch.meshgrid(axes, indexing="ij")[::-1], -1) + flow
        return functional.grid_sample(moving, grid, padding_mode="border", align_corners=True), flow


def registration(tiny: bool) -> Job:
    moving, fixed = torch.rand(2, 2, 1, *((8, 8, 8) if tiny else (96, 112, 96)))

    def loss(result: tuple[Tensor, Tensor], fixed: Tensor) -> Tensor:
        moved, flow = result
        local = functional.avg_pool3d(moved - fixed, 3, 1, 1).square().mean()
        return local + sum(flow.diff(dim=axis).square().mean() for axis in (1, 2, 3))

    return Job(Registration(_widths(tiny)), {"moving": moving, "fixed": fixed}, loss, fixed)


class Generator(nn.Module):
    """Not one `Sequential`, of which torch.compile compiles nothing if the graph breaks."""

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body, self.head = body, head

    def forward(self, image: Tensor) -> Any:
        return self.head(self.body(image))


def generator(tiny: bool) -> Job:
    """As in CycleGAN and fast style transfer, with reflections, and resizing to enlarge."""
    width, blocks, shape = (4, 1, (2, 3, 16, 16)) if tiny else (64, 6, (8, 3, 256, 256))

    def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return nn.Sequential(convolution, nn.InstanceNorm2d(outputs), nn.ReLU())

    body = nn.Sequential(
        layer(3, width, 7),
        layer(width, 2 * width, stride=2),
        *(layer(2 * width, 2 * width) for _ in range(blocks)),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        layer(2 * width, width),
    )
    model = Generator(body, nn.Conv2d(width, 3, 7, padding=3, padding_mode="replicate"))
    loss = functools.partial(_loss_at_scales, functional.avg_pool2d)
    return Job(model, {"image": torch.randn(shape)}, loss, torch.randn(shape))


def vocoder(tiny: bool) -> Job:
    """As in MelGAN: it enlarges a spectrogram to a wave."""
    width, batch, frames, factors = (8, 2, 12, (2, 2)) if tiny else (256, 32, 128, (8, 8, 2, 2))
    model, samples = (
        nn.Sequential(nn.Conv1d(80, width, 7, padding=3, padding_mode="reflect")),
        frames,
    )
    for factor in factors:
        model.append(nn.Upsample(scale_factor=factor, mode="linear"))
        model.append(nn.Conv1d(width, width // 2, 3, padding=3, dilation=3, padding_mode="reflect"))
        model.append(nn.LeakyReLU(0.2))
        width, samples = width // 2, samples * factor
    model.append(nn.Conv1d(width, 1, 1))
    loss = functools.partial(_loss_at_scales, functional.avg_pool1d)
    return Job(
        model, {"input": torch.randn(batch, 80, frames)}, loss, torch.randn(batch, 1, samples)
    )


def _loss_at_scales(pool: Callable[..., Tensor], made: Tensor, wanted: Tensor) -> Tensor:
    error = made.float() - wanted
    return error.abs().mean() + pool(error, 4, 2, 1).abs().mean()
