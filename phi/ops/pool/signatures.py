"""The four signatures of the pooling ops, in Paddle's order. These functions are never called."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from phi.ops.attributes import ArrayT, Integer, Paddings, PerAxis

Window: TypeAlias = PerAxis | Sequence[Integer | None]


def pool(
    x: ArrayT, /,
    kernel_size: Window | None = None, strides: PerAxis | None = None, paddings: Paddings = 0,
    ceil_mode: bool = False, exclusive: bool = True, data_format: str = "<by rank>",
    pooling_type: str = "max", global_pooling: bool = False, adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT", *,
    dilations: PerAxis = 1, divisor_override: Integer | None = None, norm_type: float = 2.0,
    paddle_sizes: bool = False, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def pool_grad(
    x: ArrayT | Sequence[int], y: ArrayT | Sequence[int] | None, dy: ArrayT, /,
    kernel_size: Window | None = None, strides: PerAxis | None = None, paddings: Paddings = 0,
    ceil_mode: bool = False, exclusive: bool = True, data_format: str = "<by rank>",
    pooling_type: str = "max", global_pooling: bool = False, adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT", *,
    dilations: PerAxis = 1, divisor_override: Integer | None = None, norm_type: float = 2.0,
    paddle_sizes: bool = False, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def max_with_index(
    x: ArrayT, /,
    kernel_size: Window | None = None, strides: PerAxis | None = None, paddings: Paddings = 0,
    dilations: PerAxis = 1, global_pooling: bool = False, adaptive: bool = False,
    ceil_mode: bool = False, *,
    paddle_sizes: bool = False, out: tuple[ArrayT, Any] | None = None,
) -> tuple[ArrayT, Any]:  # fmt: skip
    raise NotImplementedError


def max_with_index_grad(
    x: ArrayT | Sequence[int], mask: Any, dy: ArrayT, /,
    kernel_size: Window | None = None, strides: PerAxis | None = None, paddings: Paddings = 0,
    dilations: PerAxis = 1, global_pooling: bool = False, adaptive: bool = False,
    ceil_mode: bool = False, *,
    paddle_sizes: bool = False, check_indices: bool = False, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError
