"""Validates a call as a whole, and lays out one task for each piece of it."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.array.utils import meta_from_array
from dask.utils import parse_bytes

from phi.arrays import owner, unwrapped
from phi.interop.dask.ranges import in_ranges
from phi.interop.dask.tasks import Chunking, Task
from phi.plans.dtypes import numpy_dtype
from phi.plans.pieces import Cutter, Piece
from phi.registry import ArraySpec, InvalidArgumentError, PhiError, UnimplementedError
from phi.registry.lookup import fact_of, forward_of, get_op
from phi.registry.table import dtype_name
from phi.resolve import bind, blame, check_together, explain_specs, is_array


def call(op: str, /, *args: Any, **attributes: Any) -> Any:
    """`phi.call` for Dask arrays. It raises on bad arguments at once, and computes nothing.

    >>> import dask.array, phi.interop.dask
    >>> x = dask.array.arange(8.0, chunks=3).reshape(1, 1, 8)
    >>> phi.interop.dask.call("pool1d", x, kernel_size=3, strides=2, paddings=1).compute()
    array([[[1., 3., 5., 7.]]])
    """
    record = get_op(op)
    try:
        inputs, settings = bind(record, args, attributes)
        arrays = {name: lazy(name, value) for name, value in inputs.items() if is_array(value)}
        if not arrays:
            raise InvalidArgumentError(f"{record.inputs[-1]} must be an array")
        device = check_together({name: meta_from_array(array) for name, array in arrays.items()})
    except PhiError as error:
        raise blame(op, error) from None
    specs = {name: _spec(arrays.get(name, value)) for name, value in inputs.items()}
    attributes = attributes | settings
    plan = explain_specs(op, device.name, list(specs.values()), attributes).plan
    if (batch_axes := fact_of(record, "batch_axes")) is None:
        raise UnimplementedError(
            f"{op}: this op declares no batch_axes, so it cannot run on Dask arrays; "
            "compute the arrays and use phi.call"
        )

    lead_name, lead = next(iter(arrays.items()))  # x, unless only its shape came
    forward = forward_of(record)
    # All other arrays have the shape of the forward op's result.
    like_x = (forward or record).inputs
    common = (specs.get(like_x[0]) or plan.outputs[0]).shape[:batch_axes]
    batch = len(common)
    for name, spec in (*specs.items(), *zip(record.outputs, plan.outputs, strict=True)):
        if spec and spec.shape[:batch] != common:
            raise UnimplementedError(
                f"{op}: on Dask arrays {name} must start with the batch axes {common}, "
                f"got shape {spec.shape}"
            )
    cutters = cut(plan) if (cut := fact_of(record, "pieces")) else []
    pieces = _pieces(cutters, lead, batch, is_gradient=bool(forward), of_x=lead_name in like_x)
    kept = [tuple(len(piece.kept) for piece in along) for along in pieces]
    others = [kept or [(size,) for size in spec.shape[batch:]] for spec in plan.outputs]
    read = {name: a for name, a in arrays.items() if name not in record.unread(settings)}
    ranges = {name: _ranges(a.shape[batch:], pieces, name in like_x) for name, a in read.items()}
    largest: list[Iterable[int]] = [map(max, chunks) for chunks in others]
    largest += ((max(map(len, along)) for along in each) for each in ranges.values())
    leading = _leading_chunks(lead, batch, max(map(math.prod, largest)))
    blocks = {
        name: in_ranges(_rechunked(array, (*leading, *array.chunks[batch:])), ranges[name])
        for name, array in read.items()
    }
    chunkings = {name: Chunking(b.chunks, dtype_name(b.dtype)) for name, b in blocks.items()}
    task = Task(op, specs, attributes, plan, chunkings, batch, pieces)
    results = _mapped(task, list(blocks.values()), [(*leading, *chunks) for chunks in others])
    return results[0] if len(results) == 1 else tuple(results)


def _mapped(task: Task, arrays: Sequence[Any], chunks: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Map the task over the arrays, and return its results with these `chunks`.

    Dask pairs chunks only between arrays of one rank, so axes of size 1 are added and then dropped.
    """
    rank = max(*(array.ndim for array in arrays), *map(len, chunks))
    arrays = [array[..., *[None] * (rank - array.ndim)] for array in arrays]
    layouts = [
        {
            "chunks": own + ((1,),) * (rank - len(own)),
            "meta": meta_from_array(arrays[0], dtype=numpy_dtype(spec.dtype)),
        }
        for own, spec in zip(chunks, task.plan.outputs, strict=True)
    ]
    joint = da.map_blocks(task, *arrays, token=task.op, **layouts[0])
    return [
        None
        if number in task.plan.unwanted
        else joint.map_blocks(_pick, number, rank, **layout)[..., *[0] * (rank - len(own))]
        for number, (own, layout) in enumerate(zip(chunks, layouts, strict=True))
    ]


