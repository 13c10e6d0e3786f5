"""Which cases the conformance kit has for an op and a dtype."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import phi
from phi.plans.dtypes import INDEX_DTYPES, numpy_dtype
from phi.plans.pool import INDEX_GRAD_OPS, INDEX_OPS, POOL_GRAD_OPS, POOL_OPS, pooling_types
from phi.plans.resize import RESIZE_OPS
from phi.plans.scatter import BOOL_REDUCTIONS, GATHER_OPS, REDUCTIONS, SCATTER_OPS
from phi.plans.unpool import UNPOOL_GRAD_OPS, UNPOOL_OPS
from phi.registry.lookup import get_op
from phi.testing import (
    pool_cases,
    pool_samples,
    resize_cases,
    resize_samples,
    scatter_cases,
    scatter_samples,
)
from phi.testing.case import Case, ErrorCase, refused

QUICK_SAMPLES = 2  # for each dtype but float32, since every new form costs a compile
_POOLING_OPS = POOL_OPS + POOL_GRAD_OPS + INDEX_OPS + INDEX_GRAD_OPS


class Recipe(NamedTuple):
    """A case of `op`, as a sample and the arguments of its `cases`, so that it can be shrunk."""

    op: str
    sample: Any
    options: dict[str, Any]

    def case(self) -> Case:
        cases: Iterator[Case] = self.sample.cases(**self.options)
        return next(case for case in cases if case.op == self.op)

    def smaller(self) -> Iterator[tuple["Recipe", Case]]:
        """The valid recipes that are shorter along one axis."""
        for field in (name for name in self.sample._fields if name.endswith("shape")):
            shape = getattr(self.sample, field)
            for axis, size in enumerate(shape):
                for less in sorted({1, size // 2, size - 1} & set(range(1, size))):
                    shorter = {field: (*shape[:axis], less, *shape[axis + 1 :])}
                    recipe = self._replace(sample=self.sample._replace(**shorter))
                    try:
                        case = recipe.case()
                        phi.explain(case.op, *case.inputs, **case.attributes)
                    except (ValueError, IndexError, ZeroDivisionError):
                        continue  # such as a window that no longer fits
                    yield recipe, case


def ops() -> list[str]:
    """The ops for which the kit has cases."""
    scatters = SCATTER_OPS + GATHER_OPS + UNPOOL_OPS + UNPOOL_GRAD_OPS
    return sorted(_POOLING_OPS + RESIZE_OPS + scatters)


def worked_cases(op: str, dtype: str) -> list[Case]:
    cases = pool_cases.WORKED + resize_cases.WORKED + scatter_cases.WORKED
    return [case for case in cases if (case.op, case.dtype.name) == (op, dtype)]


def stray_cases(op: str, dtype: str) -> list[ErrorCase]:
    """The calls that only a kernel can refuse, since the fault is in their data."""
    cases = pool_cases.STRAY_MASKS + scatter_cases.STRAYS
    return [case for case in cases if (case.call.op, case.call.dtype.name) == (op, dtype)]


def spoiled(case: Case) -> list[ErrorCase]:
    """The case with the last of its indices out of range, if it has any."""
    names = get_op(case.op).inputs
    for place in (names.index(name) for name in INDEX_DTYPES if name in names):
        index = case.inputs[place].copy("K")
        index.flat[-1] = highest = np.iinfo(index.dtype).max
        inputs = *case.inputs[:place], index, *case.inputs[place + 1 :]
        checked = case.attributes | {"check_indices": True}
        return [refused(case.op, inputs, checked, f"is {highest};", phi.OutOfRangeError)]
    return []


def recipes(op: str, dtype: str, exhaustive: bool) -> Iterator[Recipe]:
    """Every sample in every kind. Unless `exhaustive`, the flags take turns."""
    samples, kinds, flags = _family_of(op, dtype)
    if not exhaustive and dtype != "float32":
        samples = samples[:QUICK_SAMPLES]
    settings = list(itertools.product((False, True), repeat=len(flags)))
    for (number, sample), (turn, kind) in itertools.product(enumerate(samples), enumerate(kinds)):
        for setting in settings if exhaustive else [settings[(number + turn) % len(settings)]]:
            options = dict(zip(flags, setting, strict=True), dtype=numpy_dtype(dtype), **kind)
            yield Recipe(op, sample, options)


def _family_of(op: str, dtype: str) -> tuple[list[Any], list[dict[str, Any]], tuple[str, ...]]:
    """The samples of an op, the kinds of each, and the names of their flags."""

    def of_its_rank(samples: tuple[Any, ...]) -> list[Any]:
        return [sample for sample in samples if f"{len(sample.shape) - 2}d" in op]

    def kinds(*names: str) -> list[dict[str, Any]]:
        return [{"kind": name} for name in names]

    if op in _POOLING_OPS:
        names = ["index"] if "index" in op else list(pooling_types(dtype))
        return of_its_rank(pool_samples.SAMPLES), kinds(*names), ("last",)
    if op in RESIZE_OPS:
        return [s for s in resize_samples.SAMPLES if op.startswith(s.op)], [{}], ("last",)
    flags = ("last", "strays")
    if op in UNPOOL_OPS + UNPOOL_GRAD_OPS:
        return of_its_rank(scatter_samples.UNPOOLINGS), [{}], flags
    samples = list(scatter_samples.SAMPLES)
    if op in GATHER_OPS:
        return [*samples, *scatter_samples.BATCHED], kinds("gather"), flags
    if "add" in op:
        return samples, kinds("scatter_nd_add"), flags
    return samples, kinds(*(BOOL_REDUCTIONS if dtype == "bool" else REDUCTIONS)), flags
