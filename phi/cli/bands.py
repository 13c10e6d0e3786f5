"""What an image's bands (channels) mean, and the arithmetic that depends on it.

Pixels have the shape (N, C, H, W).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Bands:
    """One grey band or three of RGB come first. A later one is alpha, or else plain data."""

    colours: int
    alpha: int | None = None
    profile: bytes | None = None

    @classmethod
    def usual(cls, count: int, profile: bytes | None = None, may_have_alpha: bool = True) -> Self:
        """Guess the meaning of the bands from their number, as PNG does."""
        alpha = count - 1 if may_have_alpha and count in (2, 4) else None
        return cls(3 if count in (3, 4) else 1, alpha, profile)

    @property
    def fitting_profile(self) -> bytes | None:
        """The ICC profile, unless its header names another colour space, such as CMYK."""
        space = b"RGB " if self.colours == 3 else b"GRAY"
        fits = isinstance(self.profile, bytes) and self.profile[16:20] == space
        return self.profile if fits else None


def exact_float(pixels: Array) -> str:
    """The float dtype that holds these pixels, with digits to spare for their sums."""
    if pixels.dtype.kind in "iu" and pixels.itemsize == 8 and _exceeds(pixels, 2**32):
        raise OverflowError("its integers need over 32 bits, so sums of them would lose digits")
    return np.promote_types(pixels.dtype, np.float32).name


def rounded(array: Array, dtype: np.dtype[Any]) -> Array:
    """Round to the dtype. Integers are clipped, since a cubic filter can overshoot their range."""
    if dtype.kind in "iu" and array.dtype.kind == "f":
        if dtype.itemsize == 8 and _exceeds(array, 2**53):
            raise OverflowError("the result needs over 53 bits, so it would lose digits")
        array = np.rint(array, dtype=np.promote_types(array.dtype, dtype))
        array.clip(np.iinfo(dtype).min, np.iinfo(dtype).max, out=array)
    return array.astype(dtype, copy=False)


def _exceeds(array: Array, bound: int) -> bool:
    return bool(array.max(initial=0) >= bound or array.min(initial=0) <= -bound)


def premultiply(floats: Array, bands: Bands) -> None:
    """Weigh the colours by alpha, in place. An invisible pixel counts as 0, even if it is NaN."""
    colours, alpha = floats[:, : bands.colours], floats[:, bands.alpha, None]
    np.copyto(colours, 0, where=alpha == 0)
    colours *= alpha


def unpremultiply(floats: Array, bands: Bands) -> None:
    """Divide the colours by alpha, in place. What is invisible is black."""
    colours, alpha = floats[:, : bands.colours], floats[:, bands.alpha, None]
    np.divide(colours, alpha, out=colours, where=alpha > 0)
    np.copyto(colours, 0, where=alpha <= 0)
