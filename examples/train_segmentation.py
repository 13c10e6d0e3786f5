"""Trains a small segmentation network on photos, and prints a hash of its weights.

Run it twice in each mode. On a GPU, `stock` ends with different weights, `deterministic` raises,
and `phi` ends with the same bits. The network learns to find the bright regions of a noisy photo.
"""

import argparse
import hashlib
import os

import numpy as np
import torch
from skimage import color, data, filters
from torch import nn
from torch.nn import functional

import phi.interop.torch

CROP = 64


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU())


class Network(nn.Module):
    """Max pooling, pyramid pooling and bilinear upsampling. It knows nothing of phi."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(block(3, 16), nn.MaxPool2d(3, 2, 1), block(16, 16))
        self.pyramid = nn.ModuleList(nn.AdaptiveAvgPool2d(size) for size in (3, 6))
        self.decode = nn.Sequential(block(48, 16), nn.Conv2d(16, 1, 1))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.encode(images)
        context = [resized(pool(features), features) for pool in self.pyramid]
        return resized(self.decode(torch.cat([features, *context], 1)), images)


def resized(x: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(x, like.shape[2:], mode="bilinear")


def labelled_photos() -> list[torch.Tensor]:
    """Three channels of colour each, and a fourth that marks what is bright once blurred."""
    photos = []
    for photo in (data.astronaut(), data.coffee(), data.chelsea()):
        blurred = filters.gaussian(color.rgb2gray(photo), 2)
        stacked = np.dstack([photo / 255 - 0.5, blurred > 0.45]).astype("float32")
        photos.append(torch.from_numpy(stacked).permute(2, 0, 1))
    return photos


def random_crop(photo: torch.Tensor) -> torch.Tensor:
    top, left = (int(torch.randint(size - CROP, ())) for size in photo.shape[1:])
    return photo[:, top : top + CROP, left : left + CROP]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=("stock", "deterministic", "phi"))
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True  # in every mode, so convolutions are not to blame
    torch.use_deterministic_algorithms(options.mode != "stock")
    if options.mode == "phi":
        phi.interop.torch.enable()

    photos, network, losses = labelled_photos(), Network().to(options.device), []
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(options.steps):
        batch = torch.stack([random_crop(photo) for photo in photos * 4])
        noisy = (batch[:, :3] + 0.2 * torch.randn_like(batch[:, :3])).to(options.device)
        labels = batch[:, 3:].to(options.device)
        loss = functional.binary_cross_entropy_with_logits(network(noisy), labels)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        losses.append(loss.item())
    weights = nn.utils.parameters_to_vector(network.parameters()).detach().cpu().numpy()
    print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}")
    print(f"weights {hashlib.sha256(weights.tobytes()).hexdigest()[:16]}")


if __name__ == "__main__":
    main()
