"""The kit of the scatter and gather ops."""

from collections.abc import Mapping
from typing import Any

from phi.testing.kit import Kit
from phi.testing.scatter import cases, reference, samples, workloads


def _selects(op: str, given: Mapping[str, Any]) -> bool:
    picks = ("assign", "min", "max")
    picking = {"scatter_nd": picks, "put_along_axis": picks, "scatter_nd_grad": picks[:1]}
    always = op in (*reference.GATHERS, "scatter_nd_add_grad")
    return always or given.get("reduce", "assign") in picking.get(op, ())


KIT = Kit(
    references=reference.BY_OP,
    samples=samples.SAMPLES + samples.BATCHED + samples.ALONG,
    cases=cases.WORKED,
    errors=cases.ERRORS + cases.STRAYS,
    selects=_selects,
    suites={"scatter": workloads.MAIN, "indexing": workloads.INDEXING},
)
