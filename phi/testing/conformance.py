"""Runs the kit's cases on one kernel, named by its key (op, device, dtype), and reports."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from phi.arrays import device_named, usable_device
from phi.plans.dtypes import ALL_DTYPES
from phi.registry import NotFoundError, UnimplementedError, has_kernel, list_kernels
from phi.registry.lookup import forward_of, get_op
from phi.registry.table import Key, dtype_name
from phi.testing import catalogue
from phi.testing.case import Case, ErrorCase, as_code
from phi.testing.catalogue import Recipe
from phi.testing.kit import kit_of
from phi.testing.transpose import TooCoarse, transpose_of
from phi.testing.trials import try_case, try_error

STATUSES = ("passed", "failed", "declined", "missing", "unchecked")


class Outcome(NamedTuple):
    """The result of checking one kernel.

    `status` is "passed", "failed", "declined" if the kernel's limits refused every case, or
    "missing" if there is no kernel. `phi check` also has "unchecked", for a kernel with no cases.
    For a failure, `call` is its smallest case, as code to paste.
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
    recipe: Recipe | None = None
    counts: bool = True  # whether passing it shows that the kernel's values are right

    @property
    def size(self) -> int:
        return sum(value.size for value in self.case.inputs if isinstance(value, np.ndarray))


def keys(device: str, op: str | None = None, dtype: Any = None) -> list[Key]:
    """The (op, device, dtype) that the kit can check, for any device.

    These are the ops and dtypes that `cpu` serves. For an op that `cpu` lacks, they are the dtypes
    that the device itself serves.
    """
    names = catalogue.ops() if op is None else [_op_with_cases(op)]
    dtypes = ALL_DTYPES if dtype is None else [dtype_name(dtype)]
    device = device_named(device).name
    homes = {name: "cpu" if list_kernels(name, "cpu") else device for name in names}
    return [(name, device, t) for name in names for t in dtypes if has_kernel(name, homes[name], t)]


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
    write every cell, give the same bits twice, and refuse indices that are out of range. A gradient
    must also agree with its forward op.

    `exhaustive` runs every case in every dtype and memory order. `cases` replaces the kit's own;
    for a gradient they may be calls of the forward op. Raises NotFoundError if no case could show a
    fault.

    >>> phi.testing.check("gather_nd", "cpu", "int32").status
    'passed'
    """
    key = get_op(op).name, usable_device(device).name, dtype_name(dtype)
    if not has_kernel(key):
        return Outcome(*key, "missing")
    trials = _trials(key, exhaustive) if cases is None else [_trial(key, case) for case in cases]
    passed, refusals = 0, []
    for trial in sorted(trials, key=lambda trial: trial.size):
        error = _error_of(trial, key[1])
        if isinstance(error, UnimplementedError):
            refusals.append(str(error).rpartition("this call: ")[2].partition(". Devices")[0])
        elif error is None:
            passed += trial.counts
        elif not isinstance(error, TooCoarse):
            case, error = _shrunk(key, trial, error)
            reason = str(error).strip() if isinstance(error, AssertionError) else repr(error)
            return Outcome(*key, "failed", passed, reason, as_code(case, key[1]))
    if not (passed or refusals):
        raise NotFoundError(
            f"there are no cases that can judge {op} in {key[2]}; it may need a reference"
        )
    total = passed + len(refusals)
    reason = f"declined {len(refusals)} of {total} cases: {refusals[0]}" if refusals else ""
    return Outcome(*key, "passed" if passed else "declined", passed, reason)


def _op_with_cases(op: str) -> str:
    if get_op(op).name not in catalogue.ops():
        raise NotFoundError(f"the kit has no cases for {op}; name a kit in its record")
    return op


def _trials(key: Key, exhaustive: bool) -> list[_Trial]:
    op, _, dtype = key
    recipes = list(catalogue.recipes(_op_with_cases(op), dtype, exhaustive))
    # Run a few plans again on other data, to catch a kernel that keeps state between calls.
    recipes += [recipe._replace(options=recipe.options | {"seed": 1}) for recipe in recipes[:3]]
    worked = catalogue.worked_cases(op, dtype)
    if forward := forward_of(get_op(op)):
        forwards = [recipe._replace(op=forward.name) for recipe in recipes]
        # The gradient's reference judges every sample, so check only one against the forward op.
        if op in kit_of(op).references:
            recipes += (recipe for recipe in forwards if recipe.sample is recipes[0].sample)
        else:
            recipes, worked = forwards, worked + catalogue.worked_cases(forward.name, dtype)
    sampled = [_trial(key, recipe.case(), recipe) for recipe in recipes]
    errors = catalogue.error_cases(op, dtype)
    errors += catalogue.spoiled(sampled[0].case) if sampled else []
    return [*(_trial(key, case) for case in worked), *map(_error_trial, errors), *sampled]


def _trial(key: Key, case: Case, recipe: Recipe | None = None) -> _Trial:
    """The trial of a case. To check a gradient, a forward call is turned into a gradient call."""
    op, device, _ = key
    has_reference = case.op in kit_of(case.op).references
    if get_op(case.op).grad == op:
        try:
            transpose = transpose_of(case, device, cell_by_cell=op not in kit_of(op).references)
        except TooCoarse:
            return _Trial(case, lambda device: None, counts=False)
        case, judge = transpose.case, transpose.judge
    elif case.expected is None and not has_reference:  # check everything but the values
        return _Trial(case, functools.partial(try_case, case, lambda results: None), recipe, False)
    else:
        judge = case.judge
    return _Trial(case, functools.partial(try_case, case, judge), recipe)


def _error_trial(error: ErrorCase) -> _Trial:
    return _Trial(error.call, functools.partial(try_error, error), counts=False)


def _error_of(trial: _Trial, device: str) -> Exception | None:
    try:
        trial.run(device)
    except Exception as error:  # a kernel under test may raise anything
        return error
    return None


def _shrunk(key: Key, trial: _Trial, error: Exception) -> tuple[Case, Exception]:
    """Cut one axis after another, for as long as the case still fails."""
    for recipe, case in trial.recipe.smaller() if trial.recipe else ():
        try:
            smaller = _trial(key, case, recipe)
        except Exception:  # the planner accepted a shape on which the forward op fails
            continue
        if (found := _error_of(smaller, key[1])) and type(found) is type(error):
            return _shrunk(key, smaller, found)
    return trial.case, error
