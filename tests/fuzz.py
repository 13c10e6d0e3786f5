"""A seeded fuzz of attributes, shapes and strides on the CPU, judged by the reference.

A form costs a compile, so each is drawn once and then run on many shapes, layouts and paddings.
"""

import numpy as np

import phi
from phi.plans.dtypes import FLOATS, INTEGERS, numpy_dtype
from phi.plans.pool import pooling_types
from phi.plans.rescale import REDUCTIONS as REDUCING
from phi.plans.scatter import REDUCTIONS
from phi.resolve import as_tuple
from phi.testing.case import Case, window
from phi.testing.pool import samples as pool_samples
from phi.testing.rescale import samples as rescale_samples
from phi.testing.resize import samples as resize_samples
from phi.testing.sampling import samples as sampling_samples
from phi.testing.scatter import samples as scatter_samples

JUNK = [-1, 2.5, "x", [], [1] * 7, 2**31, np.nan, {}, [[1, 2, 3]], b"max", 1j, np.zeros((5, 5))]
MAY_TAKE = {"scale_factor": JUNK[1], "sampling_ratio": JUNK[0], "axis": JUNK[0]}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def poolings(rng):
    rank, dtype = int(rng.integers(1, 4)), pick(rng, FLOATS + INTEGERS[::3])
    kind = pick(rng, ["index", *pooling_types(dtype)])
    kernel, strides, dilations = rng.integers(1, [[10 - 2 * rank], [5], [3]], (3, rank)).tolist()
    adaptive = rng.random() < 0.2
    while True:
        flags = {name: bool(rng.integers(2)) for name in ("ceil_mode", "exclusive", "paddle_sizes")}
        paddings = rng.integers(0, 4, 2 * rank).tolist()
        attributes = window(kernel, strides, paddings, **flags)
        attributes |= {"adaptive": True} if adaptive else {"dilations": dilations}
        shape = (*rng.integers(1, 3, 2).tolist(), *rng.integers(2, 40 // rank, rank).tolist())
        try:
            phi.explain(f"pool{rank}d", np.zeros(shape), **attributes)
        except phi.InvalidArgumentError:  # a window that does not fit
            continue
        yield pool_samples.Sample(str(shape), shape, attributes).cases(kind, numpy_dtype(dtype))


def resizings(rng):
    mode, rank = pick(rng, [("nearest", 3), ("linear", 1), ("bilinear", 2), ("bicubic", 2)])
    flag = pick(rng, ["align_corners", "float32_coords" if mode == "nearest" else "antialias"])
    attributes = {"scale_factor": rng.uniform(0.3, 3, rank).round(1).tolist(), flag: True}
    dtype = numpy_dtype(pick(rng, FLOATS))
    while True:
        shape = (*rng.integers(1, 3, 2).tolist(), *rng.integers(9, 36 // rank, rank).tolist())
        yield resize_samples.Sample(str(shape), f"{mode}_interp", shape, attributes).cases(dtype)


def scatters(rng):
    kind, dtype = pick(rng, [*REDUCTIONS, "gather"]), pick(rng, FLOATS + INTEGERS[::3])
    depth, row = int(rng.integers(1, 3)), rng.integers(1, 9, rng.integers(3)).tolist()
    axis = pick(rng, [None, None, 0, -1])
    while True:
        shape = (*rng.integers(1, 9, depth).tolist(), *row)
        sample = scatter_samples.Sample(str(shape), shape, (int(rng.integers(1, 60)), depth))
        if axis is not None:
            spans = [size if rng.random() < 0.6 else 1 for size in shape]
            spans[axis] = int(rng.integers(1, 20))
            sample = scatter_samples.Along(str(shape), shape, tuple(spans), axis)
        yield sample.cases(kind, numpy_dtype(dtype), strays=bool(rng.integers(2)))


def samplings(rng):
    op, dtype = pick(rng, ["grid", "boxes", "attention"]), numpy_dtype(pick(rng, FLOATS))
    channels, rank = int(rng.integers(1, 20)), int(rng.integers(2, 4))
    modes = {
        "mode": pick(rng, ["nearest", "bilinear", "bicubic"][: 5 - rank]),
        "padding_mode": pick(rng, ["zeros", "border", "reflection"]),
    }
    while True:
        batch, *sizes = rng.integers(1, [3, *[9] * 6]).tolist()
        shape = (batch, channels, *sizes[: rank if op == "grid" else 2])
        if op == "grid":
            sample = sampling_samples.Grid(str(shape), shape, tuple(sizes[-rank:]), reach=2.5)
            yield sample.cases(dtype, **modes)
        elif op == "boxes":
            bins = {"output_size": pick(rng, [1, 2, 4]), "sampling_ratio": pick(rng, [1, 2])}
            yield sampling_samples.Boxes(str(shape), shape, sizes[2], bins).cases(dtype)
        else:
            shape, levels = (batch, sizes[4], 2, channels), (shape[2:], tuple(sizes[2:4]))
            yield sampling_samples.Attention(str(shape), shape, levels, 2).cases(dtype)


def rescalings(rng):
    method = pick(rng, ["nearest", "area", "lanczos", "avg", "min", "mode"])
    dtype = numpy_dtype(pick(rng, INTEGERS if method == "mode" else FLOATS))
    while True:
        rank = int(rng.integers(1, 5))
        shape, size = rng.integers(1, (300, 40, 12, 6)[rank - 1], (2, rank)).tolist()
        if method in REDUCING:
            factors = rng.choice([1, 2, 7], rank).tolist()
            sample = rescale_samples.Blocks("", shape, {"factors": factors, "method": method})
        else:
            sample = rescale_samples.Resizing("", shape, {"size": size, "method": method})
        yield sample.cases(dtype)


def relaid(array, rng):
    """The same values, with the axes in any order, reversed, spread out, unaligned or swapped."""
    order, steps = rng.permutation(array.ndim), rng.choice([1, 1, -1, 2], array.ndim)
    if (steps == 1).all():
        order = order[::-1] if order[-1] == 1 else order  # channels-last would be another form
    shape = np.take(array.shape, order) * abs(steps)
    swaps = rng.random() < 0.2 and array.dtype.kind != "V"
    dtype, skip = array.dtype.newbyteorder() if swaps else array.dtype, rng.integers(2)
    room = np.zeros(shape.prod() * dtype.itemsize + skip, "uint8")[skip:].view(dtype).reshape(shape)
    view = room[*(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = array
    return view


def spoiled(case, rng):
    """The case with one argument that cannot be right."""
    if rng.random() < 0.7:
        name = pick(rng, [*case.attributes, "no_such_attribute"])
        junk = pick(rng, [j for j in JUNK if j is not MAY_TAKE.get(name)])
        return Case("", case.op, case.inputs, case.attributes | {name: junk})
    last = case.inputs[-1]
    junk = pick(rng, [None, "x", np.zeros((2,) * 6 + (9,), last.dtype), last.astype("complex64")])
    return Case("", case.op, (*case.inputs[:-1], junk), case.attributes)


def fuzz(seed, forms, calls):
    """How many calls were right, and how many were refused. Anything else raises."""
    rng, right, refused = np.random.default_rng(seed), 0, 0
    for form in range(forms):
        problems = (poolings, resizings, scatters, samplings, rescalings)[form % 5](rng)
        while right + refused < calls * (form + 1) / forms:
            for case in next(problems):
                inputs = [relaid(a, rng) if rng.random() < 0.5 else a for a in case.inputs]
                case.judge(as_tuple(phi.call(case.op, *inputs, **case.attributes)))
                right += 1
                try:
                    (bad := spoiled(case, rng)).run("cpu")
                except phi.PhiError:
                    refused += 1
                else:
                    raise AssertionError(f"this was not refused: {bad}")
    return right, refused
