"""Pooling gradients, within the limits of Paddle's XPU back end.

Each takes one window at a time, for all samples and channels at once, and sums in float32. The plan
has already validated the call and resolved its padding.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.plans.pool import PoolPlan, Window
from phi.registry import register_kernel
from phi_xpu.device import XpuArray

Array = NDArray[Any]

DTYPES = ["float16", "float32"]


def no_dilation(plan: PoolPlan) -> str | None:
    """No dilation."""
    return f"it has no dilation, got {plan.dilations}" if max(plan.dilations) > 1 else None


@register_kernel(["pool2d_grad", "pool3d_grad"], "xpu", DTYPES, limits=no_dilation)
def pool_grad(plan: PoolPlan, dtype: str) -> Callable[..., None]:
    windows = plan.windows()

    def slopes(x: XpuArray, window: Window) -> Any:
        """The derivative of a window's result by each of its cells."""
        if plan.pooling_type == "avg":
            return 1 / window.divisor
        cells = x.memory[window.cells].astype(np.float32)
        flat = cells.reshape(*cells.shape[:2], -1)
        found = max_slopes(flat) if plan.pooling_type == "max" else lp_slopes(flat, plan.norm_type)
        return found.reshape(cells.shape)

    def run(x: XpuArray, y: object, dy: XpuArray, dx: XpuArray) -> None:
        total = np.zeros(dx.shape, np.float32)
        for window in windows:
            slope, gradient = slopes(x, window), dy.memory[window.result].astype(np.float32)
            total[window.cells] += slope * np.where(slope != 0, gradient, 0)  # 0 * inf is NaN
        dx.memory[...] = total

    return run


def max_slopes(cells: Array) -> Array:
    """1 for the last NaN, or else for the first of the largest cells."""
    is_nan, places = np.isnan(cells), np.arange(cells.shape[-1])
    winner = np.where(is_nan.any(-1), (is_nan * places).argmax(-1), cells.argmax(-1))
    return np.asarray(places == winner[..., None], np.float32)


def lp_slopes(cells: Array, power: float) -> Array:
    """Powers are taken of the ratios to the largest magnitude, so that they stay in range."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = abs(cells) / abs(cells).max(-1, keepdims=True)
        total = (ratios**power).sum(-1, keepdims=True)
        slopes = np.sign(cells) * ratios ** (power - 1) * total ** (1 / power - 1)
    return np.where(cells == 0, 0, slopes)


@register_kernel("max_pool2d_with_index_grad", "xpu", DTYPES, limits=no_dilation)
def max_with_index_grad(plan: PoolPlan, dtype: str) -> Callable[..., None]:
    windows, plane = plan.windows(), plan.outputs[0].shape[2:]
    offsets = np.arange(np.prod(plane)).reshape(plane)

    def run(x: object, mask: XpuArray, dy: XpuArray, dx: XpuArray) -> None:
        total, is_sound = np.zeros(dx.shape, np.float32), mask.memory == -1
        for window in windows:
            named = mask.memory[window.result] == offsets[window.cells]
            total[window.cells] += np.where(named, dy.memory[window.result], 0)
            is_sound[window.result] |= named.any((2, 3), keepdims=True)
        if plan.check_indices and not is_sound.all():
            raise plan.stray_entry(mask.memory)
        dx.memory[...] = total

    return run
