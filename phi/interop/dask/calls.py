"""Validates a call as a whole, and lays out one task for each piece of it."""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.array.utils import meta_from_array
from dask.utils import parse_bytes

import phi
from phi.arrays import owner
from phi.interop.dask.tasks import Layout, Task
from phi.ops.attributes import PerAxis
from phi.ops.downsample import read_blocks, shrunk_shape
from phi.plans.dtypes import numpy_dtype
from phi.plans.pieces import Cutter, Piece, cutters
from phi.plans.pool import PoolPlan
from phi.plans.resize import ResizePlan
from phi.plans.unpool import UnpoolPlan
from phi.registry import ArraySpec, InvalidArgumentError, PhiError, Plan, UnimplementedError
from phi.registry.lookup import get_op
from phi.registry.table import dtype_name
from phi.resolve import bind, blame, check_together, explain_specs, is_array


def call(op: str, /, *args: Any, **attributes: Any) -> Any:
    """`phi.call` for Dask arrays. It raises on bad arguments at once, and computes nothing.

    Global and adaptive pooling, unpooling and `float32_coords` take whole planes in one task.

    >>> import dask.array, phi.interop.dask
    >>> x = dask.array.arange(8.0, chunks=3).reshape(1, 1, 8)
    >>> phi.interop.dask.call("pool1d", x, kernel_size=3, strides=2, paddings=1).compute()
    array([[[1., 3., 5., 7.]]])
    """
    record = get_op(op)
    try:
        inputs, attributes = bind(record, args, attributes)
        arrays = {name: _lazy(name, value) for name, value in inputs.items() if is_array(value)}
        if not arrays:
            raise InvalidArgumentError(f"{record.inputs[-1]} must be an array")
        device = check_together({name: meta_from_array(array) for name, array in arrays.items()})
    except PhiError as error:
        raise blame(op, error) from None
    specs = [_spec(arrays.get(name, value)) for name, value in inputs.items()]
    plan = explain_specs(op, device.name, specs, attributes).plan
    if not isinstance(plan, PoolPlan | ResizePlan | UnpoolPlan):
        raise UnimplementedError(
            f"{op}: only pooling and resizing run on Dask arrays; "
            "compute the arrays and use phi.call"
        )

    lead_name, lead = next(iter(arrays.items()))  # x, unless only its shape came
    pieces = _pieces(plan, lead, is_gradient="dy" in arrays, of_x=lead_name == "x")
    spatial = [tuple(len(piece.kept) for piece in along) for along in pieces]
    spatial = spatial or [(size,) for size in plan.outputs[0].shape[2:]]
    read = {name: array for name, array in arrays.items() if name not in plan.as_given}
    ranges = {name: _ranges(array, pieces, is_x=name == "x") for name, array in read.items()}
    planes = [map(max, spatial), *((max(map(len, r)) for r in each) for each in ranges.values())]
    leading = _leading_chunks(lead, max(map(math.prod, planes)))
    blocks = {
        name: _in_ranges(array.rechunk(dict(enumerate(leading))), ranges[name])
        for name, array in read.items()
    }
    task = Task(
        op,
        plan,
        {name: Layout(b.chunks, dtype_name(b.dtype)) for name, b in blocks.items()},
        pieces,
    )
    metas = [meta_from_array(lead, dtype=numpy_dtype(spec.dtype)) for spec in plan.outputs]
    chunks = (*leading, *spatial)
    result = da.map_blocks(task, *blocks.values(), chunks=chunks, meta=metas[0], token=op)
    if len(metas) == 1:
        return result
    return tuple(result.map_blocks(itemgetter(i), meta=meta) for i, meta in enumerate(metas))


