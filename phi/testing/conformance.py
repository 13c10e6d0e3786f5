"""Runs the kit's cases on one key of the registry, and says how it went."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from phi.arrays import device_named, usable_device
from phi.plans.dtypes import ALL_DTYPES
from phi.registry import NotFoundError, UnimplementedError, has_kernel
from phi.registry.lookup import get_op
from phi.registry.table import Key, dtype_name
from phi.testing import catalogue
from phi.testing.case import Case, as_code
from phi.testing.trials import try_case, try_stray

STATUSES = ("passed", "failed", "declined", "missing")


class Outcome(NamedTuple):
    """What became of one key.

    `status` is "passed", "failed", "declined" if the kernel's limits refused every case, or
    "missing" if there is no kernel. For a failure, `call` is its smallest case, as code to paste.
    """

    op: str
    device: str
    dtype: str
    status: str
    cases: int = 0  # those that ran and passed
    reason: str = ""
    call: str = ""

    def __str__(self) -> str:
        heading = f"{self.op} on {self.device} in {self.dtype} {self.status}"
        return f"{heading}: {self.reason}\n\n{self.call}".rstrip(": \n")


class _Trial(NamedTuple):
    case: Case
    run: Callable[[str], None]
    recipe: catalogue.Recipe | None = None

    @classmethod
    def of(cls, case: Case, recipe: catalogue.Recipe | None = None) -> "_Trial":
        return cls(case, functools.partial(try_case, case), recipe)

    @property
    def size(self) -> int:
        return sum(value.size for value in self.case.inputs if isinstance(value, np.ndarray))


def keys(device: str, op: str | None = None, dtype: Any = None) -> list[Key]:
    """The (op, device, dtype) that the kit can check: for any device, those that `cpu` has."""
    names = catalogue.ops() if op is None else [_op_with_cases(op)]
    dtypes = ALL_DTYPES if dtype is None else [dtype_name(dtype)]
    device = device_named(device).name
    return [(name, device, t) for name in names for t in dtypes if has_kernel(name, "cpu", t)]


def check(
    op: str,
    device: str,
    dtype: Any,
    *,
    exhaustive: bool = False,
    cases: Iterable[Case] | None = None,
) -> Outcome:
    """Judge one kernel.

    It must give the right values, also from strided inputs and in place, leave its inputs alone,
    write every cell, give the same bits twice, and refuse stray indices. `exhaustive` runs every
    case in every dtype and memory order. `cases` replaces the kit's own, as for an op of yours.

    >>> phi.testing.check("gather_nd", "cpu", "int32").status
    'passed'
    """
    key = get_op(op).name, usable_device(device).name, dtype_name(dtype)
    if not has_kernel(key):
        return Outcome(*key, "missing")
    trials = _trials(op, key[2], exhaustive) if cases is None else list(map(_Trial.of, cases))
    if not trials:
        raise NotFoundError(f"there are no cases for {op} in {key[2]}")
    passed, refusals = 0, []
    for trial in sorted(trials, key=lambda trial: trial.size):
        error = _error_of(trial, key[1])
        if isinstance(error, UnimplementedError):
            refusals.append(str(error).rpartition("this call: ")[2].partition(". Devices")[0])
        elif error:
            case, error = _shrunk(trial, error, key[1])
            reason = str(error).strip() if isinstance(error, AssertionError) else repr(error)
            return Outcome(*key, "failed", passed, reason, as_code(case, key[1]))
        else:
            passed += 1
    reason = f"declined {len(refusals)} of {len(trials)} cases: {refusals[0]}" if refusals else ""
    return Outcome(*key, "passed" if passed else "declined", passed, reason)


def _op_with_cases(op: str) -> str:
    if get_op(op).name not in catalogue.ops():
        raise NotFoundError(f"the kit has no cases for {op}; give some to phi.testing.check")
    return op


def _trials(op: str, dtype: str, exhaustive: bool) -> list[_Trial]:
    recipes = list(catalogue.recipes(_op_with_cases(op), dtype, exhaustive))
    # Other data for a plan that has run, which finds a kernel that keeps something of a call.
    recipes += [recipe._replace(options=recipe.options | {"seed": 1}) for recipe in recipes[:3]]
    sampled = [_Trial.of(recipe.case(), recipe) for recipe in recipes]
    strays = catalogue.stray_cases(op, dtype) + catalogue.spoiled(sampled[0].case)
    return [
        *map(_Trial.of, catalogue.worked_cases(op, dtype)),
        *(_Trial(stray.call, functools.partial(try_stray, stray)) for stray in strays),
        *sampled,
    ]


def _error_of(trial: _Trial, device: str) -> Exception | None:
    try:
        trial.run(device)
    except Exception as error:  # a kernel under test may raise anything
        return error
    return None


def _shrunk(trial: _Trial, error: Exception, device: str) -> tuple[Case, Exception]:
    """Cut one axis after another, for as long as the case still fails."""
    for recipe, case in trial.recipe.smaller() if trial.recipe else ():
        found = _error_of(smaller := _Trial.of(case, recipe), device)
        if found and not isinstance(found, UnimplementedError):
            return _shrunk(smaller, found, device)
    return trial.case, error
