"""The signatures of the padding ops. These functions are never called."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phi.ops.attributes import ArrayT, Paddings

Value = float | np.number[Any] | np.bool_


def pad(
    x: ArrayT, /, paddings: Paddings, mode: str = "constant", value: Value = 0, *,
    out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def pad_grad(
    x: ArrayT | Sequence[int], dy: ArrayT, /,
    paddings: Paddings, mode: str = "constant", value: Value = 0, *, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError
