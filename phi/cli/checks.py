"""`phi check` and `phi bench`: whether a device is right, and how fast."""

import collections
import contextlib
import functools
import itertools
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Annotated

import typer
from rich.progress import track

import phi
from phi import testing
from phi.arrays import usable_device
from phi.bench.report import run_suites
from phi.cli.options import AnyOp, AsJson, DeviceName, dtype_named
from phi.cli.terminal import console, show, show_json, show_table
from phi.registry import NotFoundError, list_kernels
from phi.registry.errors import suggest
from phi.registry.lookup import get_op
from phi.registry.table import Key
from phi.testing.conformance import STATUSES, Outcome
from phi.testing.kit import all_suites

Job = Callable[[], Outcome]

MOST_WORKERS = 8  # each takes up to 400 MB


def check(
    op: AnyOp = None,
    device: DeviceName = "cpu",
    dtype: Annotated[str | None, typer.Option(help="Only this dtype.")] = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Every case in every dtype and memory order.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Judge a device's kernels. It fails if one is wrong or has no cases, or if none ran."""
    device, dtype = usable_device(device).name, None if dtype is None else dtype_named(dtype)
    has_cases = op is None or get_op(op).name in testing.ops()
    known = testing.keys(device, op, dtype) if has_cases else []
    keys = known + [
        key
        for k in list_kernels(op, device, dtype)
        if (key := (k.op, device, k.dtype)) not in known
    ]
    if not keys:
        raise NotFoundError(f"there is no {op or 'op'} in {dtype or 'any dtype'} to check")
    # Compiling takes one core, and is most of a first check. A GPU's driver survives no fork.
    can_fork = device == "cpu" and sys.platform == "linux"
    workers = min(len(known), MOST_WORKERS, phi.get_num_threads()) if can_fork else 1
    jobs = [functools.partial(_outcome, key, key in known, exhaustive) for key in keys]
    with _started(jobs, workers) as results:
        shown = track(results, f"Checking {device}", console=console(stderr=True), transient=True)
        outcomes = [result() for result in shown]
    counts = collections.Counter(outcome.status for outcome in outcomes)
    if as_json:
        show_json([outcome._asdict() for outcome in outcomes])
    else:
        _show_outcomes(outcomes)
        show(f"{device}: {', '.join(f'{counts[status]} {status}' for status in STATUSES)}")
    if counts["failed"] or counts["unchecked"] or not counts["passed"]:
        raise typer.Exit(1)


def bench(
    family: Annotated[
        str | None, typer.Argument(metavar="[FAMILY]", help="Only this one, such as pooling.")
    ] = None,
    device: DeviceName = "cpu",
    dtype: Annotated[str, typer.Option(help="A float type.")] = "float32",
    repeats: Annotated[int, typer.Option(min=1, help="Timed calls for each median.")] = 11,
) -> None:
    """Time phi beside a plain copy, and beside PyTorch where it is installed."""
    suites = all_suites()
    if family is not None and family not in suites:
        raise NotFoundError(f"there is no family {family!r}. {suggest(family, suites)}")
    suites = suites if family is None else {family: suites[family]}
    run_suites(suites, device, dtype_named(dtype), repeats)


@contextlib.contextmanager
def _started(jobs: Sequence[Job], workers: int) -> Iterator[Sequence[Job]]:
    """A way to each job's outcome. Workers are forked, so they have all that is registered here."""
    if workers <= 1:
        yield jobs
        return
    context, die_on_ctrl_c = multiprocessing.get_context("fork"), (signal.SIGINT, signal.SIG_DFL)
    pool = ProcessPoolExecutor(workers, context, signal.signal, die_on_ctrl_c)
    try:
        yield [pool.submit(job).result for job in jobs]
    finally:
        pool.shutdown(cancel_futures=True)


def _outcome(key: Key, is_known: bool, exhaustive: bool) -> Outcome:
    try:
        if is_known:
            return testing.check(*key, exhaustive=exhaustive)
    except NotFoundError as error:
        return Outcome(*key, "unchecked", reason=str(error))
    return Outcome(*key, "unchecked", reason="the op's kit has no cases for it")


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
