"""The signatures of the resizing ops. These functions are never called."""

from collections.abc import Sequence

from phi.ops.attributes import ArrayT, PerAxis, Scales


def nearest(
    x: ArrayT, /, size: PerAxis | None = None, scale_factor: Scales | None = None, *,
    nearest_mode: str = "floor", align_corners: bool = False, float32_coords: bool = False,
    data_format: str | None = None, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def nearest_grad(
    x: ArrayT | Sequence[int], dy: ArrayT, /,
    size: PerAxis | None = None, scale_factor: Scales | None = None, *,
    nearest_mode: str = "floor", align_corners: bool = False, float32_coords: bool = False,
    data_format: str | None = None, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def linear(
    x: ArrayT, /, size: PerAxis | None = None, scale_factor: Scales | None = None, *,
    align_corners: bool = False, align_mode: int = 0, antialias: bool = False,
    data_format: str = "<by rank>", out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def linear_grad(
    x: ArrayT | Sequence[int], dy: ArrayT, /,
    size: PerAxis | None = None, scale_factor: Scales | None = None, *,
    align_corners: bool = False, align_mode: int = 0, antialias: bool = False,
    data_format: str = "<by rank>", out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def cubic(
    x: ArrayT, /, size: PerAxis | None = None, scale_factor: Scales | None = None, *,
    align_corners: bool = False, antialias: bool = False,
    data_format: str = "NCHW", out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def cubic_grad(
    x: ArrayT | Sequence[int], dy: ArrayT, /,
    size: PerAxis | None = None, scale_factor: Scales | None = None, *,
    align_corners: bool = False, antialias: bool = False,
    data_format: str = "NCHW", out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError
