"""A step makes one level of the pyramid, with one task for each block.

A task reads and writes for itself, so no cells pass through Dask. It writes whole chunks that no
other task touches, so it needs no lock, and can be run again when its worker is lost.
"""

import contextlib
import math
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

import phi
from phi.file_errors import blaming
from phi.pyramid import regions
from phi.pyramid.blocks import Blocking, plan_blocks
from phi.pyramid.readers import Chunked, Reader, read_raw
from phi.pyramid.regions import Array, Read, Region, Shape

Graph = dict[Any, Any]


@dataclass(frozen=True)
class Step:
    source: Reader
    origin: Path  # the path that a read error names
    target: Chunked
    factors: Shape
    method: str
    blocking: Blocking

    @property
    def counts(self) -> Shape:
        """The number of blocks along each axis."""
        return regions.shrunk(self.source.shape, self.blocking.block)

    def graph(self) -> tuple[Graph, list[Any]]:
        """The Dask graph and its tasks' keys. The step is one node, so a worker gets it once."""
        name = uuid.uuid4().hex
        step = TaskRef(f"step-{name}")
        keys = [(f"pyramid-{name}", number) for number in range(math.prod(self.counts))]
        graph: Graph = {key: Task(key, Step.make_block, step, key[1]) for key in keys}
        return graph | {step.key: DataNode(step.key, self)}, keys

    def make_block(self, number: int) -> None:
        shape, part = self.blocking.block, self.blocking.part
        corner = np.multiply(np.unravel_index(number, self.counts), shape).tolist()
        block = regions.overlap(regions.box(corner, shape), regions.whole(self.source.shape))
        pieces = list(regions.cut(block, self.blocking.piece, self.source.grain))
        with blaming("write", self.target.path):
            if part == shape:
                self._write(block, regions.assembled(block, self.target.dtype, pieces, self._read))
                return
            with self._spilled(pieces) as read:
                for region in regions.cut(block, part, self.target.grain):
                    self._write(region, read(region))

    def _read(self, region: Region) -> Array:
        with blaming("read", self.origin):
            return self.source.read(region)

    def _write(self, region: Region, cells: Array) -> None:
        if max(self.factors) > 1:
            cells = phi.downsample(cells, self.factors, self.method)
        corner = regions.shrunk([span.start for span in region], self.factors)
        self._check_target()
        self.target.write(regions.box(corner, cells.shape), cells)

    def _check_target(self) -> None:
        """Raise if the level is missing. This also stops a task once a run has been abandoned."""
        if not (self.target.path / "zarr.json").exists():
            raise ValueError("it is not there; every worker must see the same files")

    @contextlib.contextmanager
    def _spilled(self, pieces: list[Region]) -> Iterator[Read]:
        """Decode each piece once, into a scratch file from which any region is cheap to read."""
        dtype = self.target.dtype
        # Beside the result, as the system's own folder for such files may be in memory.
        with tempfile.TemporaryFile(dir=self.target.path.parent) as file:
            offsets = []
            for piece in pieces:
                self._check_target()
                offsets.append(file.tell())
                file.write(np.ascontiguousarray(self._read(piece), dtype).data)

            def read(region: Region) -> Array:
                cells = np.empty(regions.shape_of(region), dtype)
                for piece, offset in zip(pieces, offsets, strict=True):
                    if 0 not in regions.shape_of(part := regions.overlap(piece, region)):
                        inside, shape = regions.within(part, piece), regions.shape_of(piece)
                        cells[regions.within(part, region)] = read_raw(
                            file, offset, shape, dtype, inside
                        )
                return cells

            yield read


def plan_step(source: Reader, origin: Path, target: Chunked, factors: Shape, method: str) -> Step:
    unit = tuple(length * factor for length, factor in zip(target.grain, factors, strict=True))
    blocking = plan_blocks(source.shape, source.grain, unit, target.dtype.itemsize)
    return Step(source, origin, target, factors, method, blocking)
