"""PyTorch's pooling operators, as plans of phi's."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from phi.interop.torch.aten.translation import (
    Declined,
    Family,
    Translation,
    Translator,
    aten,
    result_order,
    spec_for,
)
from phi.interop.torch.runner import PLAIN_TYPES, Tensor
from phi.plans.pool import PoolPlan
from phi.resolve import explain_specs

# Their results and gradients are row-major even for a channels-last input.
ROW_MAJOR = {"avg_pool3d", "_adaptive_avg_pool3d", "adaptive_max_pool3d"}


def _window(rank: int, kernel: Any, stride: Any, padding: Any, ceil_mode: bool) -> dict[str, Any]:
    kernel, stride, padding = (_each(rank, value) for value in (kernel, stride or kernel, padding))
    if any(2 * pad > size for pad, size in zip(padding, kernel, strict=False)):
        raise Declined("padding over half the window")
    return {"kernel_size": kernel, "strides": stride, "paddings": padding, "ceil_mode": ceil_mode}


def _each(rank: int, value: int | Sequence[int]) -> tuple[int, ...]:
    values = (value,) if isinstance(value, int) else tuple(value)
    if len(values) not in (1, rank):
        raise Declined("a window of another rank")
    return values * rank if len(values) == 1 else values


def _max_window(
    rank: int, x: Tensor, kernel: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1,
    ceil_mode: bool = False,
) -> dict[str, Any]:  # fmt: skip
    window = _window(rank, kernel, stride, padding, ceil_mode)
    return window | {"dilations": _each(rank, dilation)}


def _average_window(
    rank: int, x: Tensor, kernel: Any, stride: Any = (), padding: Any = 0, ceil_mode: bool = False,
    count_include_pad: bool = True, divisor: int | None = None,
) -> dict[str, Any]:  # fmt: skip
    window = _window(rank, kernel, stride, padding, ceil_mode)
    if rank == 3 and any(n < k for n, k in zip(x.shape[-3:], window["kernel_size"], strict=False)):
        raise Declined("a window larger than the volume")
    return window | {"exclusive": not count_include_pad, "divisor_override": divisor}


def _adaptive(rank: int, x: Tensor, size: Sequence[int]) -> dict[str, Any]:
    return {"kernel_size": tuple(size), "adaptive": True}


def _pool(
    name: str,
    rank: int,
    x: Tensor,
    window: dict[str, Any],
    dy: Tensor | None = None,
    mask: Tensor | None = None,
) -> Translation:
    """Translate a forward call, or a gradient if `dy` is given.

    PyTorch's gradient operators have `dy` as their first argument and `mask` as their last.
    """
    last = result_order(x, rank) and name.removesuffix("_backward") not in ROW_MAJOR
    if "adaptive_avg" in name and set(window["kernel_size"]) == {1}:  # PyTorch would use `mean`
        last = result_order(x, rank) and dy is None
    finish = None
    if (window.get("divisor_override") or 0) < 0:
        window, finish = window | {"divisor_override": -window["divisor_override"]}, Tensor.neg_
    x_spec, device = spec_for(x, rank, last), x.device.type
    if "max" in name:
        op = f"max_pool{rank}d_with_index"
    else:
        op, window = f"pool{rank}d", window | {"pooling_type": "avg"}
    report = explain_specs(op, device, [x_spec], window)
    plan = report.plan
    assert isinstance(plan, PoolPlan)
    for axis in plan.axes:
        if axis.dilation > 1 and not axis.windows(np.arange(axis.count)).counts.all():
            raise Declined("a window with no cell")
    unbatched = x.ndim == rank + 1
    if dy is None:
        if plan.mask_dtype:  # the kernels write PyTorch's int64 directly
            y, offsets = plan.outputs
            plan = replace(plan, mask_dtype="int64", outputs=(y, replace(offsets, dtype="int64")))
        return Translation(replace(report, plan=plan), (0,), unbatched, finish)
    specs = [x_spec, None if mask is None else spec_for(mask, rank, last), spec_for(dy, rank, last)]
    if specs[2] != plan.outputs[0]:
        raise Declined("a gradient of another shape or dtype")
    places = (None, None if mask is None else -1, 0)
    report = explain_specs(f"{op}_grad", device, specs, window)
    return Translation(report, places, unbatched, finish)


def _forward(name: str, rank: int, window_of: Any, x: Tensor, *settings: Any) -> Translation:
    return _pool(name, rank, x, window_of(rank, x, *settings))


def _backward(
    name: str, rank: int, window_of: Any, dy: Tensor, x: Tensor, *rest: Any
) -> Translation:
    settings, mask = (rest[:-1], rest[-1]) if "max" in name else (rest, None)
    if window_of is _adaptive:
        settings = (dy.shape[-rank:],)
    return _pool(name, rank, x, window_of(rank, x, *settings), dy, mask)


def _translators() -> dict[str, Translator]:
    found: dict[str, Translator] = {}
    for rank in (2, 3):
        for name, window_of in (
            (f"max_pool{rank}d_with_indices", _max_window),
            (f"avg_pool{rank}d", _average_window),
            (f"adaptive_max_pool{rank}d", _adaptive),
            (f"_adaptive_avg_pool{rank}d", _adaptive),
        ):
            for each, way in ((name, _forward), (f"{name}_backward", _backward)):
                found[each] = functools.partial(way, each, rank, window_of)
    return found


def _max_pool1d(x: Tensor, *settings: Any) -> Any:
    """Avoid the separate kernel that PyTorch uses on the CPU when no gradient is needed.

    That kernel's result is row-major, so this one's is too.
    """
    if x.is_cpu and not (x.requires_grad and torch.is_grad_enabled()):
        with contextlib.suppress(RuntimeError):  # let PyTorch's kernel raise its own error
            return aten.max_pool1d_with_indices.default(x, *settings)[0].contiguous()
    return aten.max_pool1d.default.decompose(x, *settings)


def _adaptive_average(rank: int, x: Tensor, size: list[int]) -> Any:
    """Keep PyTorch from turning a pooling to size 1 into a `mean`.

    Under a compiler it still does, because the compiler fuses the mean and sums in a fixed order.
    """
    if type(x) in PLAIN_TYPES and size == [1] * rank and x.ndim - rank in (1, 2):
        return getattr(aten, f"_adaptive_avg_pool{rank}d").default(x, size)
    return getattr(aten, f"adaptive_avg_pool{rank}d").default.decompose(x, size)


def _fractional_backward(
    rank: int, dy: Tensor, x: Tensor, kernel: Any, size: Sequence[int], indices: Tensor
) -> Tensor:
    """Fractional pooling has random windows, so its gradient is a `scatter_add_` in each plane."""
    shape = (*x.shape[:-rank], *size)
    if not (x.ndim - rank in (1, 2) and dy.shape == indices.shape == shape and dy.dtype == x.dtype):
        raise Declined("a gradient of another shape or dtype")
    dx = x.new_zeros(x.shape)
    dx.flatten(-rank).scatter_add_(-1, indices.flatten(-rank), dy.flatten(-rank))
    return dx


FRACTIONAL = {f"fractional_max_pool{rank}d_backward": rank for rank in (2, 3)}
FAMILY = Family(
    _translators(),
    kernels={name: functools.partial(_fractional_backward, n) for name, n in FRACTIONAL.items()},
    outlines=dict.fromkeys(FRACTIONAL, lambda dy, x, *rest: x.new_empty(x.shape)),
    decompositions={"max_pool3d_with_indices": aten.max_pool3d_with_indices},
    composites={
        "max_pool1d": _max_pool1d,
        **{f"adaptive_avg_pool{n}d": functools.partial(_adaptive_average, n) for n in (2, 3)},
    },
)
