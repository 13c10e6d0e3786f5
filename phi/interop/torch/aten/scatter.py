"""PyTorch's scatters that accumulate, as calls of phi's on views of their tensors.

The gradients of `gather`, `index_select`, `take` and indexing are made of these. Whatever PyTorch
would refuse is declined, so that the error is its own.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from phi.arrays import usable_device
from phi.interop.torch.aten.translation import Declined, Family
from phi.interop.torch.runner import Runner, Tensor, dtype_name, fingerprint
from phi.plan_cache import PlanCache
from phi.plans.dtypes import FLOATS
from phi.plans.scatter import ScatterPlan
from phi.registry import ArraySpec
from phi.resolve import explain_specs

REDUCTIONS = {"sum": "add", "prod": "mul", "mean": "mean", "amax": "max", "amin": "min"}
INTEGERS = ("int8", "int16", "int32", "int64", "uint8")  # those that PyTorch computes in
INDEX_TYPES = (torch.int64, torch.int32)
MOST_AXES = 32  # NumPy's and CuPy's arrays have a limit, and PyTorch's have none

_runners: PlanCache[Runner] = PlanCache()


def _run(
    op: str, tensors: tuple[Tensor, Tensor, Tensor], in_place: bool, from_end: bool, **given: Any
) -> Any:
    """Run one of phi's scatters on (x, index, updates), or raise Declined.

    On a GPU a bad index fails a device assertion, as in PyTorch, so the host need not wait.
    """
    x, index, _ = tensors
    key = op, in_place, from_end, *given.values(), *map(fingerprint, tensors)
    runners = _runners.current
    if (runner := runners.entries.get(key)) is None:
        if any(tensor.device != x.device for tensor in tensors):
            raise Declined("tensors on several devices")
        if not (x.numel() and index.numel()):
            raise Declined("an empty tensor")
        if max(tensor.ndim for tensor in tensors) > MOST_AXES:
            raise Declined(f"over {MOST_AXES} axes")
        # PyTorch's mean of integers wraps, where phi's is exact.
        if dtype_name(x) not in FLOATS + INTEGERS * (given["reduce"] != "mean"):
            raise Declined(f"dtype {dtype_name(x)}")
        usable_device(x.device.type)  # raises without CuPy, as passing on would lose repeatability
        specs = [ArraySpec(tuple(tensor.shape), dtype_name(tensor)) for tensor in tensors]
        report = explain_specs(op, x.device.type, specs, given | {"check_indices": x.is_cpu})
        if not isinstance(report.plan, ScatterPlan):
            raise Declined(f"another op under the name {op}")
        plan = replace(report.plan, from_end=from_end, halts=x.is_cuda)
        runner = Runner(replace(report, plan=plan), tensors, in_place=in_place)
        if in_place and not runner.may_write(tensors):
            raise Declined("a result whose cells overlap")
        runners.add(key, runner, plan)
    return runner(tensors)


def _is_nothing(x: Tensor, index: Tensor, updates: Tensor) -> bool:
    """Whether a valid call has an empty index, as in a batch with no edges or no objects.

    Such calls are served, because deterministic mode would refuse even them.
    """
    return (
        not index.numel()
        and x.dtype == updates.dtype
        and x.device == index.device == updates.device
    )


def _along(
    in_place: bool, x: Tensor, dim: int, index: Tensor, updates: Tensor, reduce: str = "sum",
    include_self: bool = True, from_end: bool = False,
) -> Any:  # fmt: skip
    if index.dtype not in INDEX_TYPES or reduce not in REDUCTIONS:
        raise Declined("an index of another dtype, or an unknown reduction")
    if _is_nothing(x, index, updates):
        return x if in_place else x.clone(memory_format=torch.contiguous_format)
    given = {"axis": dim, "reduce": REDUCTIONS[reduce], "include_self": include_self}
    return _run("put_along_axis", (x, index, updates), in_place, from_end, **given)


def _with_an_axis(scatter: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch takes a scalar as one cell along one axis, and `dim` may count from the end."""

    def kernel(in_place: bool, x: Tensor, dim: int, *others: Any, **options: Any) -> Any:
        cells = x if x.ndim else x[None]
        if not -cells.ndim <= dim < cells.ndim:
            raise Declined("a dimension out of range")
        y = scatter(in_place, cells, dim % cells.ndim, *others, was_scalar=not x.ndim, **options)
        return x if in_place else y if x.ndim else y[0]

    return kernel


@_with_an_axis
def _scatter(
    in_place: bool, x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str = "sum", *,
    include_self: bool = True, was_scalar: bool,
) -> Any:  # fmt: skip
    """The index may be smaller than the other two, and then covers only their first cells."""
    if not index.numel():  # an empty index may have any rank and dtype
        raise Declined("an empty tensor")
    index, src = (tensor if tensor.ndim else tensor[None] for tensor in (index, src))
    if not x.ndim == index.ndim == src.ndim:
        raise Declined("tensors of unlike ranks")
    covered = (*index.shape[:dim], x.shape[dim], *index.shape[dim + 1 :])
    src = _corner(src, index.shape)
    if covered == x.shape:
        return _along(in_place, x, dim, index, src, reduce, include_self)
    y = x if in_place else x.clone(memory_format=torch.contiguous_format)
    _along(True, _corner(y, covered), dim, index, src, reduce, include_self)
    return y


def _corner(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    if tensor.shape == shape:
        return tensor
    if any(size > own for size, own in zip(shape, tensor.shape, strict=True)):
        raise Declined("an index that is larger than its tensors")
    return tensor.as_strided(shape, tensor.stride())


@_with_an_axis
def _by_slices(
    in_place: bool, x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str | None = None,
    *, alpha: Any = 1, include_self: bool = True, was_scalar: bool,
) -> Any:  # fmt: skip
    """`index_add`, and with `reduce`, `index_reduce`."""
    shape = () if was_scalar else (*x.shape[:dim], index.numel(), *x.shape[dim + 1 :])
    if index.ndim > 1 or source.shape != shape or (was_scalar and index.numel() != 1):
        raise Declined("a source of another shape")
    if reduce == "sum" or not (alpha == 1 or _holds(x, alpha)):
        raise Declined("a reduction or a factor that PyTorch does not take")
    source = source if alpha == 1 or source.dtype != x.dtype else source * alpha
    reduce = "sum" if reduce is None else reduce
    return _along(in_place, x, dim, _on_axis(index, x, dim), source, reduce, include_self)


def _holds(x: Tensor, number: Any) -> bool:
    if dtype_name(x) in INTEGERS:
        limits = torch.iinfo(x.dtype)  # a negative factor wraps in an unsigned type
        return isinstance(number, int) and (limits.min or -limits.max) <= number <= limits.max
    return (
        x.is_floating_point()
        and isinstance(number, int | float)
        and abs(number) <= torch.finfo(x.dtype).max
    )


def _on_axis(index: Tensor, x: Tensor, dim: int) -> Tensor:
    if index.ndim == x.ndim == 1:
        return index
    return index.reshape([index.numel() if axis == dim else 1 for axis in range(x.ndim)])


def _index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:  # fmt: skip
    by_axis = _positions(x, indices)
    axes, first = list(by_axis), min(by_axis)
    # As in NumPy: if the indexed axes are neighbours, the index's axes take their place in
    # `values`. Otherwise the index's axes come first.
    before = first if axes[-1] - first < len(axes) else 0
    others = [size for axis, size in enumerate(x.shape) if axis not in by_axis]
    # Most calls need none of these views, and each costs as much as a small scatter.
    positions = tuple(by_axis.values())
    try:
        if len({each.shape for each in positions}) > 1:
            positions = torch.broadcast_tensors(*positions)
        entries = positions[0].shape
        values = values if values.ndim else values.to(x.device)
        if values.shape != (shape := (*others[:before], *entries, *others[before:])):
            values = values.expand(shape)
    except RuntimeError:
        raise Declined("shapes that do not broadcast") from None
    if len(axes) == 1:
        if len(entries) != 1:
            values = values.reshape(*others[:first], entries.numel(), *others[first:])
        _along(True, x, first, _on_axis(positions[0], x, first), values, from_end=True)
    else:
        table, count = x, len(entries)
        if axes[-1] >= len(axes):
            table = x.movedim(axes, list(range(len(axes))))
            values = values.movedim(list(range(before, before + count)), list(range(count)))
        _run("scatter_nd", (table, torch.stack(positions, -1), values), True, True, reduce="add")
    return x


def _positions(x: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """For each indexed axis, the positions along it. A mask gives those of its true cells."""
    by_axis: dict[int, Tensor] = {}
    axis = 0
    for index in indices:
        if index is None:
            axis += 1
            continue
        if not (index.is_cpu or index.device == x.device) or index.is_neg():
            raise Declined("an index on another device, or one that is lazily negated")
        is_mask = index.dtype == torch.bool and index.shape == x.shape[axis : axis + index.ndim]
        if not (is_mask and index.ndim) and index.dtype not in INDEX_TYPES:
            raise Declined("an index of another dtype, or a mask of another shape")
        for positions in index.nonzero().unbind(1) if is_mask else [index]:
            by_axis[axis], axis = positions.to(x.device), axis + 1
    if not by_axis or axis > x.ndim:
        raise Declined("no indices, or too many")
    return by_axis


def _put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    if index.dtype != torch.int64 or index.numel() != source.numel():
        raise Declined("an index of another dtype or size")
    index, source = index.reshape(-1), source.reshape(-1)
    if _is_nothing(x, index, source):
        return x
    if x.is_contiguous():
        _along(True, x.view(-1), 0, index, source, from_end=True)
        return x
    # Unravel the flat index. The first coordinate is not wrapped, so a bad index stays bad.
    rest = index.where(index >= 0, index + x.numel())
    later: list[Tensor] = []
    for size in reversed(x.shape[1:]):
        rest, later = rest // size, [rest % size, *later]
    _run("scatter_nd", (x, torch.stack([rest, *later], -1), source), True, False, reduce="add")
    return x


def _bincount(bins: Tensor, weights: Tensor, minlength: int = 0) -> Any:
    """Like PyTorch's, it waits for a GPU, to learn the size of its result."""
    is_valid = dtype_name(bins) in INTEGERS and not weights.is_complex() and minlength >= 0
    if not (is_valid and bins.ndim == 1 and bins.shape == weights.shape and bins.numel()):
        raise Declined("bins or weights of another dtype or shape, or none")
    lowest, highest = torch.stack(bins.aminmax()).tolist()
    if lowest < 0 or highest >= 2**62:
        raise Declined("an index out of range")
    weights = weights if weights.dtype == torch.float32 else weights.double()
    sums = weights.new_zeros(max(highest + 1, minlength))
    return _run("put_along_axis", (sums, bins, weights), True, False, axis=0, reduce="add")


def _accumulates(
    x: Tensor, indices: Any, values: Any, accumulate: bool = False, *rest: Any
) -> bool:
    return accumulate


FAMILY = Family(
    translators={},
    kernels={
        **{
            name.format(suffix): functools.partial(kernel, bool(suffix))
            for name, kernel in (
                ("scatter_add{}", _scatter),
                ("scatter_reduce{}.two", _scatter),
                ("index_add{}", _by_slices),
                ("index_reduce{}", _by_slices),
            )
            for suffix in ("", "_")
        },
        "_index_put_impl_": _index_put,
        "put_": _put,
        "bincount": _bincount,
    },
    outlines={"put": lambda x, *rest: torch.empty_like(x)},
    conditions={
        **dict.fromkeys(("put", "index_put", "_unsafe_index_put", "_index_put_impl"), _accumulates),
        "_unsafe_masked_index_put_accumulate": lambda *arguments: True,
        "bincount": lambda bins, weights=None, *rest: weights is not None,
    },
)
