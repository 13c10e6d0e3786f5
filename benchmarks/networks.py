"""Unchanged models with random weights, each with the shape of a batch for a large GPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional


class UNet3d(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_block, (1, *widths), widths))
        self.up = nn.ModuleList(_block(3 * width, width) for width in reversed(widths[:-1]))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for block in self.down:
            x = block(functional.max_pool3d(x, 2) if skips else x)
            skips.append(x)
        for block, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            x = block(torch.cat([functional.interpolate(x, None, 2, "trilinear"), skip], 1))
        return x


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.ReLU()
    )


def _timm(name: str) -> Any:
    import timm

    return timm.create_model(name)


def _transformers(model: str, config: str, **settings: Any) -> Any:
    import transformers

    return getattr(transformers, model)(getattr(transformers, config)(**settings))


NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "ResNet-50": (lambda: _timm("resnet50"), (128, 3, 224, 224)),
    "Inception v3": (lambda: _timm("inception_v3"), (128, 3, 299, 299)),
    "UperNet": (
        lambda: _transformers(
            "UperNetForSemanticSegmentation", "UperNetConfig", use_auxiliary_head=False
        ),
        (8, 3, 512, 512),
    ),
    "SegFormer": (
        lambda: _transformers("SegformerForSemanticSegmentation", "SegformerConfig"),
        (32, 3, 512, 512),
    ),
    "DINOv2 at 280": (
        lambda: _transformers("Dinov2Model", "Dinov2Config", image_size=518, patch_size=14),
        (32, 3, 280, 280),
    ),
    "3-D U-Net": (UNet3d, (4, 1, 96, 96, 96)),
}


def training_step(network: nn.Module, batch: torch.Tensor, autocast: bool) -> None:
    """Forward, backward, and a step of plain gradient descent."""
    optimiser = torch.optim.SGD(network.parameters(), 1e-4)
    optimiser.zero_grad()
    with torch.autocast(batch.device.type, torch.bfloat16, enabled=autocast):
        result = network(batch)
    first = result if isinstance(result, torch.Tensor) else result[0]
    torch.autograd.backward(first.float().square().mean())
    optimiser.step()
