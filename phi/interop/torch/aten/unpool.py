"""PyTorch's unpooling operators, as plans of phi's. Their gradient is PyTorch's own gather."""

import functools
from collections.abc import Sequence
from typing import Any

from phi.interop.torch.aten.translation import Declined, Family, Translation, result_order, spec_for
from phi.interop.torch.runner import Tensor
from phi.resolve import explain_specs


def _unpool(
    rank: int, x: Tensor, indices: Tensor, size: Sequence[int], *window: Any
) -> Translation:
    last = result_order(x, rank) and x.is_cpu and rank == 2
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


FAMILY = Family({f"max_unpool{rank}d": functools.partial(_unpool, rank) for rank in (2, 3)})
