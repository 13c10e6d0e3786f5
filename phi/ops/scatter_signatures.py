"""The signatures of the scatter, gather and unpooling ops. These functions are never called."""

from collections.abc import Sequence
from typing import Any

from phi.ops.attributes import ArrayT, Integer, Paddings, PerAxis


def scatter(
    x: ArrayT, index: Any, updates: ArrayT, /, reduce: str = "assign", *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def scatter_grad(
    x: ArrayT | Sequence[int], index: Any, updates: ArrayT | Sequence[int], dy: ArrayT, /,
    reduce: str = "assign", *,
    check_indices: bool = True, out: tuple[ArrayT, ArrayT] | None = None,
) -> tuple[ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError


def scatter_add(
    x: ArrayT, index: Any, updates: ArrayT, /, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def scatter_add_grad(
    index: Any, updates: ArrayT | Sequence[int], dy: ArrayT, /, *,
    check_indices: bool = True, out: tuple[ArrayT, ArrayT] | None = None,
) -> tuple[ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError


def gather(
    x: ArrayT, index: Any, /, batch_dims: Integer = 0, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def gather_grad(
    x: ArrayT | Sequence[int], index: Any, dy: ArrayT, /, batch_dims: Integer = 0, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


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