def downsample(x: Any, factors: PerAxis, method: str = "avg") -> Any:
    """`phi.downsample` for a Dask array. Chunks that cut through blocks are first moved.

    >>> import dask.array, phi.interop.dask
    >>> phi.interop.dask.downsample(dask.array.arange(7, chunks=3), 2, "max").compute()
    array([1, 3, 5, 6])
    """
    try:
        x = _lazy("x", x)
        owner(meta_from_array(x), "x")
        steps, method = read_blocks(x.shape, dtype_name(x.dtype), factors, method)
    except PhiError as error:
        raise blame("downsample", error) from None
    aligned, chunks = [], []
    for lengths, size, step, count in zip(
        x.chunks, x.shape, steps, shrunk_shape(x.shape, steps), strict=True
    ):
        edges = np.unique([0, *-(-np.cumsum(lengths) // step)])
        aligned.append(tuple(np.diff(np.minimum(edges * step, size)).tolist()) if count else (0,))
        chunks.append(tuple(np.diff(edges).tolist()) if count else (0,))
    meta = meta_from_array(x, dtype=numpy_dtype(dtype_name(x.dtype)))
    shrink = functools.partial(phi.downsample, factors=steps, method=method)
    return x.rechunk(tuple(aligned)).map_blocks(shrink, chunks=tuple(chunks), meta=meta)


def _lazy(name: str, value: Any) -> Any:
    if not isinstance(value, da.Array):
        owner(value, name)
        return da.from_array(value, asarray=False)
    if np.isnan(value.shape).any():
        raise InvalidArgumentError(
            f"{name} has chunks of unknown size; pass {name}.compute_chunk_sizes()"
        )
    return value.rechunk(tuple(tuple(filter(None, lengths)) or (0,) for lengths in value.chunks))


def _spec(value: Any) -> ArraySpec | None:
    if isinstance(value, da.Array):
        return ArraySpec(tuple(map(int, value.shape)), dtype_name(value.dtype))
    return None if value is None else ArraySpec(tuple(map(int, value)))


def _pieces(plan: Plan, lead: Any, is_gradient: bool, of_x: bool) -> list[list[Piece]]:
    """For each axis, pieces that follow the chunks of `lead`, which is x or else like dy."""

    def cut(cutter: Cutter, chunks: Sequence[int], parts: int) -> list[Piece]:
        step = 1 if of_x else cutter.step
        edges = [math.floor(edge * step) for edge in accumulate(chunks[:-1])]
        return (cutter.gradient if is_gradient else cutter.forward)(edges, parts)

    axes = list(zip(cutters(plan), lead.chunks[2:], strict=False))
    pieces = [cut(*axis, parts=1) for axis in axes]
    # Where the op enlarges, a chunk of the result could outgrow memory.
    cells = math.prod(max(len(piece.kept) for piece in along) for along in pieces)
    allowed = parse_bytes(dask.config.get("array.chunk-size")) // lead.itemsize
    if excess := (cells - 1) // max(allowed, math.prod(lead.chunksize[2:]), 1):
        return [cut(*axis, parts=math.ceil((excess + 1) ** (1 / len(axes)))) for axis in axes]
    return pieces


def _ranges(array: Any, pieces: Sequence[Sequence[Piece]], is_x: bool) -> list[list[range]]:
    """For each spatial axis, what each of its pieces reads of this array."""
    ranges = [[piece.inputs if is_x else piece.outputs for piece in along] for along in pieces]
    return ranges or [[range(size)] for size in array.shape[2:]]


def _leading_chunks(array: Any, cells: int) -> list[tuple[int, ...]]:
    """The array's chunks of N and C, cut finer if planes of `cells` would make them too large."""
    shape = (*(max(size, 1) for size in array.chunksize[:2]), cells)
    fitting = normalize_chunks(("auto", "auto", -1), shape, dtype=array.dtype)
    return [
        own if len(fits) == 1 else normalize_chunks(fits[0], (sum(own),))[0]
        for own, fits in zip(array.chunks[:2], fitting, strict=False)
    ]


def _in_ranges(array: Any, ranges: Sequence[Sequence[range]]) -> Any:
    """An array with one chunk for each of these ranges of each spatial axis. They may overlap."""
    for axis, along in enumerate(ranges, start=2):
        before = (slice(None),) * axis
        if [cells.start for cells in along[1:]] == [cells.stop for cells in along[:-1]]:
            array = array[*before, along[0].start : along[-1].stop]
            array = array.rechunk({axis: tuple(map(len, along))})
        else:
            parts = (array[*before, cells.start : cells.stop] for cells in along)
            array = da.concatenate([part.rechunk({axis: -1}) for part in parts], axis)
    return array
