"""The signatures of the unpooling ops. These functions are never called."""

from collections.abc import Sequence
from typing import Any

from phi.ops.attributes import ArrayT, Paddings, PerAxis


def unpool(
    x: ArrayT, indices: Any, /,
    kernel_size: PerAxis, strides: PerAxis | None = None, paddings: Paddings = 0,
    output_size: PerAxis | None = None, data_format: str = "<by rank>", *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def unpool_grad(
    x: ArrayT | Sequence[int], indices: Any, dy: ArrayT, /,
    kernel_size: PerAxis, strides: PerAxis | None = None, paddings: Paddings = 0,
    output_size: PerAxis | None = None, data_format: str = "<by rank>", *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError
