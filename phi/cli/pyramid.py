"""`phi pyramid`: an OME-Zarr pyramid from a volume of any size."""

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from phi.cli.options import read_value
from phi.cli.terminal import console, show, show_table
from phi.pyramid.axes import METERS, Axis, VoxelSize, unit_named
from phi.registry import InvalidArgumentError
from phi.registry.extras import imports_for


def pyramid(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="IN", help="Zarr, OME-Zarr, .npy, TIFF, a folder of TIFF slices, or NIfTI."
        ),
    ],
    target: Annotated[Path, typer.Argument(metavar="OUT.ome.zarr", help="A folder to make.")],
    levels: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many, with level 0. By default, until small."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="M", help="avg, max, min or mode. By default avg; mode for labels."),
    ] = None,
    axes: Annotated[
        str | None,
        typer.Option(metavar="zyx", help="The input's axes in its own order, from t, c, z, y, x."),
    ] = None,
    voxel_size: Annotated[
        str | None,
        typer.Option(
            metavar="2,0.5,0.5um",
            help="For each axis of space, in the input's order. The unit may be left out.",
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Start a cluster of N processes here.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use a running Dask cluster.")
    ] = None,
) -> None:
    """Make an OME-Zarr pyramid from a volume of any size."""
    if workers and scheduler is not None:
        raise InvalidArgumentError("give --workers or --scheduler, not both")
    voxel = None if voxel_size is None else _read_voxel_size(voxel_size)
    with imports_for("pyramid", extra="volumes"):
        from phi.pyramid.build import build, plan
    from rich.progress import Progress

    planned = plan(source, target, levels, method, axes, voxel)
    show_table(
        ["level", *(axis.name for axis in planned.levels[0].axes)],
        (
            [str(number), *map(_extent, level.shape, level.axes)]
            for number, level in enumerate(planned.levels)
        ),
    )
    with Progress(console=console(stderr=True)) as bars:

        def start_bar(title: str, total: int) -> Callable[[int], None]:
            return functools.partial(bars.advance, bars.add_task(title, total=total))

        build(planned, workers, scheduler, start_bar)
    show(f"the pyramid, of {planned.dtype} by {planned.method}, is in {target}")


def _extent(length: int, axis: Axis) -> str:
    if (axis.scale, axis.unit) == (1, None):
        return str(length)
    return f"{length} of {axis.scale:g} {axis.unit or ''}".strip()


def _read_voxel_size(text: str) -> VoxelSize:
    numbers = re.sub(r"[^\W\d]*\s*$", "", text)
    word = text[len(numbers) :].strip()
    sizes, unit = read_value("--voxel-size", numbers or text), unit_named(word)
    if not isinstance(sizes, tuple | list) or not all(
        type(size) in (int, float) and 0 < size < math.inf for size in sizes
    ):
        raise InvalidArgumentError(
            f"--voxel-size must be positive numbers, as in 2,0.5,0.5 or 2,0.5,0.5um; got {text!r}"
        )
    if word and unit not in METERS:
        raise InvalidArgumentError(f"--voxel-size has no unit {word!r}; use one such as nm, um, mm")
    return VoxelSize(tuple(map(float, sizes)), unit)
