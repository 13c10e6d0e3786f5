"""PyTorch's pooling and unpooling operators, as plans of phi's."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phi.interop.torch.aten import Declined, Translation, Translator, result_order, spec_for
from phi.interop.torch.runner import Tensor
from phi.plans.pool import PoolPlan
from phi.resolve import explain_specs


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
    """A gradient if there is `dy`. Of the arguments, it takes `dy` first and `mask` last."""
    last = result_order(name, x)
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
        return Translation(replace(report, plan=plan), (0,), unbatched)
    specs = [x_spec, None if mask is None else spec_for(mask, rank, last), spec_for(dy, rank, last)]
    if specs[2] != plan.outputs[0]:
        raise Declined("a gradient of another shape or dtype")
    places = (None, None if mask is None else -1, 0)
    return Translation(explain_specs(f"{op}_grad", device, specs, window), places, unbatched)


def _unpool(
    name: str, rank: int, x: Tensor, indices: Tensor, size: Sequence[int], *window: Any
) -> Translation:
    last = result_order(name, x)
    specs = [spec_for(x, rank, last), spec_for(indices, rank, last)]
    if specs[1].dtype != "int64" or len(size) != rank:
        raise Declined("indices that are not int64, or a size of another rank")
    # The window is only a hint for speed. In two dimensions PyTorch does not pass it on.
    guess = [max(round(out / n), 1) for out, n in zip(size, x.shape[-rank:], strict=True)]
    stride, padding = window or (guess, [0] * rank)
    attributes = {
        "kernel_size": [step + pad for step, pad in zip(stride, padding, strict=False)],
        "strides": stride,
        "paddings": padding,
        "output_size": size,
        "check_indices": x.is_cpu,
    }
    report = explain_specs(f"unpool{rank}d", x.device.type, specs, attributes)
    return Translation(report, (0, 1), x.ndim == rank + 1)


def _forward(name: str, rank: int, window_of: Any, x: Tensor, *settings: Any) -> Translation:
    return _pool(name, rank, x, window_of(rank, x, *settings))


def _backward(
    name: str, rank: int, window_of: Any, dy: Tensor, x: Tensor, *rest: Any
) -> Translation:
    settings, mask = (rest[:-1], rest[-1]) if "max" in name else (rest, None)
    if window_of is _adaptive:
        settings = (dy.shape[-rank:],)
    return _pool(name, rank, x, window_of(rank, x, *settings), dy, mask)


def translators() -> dict[str, Translator]:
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
        found[f"max_unpool{rank}d"] = functools.partial(_unpool, f"max_unpool{rank}d", rank)
    return found
