"""Each family on more than 2**31 elements.

The batch repeats a few samples, which the reference judges. Every other sample must equal its twin.
"""

import itertools
import math

import numpy as np
import pytest

import phi
from phi.resolve import as_tuple
from phi.testing import Sample
from phi.testing.case import window
from phi.testing.pool import samples as pool_samples
from phi.testing.sampling.samples import Grid
from phi.testing.unpool import samples as unpool_samples

pytestmark = pytest.mark.huge

ELEMENTS = 2**31 + 2**24
SHAPE = (3, 5, 46, 62)
CASES = {
    "max": lambda: pool_samples.Sample("", SHAPE, window(3, 2, 1)).cases("index", "float16"),
    "avg": lambda: pool_samples.Sample("", SHAPE, window(5, adaptive=True)).cases("avg", "float16"),
    "integers": lambda: pool_samples.Sample("", SHAPE, window(2)).cases("avg", "uint8", last=True),
    "resizing": lambda: Sample("", "bilinear_interp", SHAPE, {"size": 33}).cases("float16"),
    "pad": lambda: Sample("", "pad", SHAPE, {"paddings": 3, "mode": "reflect"}).cases("float16"),
    "sampling": lambda: itertools.islice(Grid("", SHAPE, (30, 30)).cases("float16"), 1),
    "unpool": lambda: unpool_samples.SAMPLES[0].cases("float16"),
}


@pytest.fixture(params=["cpu", "cuda"])
def xp(request, need):
    return need("cupy") if need(request.param) == "cuda" else np


def repeated(xp, array, times):
    order = np.argsort([-stride for stride in array.strides], kind="stable")
    flat = xp.tile(xp.asarray(array.transpose(order).reshape(1, -1)), (times, 1))
    return flat.reshape(-1, *np.take(array.shape, order[1:])).transpose(*np.argsort(order))


@pytest.mark.parametrize("family", CASES)
def test_a_long_batch(family, xp):
    for case in CASES[family]():
        shapes = phi.explain(case.op, *case.inputs, **case.attributes).output_shapes
        times = -(-ELEMENTS // max(*map(math.prod, shapes), *(a.size for a in case.inputs)))
        inputs = [repeated(xp, array, times) for array in case.inputs[case.op.endswith("grad") :]]
        if len(inputs) < len(case.inputs):  # the gradient reads only the shape of x
            shape = (len(inputs[0]), *case.inputs[0].shape[1:])
            inputs.insert(0, xp.broadcast_to(xp.zeros((), case.dtype), shape))
        results = as_tuple(phi.call(case.op, *inputs, **case.attributes))
        samples = len(case.inputs[0])
        case.judge([phi.to_numpy(result[-samples:]) for result in results])
        for result in results:
            words = result.view(f"u{result.itemsize}").reshape(times, samples, *result.shape[1:])
            assert all((words[i : i + 999] == words[-1]).all() for i in range(0, times, 999))
        del inputs, results, result, words


def test_one_long_signal(xp):
    x = xp.zeros(ELEMENTS, "uint8")
    x[-3:] = xp.asarray([7, 200, 101])
    y = phi.downsample(x, 2)
    assert (y[-2:].tolist(), int(xp.count_nonzero(y))) == ([4, 150], 2)
    total = phi.pool1d(x[None, None], global_pooling=True, pooling_type="avg", divisor_override=4)
    assert total.item() == 77


def test_a_huge_volume(xp):
    """Its far corner is that of a small one which ends in the same cells."""
    x = xp.zeros((ELEMENTS >> 20, 1024, 1024), "uint8")
    x[-32:] = xp.arange(32 << 20).reshape(32, 1024, 1024) % 251
    for shrink in (
        lambda x: phi.resize(x, scale_factor=0.25, method="cubic"),
        lambda x: phi.resize(x, scale_factor=0.25, method="nearest"),
        lambda x: phi.downsample(x, 4, "mode"),
    ):
        assert (shrink(x)[-4:] == shrink(x[-32:])[-4:]).all()


@pytest.mark.parametrize("shape", [(ELEMENTS,), (ELEMENTS // 64, 64)])
def test_scatter_and_gather_at_the_far_end(shape, xp):
    index = xp.asarray([[shape[0] - 1], [5], [-1], [shape[0] - 2]])
    updates = xp.ones((4, *shape[1:]), "int8")
    y = phi.scatter_nd_add(xp.zeros(shape, "int8"), index, updates)
    assert phi.gather_nd(y, index).reshape(4, -1)[:, -1].tolist() == [2, 1, 2, 1]
    assert int(xp.count_nonzero(y)) == 3 * updates[0].size


def test_scatter_and_gather_of_many_rows(xp):
    x = xp.arange(7 * 256).astype("int8").reshape(7, 256)
    index = xp.arange(ELEMENTS // 256)[:, None] % 7
    rows = phi.gather_nd(x, index)
    assert (rows[-7:] == x[index[-7:, 0]]).all()
    counts = (xp.bincount(index[:, 0]) + 1).astype("int8")
    assert (phi.scatter_nd_add(x, index, rows) == x * counts[:, None]).all()
