"""Cuts the axes of a plan into pieces that can be computed apart, as Dask's tasks need.

A piece makes a range of the outputs from a range of the inputs. It starts where a window does, and
has padding only at a true edge, so its results equal those of the whole axis. To make a piece's
plan, only `axes` and `outputs` are replaced, so a plan must keep its sizes nowhere else. An index
or a mask must hold row-major offsets over the axes that are cut.
"""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple, Protocol, Self


class Cuttable(Protocol):
    """An axis of a plan, from `size` inputs to `count` outputs."""

    @property
    def size(self) -> int: ...

    @property
    def count(self) -> int: ...

    def piece(self, size: int, count: int, offset: Fraction) -> Self:
        """The same map between fewer inputs and outputs, of which the first lies at `offset`."""


class Piece(NamedTuple):
    """`inputs` and `outputs` are the forward op's. Only `kept` of the piece's result is right."""

    axis: Cuttable
    inputs: range
    outputs: range
    kept: range


class Cutter(NamedTuple):
    """Output `j` reads from `before` cells before `floor(j * step + offset)` to `after` past it."""

    axis: Cuttable
    step: Fraction
    offset: Fraction
    before: int
    after: int

    def forward(self, input_edges: Iterable[int], parts: int) -> list[Piece]:
        """Pieces that part near these inputs, each then cut into `parts`."""
        edges = [math.ceil(edge / self.step) for edge in input_edges if self.step]
        edges = _finer(edges, self.axis.count, parts)
        inside = (edge for edge in edges if edge * self.step < self.axis.size)
        return [self._piece(self._read_by(k), k, k) for k in _between(inside, self.axis.count)]

    def gradient(self, input_edges: Iterable[int], parts: int) -> list[Piece]:
        """Pieces that part at these inputs, each then cut into `parts`."""
        pieces, edges = [], _finer(input_edges, self.axis.size, parts)
        for kept in _between(edges if self.axis.count > 1 else (), self.axis.size):
            read = self._read_by(outputs := self._readers_of(kept))
            inputs = range(min(read.start, kept.start), max(read.stop, kept.stop))
            pieces.append(self._piece(inputs, outputs, kept))
        return pieces

    def _read_by(self, outputs: range) -> range:
        first, last = (math.floor(j * self.step + self.offset) for j in (outputs[0], outputs[-1]))
        return _clamped(first - self.before, last + self.after + 1, self.axis.size)

    def _readers_of(self, inputs: range) -> range:
        """The outputs that read these inputs, and one more, so the first starts no later."""
        if not self.step:
            return range(self.axis.count)
        first = math.floor((inputs.start - self.after - self.offset) / self.step)
        stop = math.ceil((inputs.stop + self.before - self.offset) / self.step)
        # What lies past an edge reads the edge's cell.
        first = first if inputs.start else 0
        stop = stop if inputs.stop < self.axis.size else self.axis.count
        return _clamped(first, stop, self.axis.count)

    def _piece(self, inputs: range, outputs: range, kept: range) -> Piece:
        offset = self.offset + outputs.start * self.step - inputs.start
        return Piece(self.axis.piece(len(inputs), len(outputs), offset), inputs, outputs, kept)


def _between(edges: Iterable[int], stop: int) -> list[range]:
    ordered = sorted({0, stop, *(edge for edge in edges if edge < stop)})
    return list(itertools.starmap(range, itertools.pairwise(ordered)))


def _finer(edges: Iterable[int], stop: int, parts: int) -> list[int]:
    return [gap[len(gap) * part // parts] for gap in _between(edges, stop) for part in range(parts)]


def _clamped(start: int, stop: int, size: int) -> range:
    """At least one position, and all of them inside the axis."""
    start = min(max(start, 0), size - 1)
    return range(start, min(max(stop, start + 1), size))
