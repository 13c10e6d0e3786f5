"""PyTorch's reflect and replicate padding, as plans of phi's.

Its other modes are copies and slices, whose gradients are reproducible already.
"""

import functools
from collections.abc import Sequence
from typing import Any

from phi.interop.torch.aten.translation import (
    Declined,
    Family,
    Translation,
    Translator,
    aten,
    result_order,
    spec_for,
)
from phi.interop.torch.runner import Tensor
from phi.resolve import explain_specs

MODES = {"reflection": "reflect", "replication": "replicate"}


def _pad(
    mode: str, rank: int, x: Tensor, padding: Sequence[int], dy: Tensor | None = None
) -> Translation:
    if len(padding) != 2 * rank or x.ndim - rank not in (1, 2):
        raise Declined("padding of another rank")
    pairs = [tuple(padding[2 * axis : 2 * axis + 2]) for axis in reversed(range(rank))]
    sizes = zip(pairs, x.shape[-rank:], strict=True)
    if mode == "reflect" and any(max(pair) >= size for pair, size in sizes):
        raise Declined("a reflection as long as its axis")
    if x.is_cpu and rank == 3 and result_order(x, 2):
        raise Declined("one volume that lies like a channels-last batch of images")
    last = result_order(x, rank) and x.is_cpu  # on CUDA its results are always row-major
    specs = [spec_for(tensor, rank, last) for tensor in (x, dy) if tensor is not None]
    op, places = ("pad", (0,)) if dy is None else ("pad_grad", (None, 0))
    report = explain_specs(op, x.device.type, specs, {"paddings": pairs, "mode": mode})
    return Translation(report, places, x.ndim == rank + 1)


def _backward(mode: str, rank: int, dy: Tensor, x: Tensor, padding: Sequence[int]) -> Translation:
    return _pad(mode, rank, x, padding, dy)


def _translators() -> dict[str, Translator]:
    return {
        f"{name}_pad{rank}d{suffix}": functools.partial(way, mode, rank)
        for name, mode in MODES.items()
        for rank in (1, 2, 3)
        for suffix, way in (("", _pad), ("_backward", _backward))
    }


def _replicate(x: Tensor, padding: Sequence[int]) -> Any:
    return aten.pad.default(x, padding, "replicate")


FAMILY = Family(_translators(), decompositions={"_replication_pad": _replicate})
