"""Which cases the conformance kit has for an op and a dtype."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import phi
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.registry import list_ops
from phi.registry.lookup import forward_of, get_op
from phi.testing.case import Case, ErrorCase, refused
from phi.testing.kit import kit_of

QUICK_SAMPLES = 2  # for each dtype but float32, since each sample may need a compile


class Recipe(NamedTuple):
    """How to make a case of `op`: a sample, and the arguments for its `cases` method.

    Unlike a case, a recipe can be shrunk, to find the smallest call that fails.
    """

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
                        case.plan()
                    except (ValueError, IndexError, ZeroDivisionError):
                        continue  # such as a window that no longer fits
                    yield recipe, case


def ops() -> list[str]:
    """The ops for which the kit has cases."""
    return [op for op in list_ops() if kit_of(op).samples or kit_of(op).cases]


def worked_cases(op: str, dtype: str) -> list[Case]:
    return [case for case in kit_of(op).cases if case.op == op and case.dtype.name == dtype]


def error_cases(op: str, dtype: str) -> list[ErrorCase]:
    """The calls that must raise. One that the planner refuses counts for every dtype."""
    cases = (case for case in kit_of(op).errors if case.call.op == op)
    return [case for case in cases if not case.is_stray or case.call.dtype.name == dtype]


def spoiled(case: Case) -> list[ErrorCase]:
    """The case with the last of its indices out of range, if it has any."""
    op = get_op(case.op)
    for place in map(op.inputs.index, op.inputs_of("index")):
        if "check_indices" not in op.signature.parameters or not case.inputs[place].size:
            continue
        index = case.inputs[place].copy("K")
        index.flat[-1] = np.iinfo(index.dtype).max
        inputs = *case.inputs[:place], index, *case.inputs[place + 1 :]
        checked = case.attributes | {"check_indices": True}
        return [refused(case.op, inputs, checked, "", phi.OutOfRangeError)]
    return []


def recipes(op: str, dtype: str, exhaustive: bool) -> Iterator[Recipe]:
    """A recipe for each variant of each sample.

    The flags `last` and `strays` take turns, or with `exhaustive` are tried in all combinations.
    """
    forward = forward_of(get_op(op))
    if forward and dtype not in FLOATS:
        return
    name = forward.name if forward else op
    samples = [sample for sample in kit_of(op).samples if sample.variants(name, dtype)]
    if not exhaustive and dtype != "float32":
        samples = samples[:QUICK_SAMPLES]
    for number, sample in enumerate(samples):
        flags = [f for f in ("last", "strays") if f in inspect.signature(sample.cases).parameters]
        settings = list(itertools.product((False, True), repeat=len(flags)))
        for turn, variant in enumerate(sample.variants(name, dtype), start=number):
            for setting in settings if exhaustive else [settings[turn % len(settings)]]:
                options = dict(zip(flags, setting, strict=True), dtype=numpy_dtype(dtype))
                yield Recipe(op, sample, options | variant)