def _pick(results: Sequence[Any], number: int, rank: int) -> Any:
    return results[number][..., *[None] * (rank - results[number].ndim)]


def lazy(name: str, value: Any) -> Any:
    """The value as a Dask array whose chunks have known sizes, and are not empty."""
    value = unwrapped(value, read=da.from_zarr)
    if not isinstance(value, da.Array):
        owner(value, name)
        return da.from_array(value, asarray=False)
    if np.isnan(value.shape).any():
        raise InvalidArgumentError(
            f"{name} has chunks of unknown size; pass {name}.compute_chunk_sizes()"
        )
    return _rechunked(value, tuple(tuple(filter(None, each)) or (0,) for each in value.chunks))


def _rechunked(array: Any, chunks: tuple[Any, ...]) -> Any:
    if array.size:
        return array.rechunk(chunks)
    # Dask would make an empty array anew in NumPy, whatever its device.
    return da.from_array(meta_from_array(array).reshape(array.shape), chunks, asarray=False)


def _spec(value: Any) -> ArraySpec | None:
    if isinstance(value, da.Array):
        return ArraySpec(tuple(map(int, value.shape)), dtype_name(value.dtype))
    return None if value is None else ArraySpec(tuple(map(int, value)))


def _pieces(
    cutters: Sequence[Cutter], lead: Any, batch: int, is_gradient: bool, of_x: bool
) -> list[list[Piece]]:
    """Cut each axis into pieces that follow the chunks of `lead`, the first input array.

    `lead` has the forward op's input shape if `of_x`, and otherwise its result's shape.
    """

    def cut(cutter: Cutter, chunks: Sequence[int], parts: int) -> list[Piece]:
        step = 1 if of_x else cutter.step
        edges = [math.floor(edge * step) for edge in accumulate(chunks[:-1])]
        return (cutter.gradient if is_gradient else cutter.forward)(edges, parts)

    axes = list(zip(cutters, lead.chunks[batch:], strict=False))
    pieces = [cut(*axis, parts=1) for axis in axes]
    # Where the op enlarges, a chunk of the result could outgrow memory.
    cells = math.prod(max(len(piece.kept) for piece in along) for along in pieces)
    allowed = parse_bytes(dask.config.get("array.chunk-size")) // lead.itemsize
    if excess := (cells - 1) // max(allowed, math.prod(lead.chunksize[batch:]), 1):
        return [cut(*axis, parts=math.ceil((excess + 1) ** (1 / len(axes)))) for axis in axes]
    return pieces


def _ranges(
    sizes: Sequence[int], pieces: Sequence[Sequence[Piece]], is_x: bool
) -> list[list[range]]:
    """For each axis past the batch, what each of its pieces reads of an array."""
    ranges = [[piece.inputs if is_x else piece.outputs for piece in along] for along in pieces]
    return ranges or [[range(size)] for size in sizes]


def _leading_chunks(array: Any, batch: int, cells: int) -> list[tuple[int, ...]]:
    """The chunks of the batch axes, cut finer if `cells` for each entry would make them too big."""
    shape = (*(max(size, 1) for size in array.chunksize[:batch]), max(cells, 1))
    fitting = normalize_chunks((*["auto"] * batch, -1), shape, dtype=array.dtype)
    return [
        own if len(fits) == 1 else normalize_chunks(fits[0], (sum(own),))[0]
        for own, fits in zip(array.chunks[:batch], fitting, strict=False)
    ]
