"""The signatures of the ops along any axes. These functions are never called."""

from phi.ops.attributes import ArrayT, PerAxis, Scales


def resize(
    x: ArrayT, /, size: PerAxis | None = None, scale_factor: Scales | None = None,
    method: str = "linear", *, antialias: bool = True, axes: PerAxis | None = None,
    out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def downsample(
    x: ArrayT, /, factors: PerAxis, method: str = "avg", *, skipna: bool = False,
    axes: PerAxis | None = None, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError
