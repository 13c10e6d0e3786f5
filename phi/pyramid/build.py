"""Plans and checks a whole pyramid, and only then writes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

import phi
from phi.file_errors import blaming
from phi.pyramid import store
from phi.pyramid.axes import KINDS, VoxelSize, resolve
from phi.pyramid.formats import open_source
from phi.pyramid.levels import Level, plan_levels
from phi.pyramid.readers import Reader, Transposed
from phi.pyramid.schedulers import Run, scheduler
from phi.pyramid.source import Source, StartBar
from phi.pyramid.steps import Step, plan_step


@dataclass(frozen=True)
class Pyramid:
    origin: Path
    target: Path
    source: Source
    order: Sequence[int]  # the source's axis for each of the result's
    dtype: np.dtype[Any]
    levels: Sequence[Level]
    method: str
    attributes: dict[str, Any]

    def steps(self, reader: Reader, folder: Path) -> list[Step]:
        """Level 0 is a copy, and each other level is made from the stored one before it."""
        steps, origin = [], self.origin
        reader = Transposed(reader, self.order)
        for number, level in enumerate(self.levels):
            array = store.describe_level(folder / str(number), level, self.dtype)
            steps.append(plan_step(reader, origin, array, level.factors, self.method))
            reader, origin = array, array.path
        return steps


def plan(
    origin: Path,
    target: Path,
    count: int | None = None,
    method: str | None = None,
    names: str | None = None,
    voxel: VoxelSize | None = None,
) -> Pyramid:
    origin, target = origin.absolute(), target.absolute()  # a worker has its own working folder
    with blaming("write", target):
        store.check_free(target)
    with blaming("read", origin):
        source = open_source(origin)
    shape, dtype = source.reader.shape, source.reader.dtype
    if method is None:
        method = "mode" if source.holds_labels or dtype.kind == "b" else "avg"
    phi.downsample(np.empty(0, dtype), 1, method)  # raises unless it takes this method and dtype
    dtype = dtype.newbyteorder("=")
    axes = resolve(source.axes, shape, names, voxel)
    order = [at for name in KINDS for at, axis in enumerate(axes) if axis.name == name]
    levels = plan_levels(tuple(shape[at] for at in order), [axes[at] for at in order], count)
    display = dict(source.display)
    if method == "avg":  # a mean of labels is no label
        display.pop("image-label", None)
    attributes = store.metadata(origin.name, levels, method, display)
    return Pyramid(origin, target, source, order, dtype, levels, method, attributes)


def build(pyramid: Pyramid, workers: int | None, address: str | None, start_bar: StartBar) -> None:
    with blaming("write", pyramid.target), store.drafting(pyramid.target) as draft:
        with scheduler(workers, address) as run:
            try:
                _fill(draft, pyramid, run, start_bar)
            except BaseException:
                store.discard(draft)  # before the scheduler waits: this is what stops running tasks
                raise
        store.publish(draft, pyramid.target, pyramid.attributes)


def _fill(draft: Path, pyramid: Pyramid, run: Run, start_bar: StartBar) -> None:
    scratch, unpack = draft / "unpacked", pyramid.source.unpack
    reader = unpack(scratch, start_bar) if unpack else pyramid.source.reader
    for number, step in enumerate(pyramid.steps(reader, draft)):
        store.create_level(step.target, pyramid.levels[number])
        run(step, start_bar(f"level {number}", prod(step.counts)))
        scratch.unlink(missing_ok=True)
