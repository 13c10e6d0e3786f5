"""A gradient's folds, and an axis's pieces, must agree with the forward padding."""

import itertools

import numpy as np
import pytest

import phi
from phi.plans import pad
from phi.plans.pad import MODES, PadAxis
from phi.testing.pad import reference


def every_axis(mode):
    for size, begin, end in itertools.product([1, 2, 3, 7], *[[-9, -2, -1, 0, 1, 2, 6, 7, 30]] * 2):
        if size + begin + end > 0:
            yield PadAxis(size, size + begin + end, begin, mode)


def matrix_of(fold):
    matrix, cells = np.zeros((fold.size, fold.count), int), np.arange(fold.size)
    for series in fold.terms(cells):
        for cell, start, stop, step in zip(*np.broadcast_arrays(cells, *series), strict=True):
            matrix[cell, start:stop:step] += 1
    for cell in fold.plain:
        assert np.flatnonzero(matrix[cell]).tolist() == [cell + fold.shift]
    return matrix


@pytest.mark.parametrize("mode", MODES)
def test_the_passes_of_a_gradient_are_short_and_make_the_transpose(mode, monkeypatch):
    monkeypatch.setitem(pad.MOST_TERMS, 1, 3)
    for axis in every_axis(mode):
        x, paddings = np.eye(axis.size)[None], (axis.begin, axis.end)
        plan = phi.explain("pad", x, paddings, mode).plan
        right = reference.pad(x, paddings, mode)[0]
        assert ((axis.sources(np.arange(axis.count)) == np.c_[: axis.size]) == right).all()
        product = np.eye(axis.count)
        for matrix in (matrix_of(each.axes[0]) for each in plan.lower_gradient()):
            assert matrix.sum(1).max() <= 3
            product = matrix @ product
        assert (product == right).all(), axis


@pytest.mark.parametrize("mode", MODES)
def test_a_piece_reads_what_the_whole_axis_does(mode):
    def sources(piece):
        own = piece.axis.sources(np.arange(piece.axis.count))
        return np.where(own < 0, -1, own + piece.inputs.start)

    cut = 0
    for axis in every_axis(mode):
        plan = phi.explain("pad", np.zeros((1, 1, axis.size)), (axis.begin, axis.end), mode).plan
        whole = axis.sources(np.arange(axis.count))
        for cutter, edges in itertools.product(plan.cutters(), ([1], [2, 5], range(7))):
            pieces = cutter.forward(edges, 1)
            assert np.concatenate(list(map(sources, pieces))).tolist() == whole.tolist(), axis
            for piece in cutter.gradient(edges, 1):
                for cell in piece.kept:
                    readers = np.flatnonzero(sources(piece) == cell) + piece.outputs.start
                    assert readers.tolist() == np.flatnonzero(whole == cell).tolist(), axis
            cut += len(pieces) > 1
    assert cut > 10
