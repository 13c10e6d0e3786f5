"""The negative log-likelihood of images and volumes, with which `cross_entropy` ends.

On CUDA, PyTorch adds the pixels' losses by atomics. Each pixel's own loss and the gradient are
reproducible already, and so is `sum`. So this needs no kernel of phi's.
"""

from typing import Any

import torch

from phi.interop.torch.aten.translation import Family, aten
from phi.interop.torch.runner import Tensor

NONE, MEAN = 0, 1  # aten's numbers for reductions


def _reduces(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> bool:
    return reduction != NONE


def _reduced_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> Any:
    """The loss, and the total weight by which its gradient divides."""
    losses, _ = aten.nll_loss2d_forward.default(x, target, weight, NONE, ignored)
    classes, wide = target.long(), torch.promote_types(x.dtype, torch.float32)
    counts = classes != ignored
    if weight is None:
        total = counts.sum()
    else:
        total = weight.take(classes * counts).where(counts, 0).sum(dtype=wide)
    loss, rounded = losses.sum(dtype=wide), total.to(x.dtype)
    if reduction == MEAN:
        loss = loss / total
        if x.dtype == torch.float16:  # a total that overflows zeroes the gradient, which must show
            loss = loss.where(rounded.isfinite(), torch.nan)
    return loss.to(x.dtype), rounded


FAMILY = Family(
    translators={},
    kernels={"nll_loss2d_forward": _reduced_loss},
    conditions={"nll_loss2d_forward": _reduces},
)
