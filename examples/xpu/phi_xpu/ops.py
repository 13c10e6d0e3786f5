"""An op that phi lacks, with its gradient, on `cpu` and `xpu`.

Its record gives it all that a built-in op has: `phi.space_to_depth`, derivatives of any order and
dynamic shapes in PyTorch, a form for Dask arrays, `phi check` and `phi bench`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import phi
from phi.extend import ALL_DTYPES, FLOATS
from phi.registry import ArraySpec, Plan, register_kernel, register_op


@dataclass(frozen=True, kw_only=True)
class Blocks(Plan):
    size: int


def folded_shapes(x: ArraySpec, /, size: int) -> list[tuple[int, ...]]:
    """It only does arithmetic, so under torch.compile the sizes may be symbols."""
    batch, channels, height, width = x.shape
    return [(batch, channels * size * size, height // size, width // size)]


@register_op(
    "space_to_depth",
    grad="space_to_depth_grad",
    shapes=folded_shapes,
    linear=True,
    batch_axes=1,
    kit="phi_xpu.kit:KIT",
)
def space_to_depth(x: ArraySpec, /, size: int = 2) -> Blocks:
    """Move each block of `size` by `size` cells of `x`, of shape (N, C, H, W), into channels."""
    if type(size) is not int or size < 1:
        raise phi.InvalidArgumentError(f"size must be an int of at least 1, got {size!r}")
    if len(x.shape) != 4 or x.shape[2] % size or x.shape[3] % size:
        raise phi.InvalidArgumentError(f"x must be NCHW, in whole blocks of {size}, got {x.shape}")
    (shape,) = folded_shapes(x, size)
    return Blocks(outputs=(ArraySpec(shape, x.dtype),), size=size)


@register_op("space_to_depth_grad", outputs=["dx"], roles={"x": "shape"})
def space_to_depth_grad(x: ArraySpec, dy: ArraySpec, /, size: int = 2) -> Blocks:
    """The gradient of `space_to_depth`. A shape may stand for `x`."""
    forward = space_to_depth(x, size)
    if dy.shape != (shape := forward.outputs[0].shape):
        raise phi.InvalidArgumentError(f"dy must have shape {shape}, got {dy.shape}")
    return replace(forward, outputs=(ArraySpec(x.shape, dy.dtype),))


@register_kernel("space_to_depth", "cpu", ALL_DTYPES)
@register_kernel("space_to_depth", "xpu", ALL_DTYPES)
def fold(plan: Blocks, dtype: str) -> Callable[..., None]:
    return lambda x, y: np.copyto(*_in_step(y, x, plan.size))


@register_kernel("space_to_depth_grad", "cpu", FLOATS)
@register_kernel("space_to_depth_grad", "xpu", FLOATS)
def unfold(plan: Blocks, dtype: str) -> Callable[..., None]:
    return lambda x, dy, dx: np.copyto(*_in_step(dy, dx, plan.size)[::-1])


def _in_step(deep: Any, wide: Any, size: int) -> tuple[Any, Any]:
    """Views of one shape, in which the same position is the same cell."""
    deep, wide = (getattr(array, "memory", array) for array in (deep, wide))
    height, width = deep.shape[2:]
    blocks = wide.reshape(-1, height, size, width, size).transpose(0, 2, 4, 1, 3)
    return deep.reshape(blocks.shape), blocks
