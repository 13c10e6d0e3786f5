"""What each axis is and how large its cells are, from the file and the command line."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

from phi.registry import InvalidArgumentError

# In the order that OME-Zarr demands.
KINDS = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
UNKNOWN = "?"

METERS = {
    "picometer": 1e-12, "angstrom": 1e-10, "nanometer": 1e-9, "micrometer": 1e-6,
    "millimeter": 1e-3, "centimeter": 1e-2, "inch": 0.0254, "meter": 1.0, "kilometer": 1e3,
}  # fmt: skip
_SPELLINGS = {
    "picometer": "pm", "angstrom": "å", "nanometer": "nm",
    "micrometer": "um \N{GREEK SMALL LETTER MU}m \\u00b5m micron",  # ImageJ escapes its µ
    "millimeter": "mm", "centimeter": "cm", "inch": "in inches", "meter": "m", "kilometer": "km",
    "nanosecond": "ns", "microsecond": "us \N{GREEK SMALL LETTER MU}s usec",
    "millisecond": "ms msec", "second": "s sec", "minute": "min", "hour": "h hr", "day": "d",
}  # fmt: skip
_UNITS = {
    word: unit for unit, words in _SPELLINGS.items() for word in (unit, f"{unit}s", *words.split())
} | {"microns": "micrometer"}


def unit_named(word: object) -> str | None:
    """The unit's name as OME-Zarr spells it, or None for a word such as "pixel"."""
    return _UNITS.get(str(word).strip().casefold())


@dataclass(frozen=True)
class Axis:
    name: str  # one of KINDS, or UNKNOWN
    size: float | None = None  # of a cell
    unit: str | None = None
    origin: float = 0.0  # the centre of the first cell

    @property
    def is_space(self) -> bool:
        return KINDS.get(self.name) == "space"

    @property
    def scale(self) -> float:
        return self.size or 1.0


def measured(name: str, size: float | str | None, unit: str | None, origin: float = 0.0) -> Axis:
    """An axis from a file's metadata, where a size of zero or NaN means that it is unknown."""
    if size is not None and 0 < float(size) < math.inf:
        return Axis(name, float(size), unit, origin)
    return Axis(name, origin=origin)


@dataclass(frozen=True)
class VoxelSize:
    sizes: tuple[float, ...]
    unit: str | None


def resolve(
    found: Sequence[Axis], shape: Sequence[int], names: str | None, voxel: VoxelSize | None
) -> list[Axis]:
    """The file's axes in its own order. Each gets a name, and each spatial one a cell size."""
    axes = [
        replace(axis, name=name) if axis.name == UNKNOWN or _alike(axis.name, name) else Axis(name)
        for axis, name in zip(found, _names(found, shape, names), strict=True)
    ]
    space = [axis for axis in axes if axis.is_space]
    sized = iter(_resized(space, voxel) if voxel else _completed(space))
    return [next(sized) if axis.is_space else axis for axis in axes]


def _alike(name: str, other: str) -> bool:
    return KINDS[name] == KINDS[other]


def _names(found: Sequence[Axis], shape: Sequence[int], given: str | None) -> str:
    lengths = "x".join(map(str, shape))
    if not 2 <= len(shape) <= len(KINDS) or 0 in shape:
        raise InvalidArgumentError(
            f"an image has 2 to 5 axes, none of them empty, got the shape ({lengths})"
        )
    if given is not None:
        if len(given) != len(shape) or not _is_valid(given.lower()):
            raise InvalidArgumentError(
                f"--axes needs a letter for each axis of the shape {lengths}: y, x and any of "
                f"t, c and z, each once; got {given!r}"
            )
        return given.lower()
    names = "".join(axis.name for axis in found)
    if names == UNKNOWN * 2:
        return "yx"
    if not _is_valid(names):
        raise InvalidArgumentError(
            f"the axes are ambiguous: the shape is {lengths}, and the file calls them {names}. "
            f"Name them with --axes, as in --axes {_example(names)} (t is time, c is channel)"
        )
    return names


def _is_valid(names: str) -> bool:
    return len(set(names)) == len(names) and {"y", "x"} <= set(names) <= set(KINDS)


def _example(names: str) -> str:
    """A valid value for --axes that keeps as many of the known names as it can."""
    spare = [name for name in "xyzct" if name not in names]
    guess = "".join(spare.pop(0) if name == UNKNOWN else name for name in names[::-1])[::-1]
    return guess if _is_valid(guess) else "".join(KINDS)[-len(names) :]


def _resized(space: Sequence[Axis], voxel: VoxelSize) -> list[Axis]:
    if len(voxel.sizes) != len(space):
        raise InvalidArgumentError(
            f"--voxel-size needs a size for each of {', '.join(axis.name for axis in space)}, "
            f"got {len(voxel.sizes)}"
        )
    unit = voxel.unit or next(axis.unit for axis in space if axis.name == "x")
    return [
        Axis(axis.name, size, unit, axis.origin * conversion(axis.unit, unit))
        for axis, size in zip(space, voxel.sizes, strict=True)
    ]


def _completed(space: Sequence[Axis]) -> list[Axis]:
    """Give an axis with no size that of a known axis. A size of 1 could distort the voxel."""
    known = next((axis for axis in reversed(space) if axis.size), Axis("x", 1.0))
    missing = [axis.name for axis in space if not axis.size]
    if 0 < len(missing) < len(space):
        warnings.warn(
            f"the file has no voxel size for {' and '.join(missing)}, so that of {known.name} "
            "is used; --voxel-size sets it",
            stacklevel=1,
        )
    return [
        axis if axis.size else replace(axis, size=known.size, unit=known.unit) for axis in space
    ]


def conversion(unit: str | None, to: str | None) -> float:
    """The factor that converts a length from `unit` to `to`. It is 1 if either is unknown."""
    return METERS[unit] / METERS[to] if unit in METERS and to in METERS else 1.0
