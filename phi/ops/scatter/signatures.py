"""The signatures of the scatter and gather ops. These functions are never called."""

from collections.abc import Collection, Sequence
from typing import Any

from phi.ops.attributes import ArrayT, Integer


def scatter(
    x: ArrayT, index: Any, updates: ArrayT, /, reduce: str = "assign", *,
    include_self: bool = True, check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def scatter_grad(
    x: ArrayT | Sequence[int], index: Any, updates: ArrayT | Sequence[int], dy: ArrayT, /,
    reduce: str = "assign", *,
    include_self: bool = True, check_indices: bool = True, wanted: Collection[str] | None = None,
    out: tuple[ArrayT | None, ArrayT | None] | None = None,
) -> tuple[ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError


def scatter_add(
    x: ArrayT, index: Any, updates: ArrayT, /, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def scatter_add_grad(
    index: Any, updates: ArrayT | Sequence[int], dy: ArrayT, /, *,
    check_indices: bool = True, wanted: Collection[str] | None = None,
    out: tuple[ArrayT | None, ArrayT | None] | None = None,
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


def select(
    x: ArrayT, index: Any, /, axis: Integer = 0, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def select_grad(
    x: ArrayT | Sequence[int], index: Any, dy: ArrayT, /, axis: Integer = 0, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def add(
    x: ArrayT, index: Any, updates: ArrayT, /, axis: Integer = 0, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def add_grad(
    x: ArrayT | Sequence[int], index: Any, updates: ArrayT | Sequence[int], dy: ArrayT, /,
    axis: Integer = 0, *,
    check_indices: bool = True, wanted: Collection[str] | None = None,
    out: tuple[ArrayT | None, ArrayT | None] | None = None,
) -> tuple[ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError


def take(
    x: ArrayT, index: Any, /, axis: Integer, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def take_grad(
    x: ArrayT | Sequence[int], index: Any, dy: ArrayT, /, axis: Integer, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def put(
    x: ArrayT, index: Any, updates: ArrayT, /,
    axis: Integer, reduce: str = "assign", include_self: bool = True, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def put_grad(
    x: ArrayT | Sequence[int], index: Any, updates: ArrayT | Sequence[int], dy: ArrayT, /,
    axis: Integer, reduce: str = "assign", include_self: bool = True, *,
    check_indices: bool = True, wanted: Collection[str] | None = None,
    out: tuple[ArrayT | None, ArrayT | None] | None = None,
) -> tuple[ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError
