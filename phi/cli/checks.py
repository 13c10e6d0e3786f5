"""`phi check` and `phi bench`: whether a device is right, and how fast."""

import collections
import itertools
from typing import Annotated

import typer
from rich.progress import track

from phi import testing
from phi.arrays import usable_device
from phi.bench.report import run_suites
from phi.bench.workloads import FAMILIES
from phi.cli.options import AnyOp, AsJson, DeviceName, dtype_named
from phi.cli.terminal import console, show, show_json, show_table
from phi.registry import NotFoundError, list_kernels
from phi.registry.errors import suggest
from phi.testing.conformance import STATUSES, Outcome


def check(
    op: AnyOp = None,
    device: DeviceName = "cpu",
    dtype: Annotated[str | None, typer.Option(help="Only this dtype.")] = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Every case in every dtype and memory order.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Judge a device's kernels by the reference. It fails if one is wrong, or if none ran."""
    device = usable_device(device).name
    keys = testing.keys(device, op, None if dtype is None else dtype_named(dtype))
    if not keys:
        raise NotFoundError(f"there is no {op or 'op'} in {dtype} to check")
    progress = console(stderr=True)
    outcomes = [
        testing.check(*key, exhaustive=exhaustive)
        for key in track(keys, f"Checking {device}", console=progress, transient=True)
    ]
    counts = collections.Counter(outcome.status for outcome in outcomes)
    if as_json:
        show_json([outcome._asdict() for outcome in outcomes])
    else:
        _show_outcomes(outcomes)
        unknown = {kernel.op for kernel in list_kernels(op, device)} - set(testing.ops())
        if unknown:
            show(f"The kit has no cases for {', '.join(sorted(unknown))}.")
        show(f"{device}: {', '.join(f'{counts[status]} {status}' for status in STATUSES)}")
    if counts["failed"] or not counts["passed"]:
        raise typer.Exit(1)


def bench(
    family: Annotated[
        str | None, typer.Argument(metavar="[FAMILY]", help=f"Only one of: {', '.join(FAMILIES)}.")
    ] = None,
    device: DeviceName = "cpu",
    dtype: Annotated[str, typer.Option(help="A float type.")] = "float32",
    repeats: Annotated[int, typer.Option(min=1, help="Timed calls for each median.")] = 11,
) -> None:
    """Time phi beside a plain copy, and beside PyTorch where it is installed."""
    if family is not None and family not in FAMILIES:
        raise NotFoundError(f"there is no family {family!r}. {suggest(family, FAMILIES)}")
    suites = FAMILIES if family is None else {family: FAMILIES[family]}
    run_suites(suites, device, dtype_named(dtype), repeats)


def _show_outcomes(outcomes: list[Outcome]) -> None:
    rows: list[list[str]] = []
    for op, group in itertools.groupby(outcomes, lambda outcome: outcome.op):
        alike = collections.defaultdict(list)
        for outcome in group:
            alike[outcome.status, outcome.reason.partition("\n")[0]].append(outcome.dtype)
        rows += ([op, status, " ".join(dtypes), why] for (status, why), dtypes in alike.items())
    show_table(["op", "status", "dtypes", "note"], rows)
    for outcome in outcomes:
        if outcome.status == "failed":
            show(f"\n{outcome}\n")
