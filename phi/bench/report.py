"""Runs suites of workloads, and prints a Markdown table for each."""

import importlib.util
import statistics
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from phi.bench.benches import Bench, bench_for
from phi.bench.measure import Peer, Row, measure
from phi.plans.dtypes import FLOATS
from phi.registry import InvalidArgumentError
from phi.testing.workload import Workload

Suites = Mapping[str, Sequence[Workload]]


def run_suites(suites: Suites, device: str, dtype: str, repeats: int) -> None:
    """Beside PyTorch, if it is installed and can run on the same hardware."""
    if dtype not in FLOATS:
        raise InvalidArgumentError(f"dtype must be one of {', '.join(FLOATS)}, got {dtype!r}")
    bench, peer = bench_for(device, repeats), None
    if importlib.util.find_spec("torch"):
        from phi.bench.torch_peer import TorchPeer

        peer = TorchPeer.beside(bench)
    measure_suites(suites, bench, dtype, [peer] if peer else [])


def measure_suites(
    suites: Suites, bench: Bench, dtype: str, peers: Sequence[Peer]
) -> tuple[str, dict[str, list[Row]]]:
    """Prints as it goes. Returns a line on the hardware and the peers, and each suite's rows."""
    console, copy_rate, results = plain_console(), bench.copy_rate(), {}
    beside = [peer.describe() for peer in peers] or ["no PyTorch to compare with"]
    about = "; ".join([bench.describe(), *beside, f"copy at {copy_rate / 1e9:.0f} GB/s"])
    console.print(about)
    for suite, workloads in suites.items():
        rows = [row for each in workloads for row in measure(bench, each, dtype, copy_rate, peers)]
        missing = f"{suite}: {bench.device} has none of these kernels for {dtype}"
        console.print(table_of(f"{suite}, {dtype}, µs", rows) if rows else missing)
        results[suite] = rows
    if any(results.values()):
        console.print(summary_of({suite: rows for suite, rows in results.items() if rows}))
    return about, results


def plain_console() -> Console:
    return Console(width=200, markup=False, highlight=False)


def mean_lead(rows: Iterable[Row], peer: str | None = None) -> float:
    """The geometric mean of a peer's time, or else the floor, over phi's.

    No row counts as more than the floor, which one that skips cells would.
    """
    return statistics.geometric_mean(
        (row.peers[peer] if peer else min(row.floor, ours)) / ours
        for row in rows
        if not peer or peer in row.peers
        for ours in row.phi
    )


def table_of(title: str, rows: Sequence[Row]) -> Table:
    """Pairs of figures are row-major / channels-last."""
    peers = _peers_in(rows)
    table = _table([title, "shape"], ["floor", "phi", *peers, "of the floor"])
    for row in rows:
        table.add_row(
            row.title,
            row.shape,
            f"{row.floor * 1e6:.0f}",
            " / ".join(f"{seconds * 1e6:.0f}" for seconds in row.phi),
            *(f"{row.peers[name] * 1e6:.0f}" if name in row.peers else "" for name in peers),
            " / ".join(f"{row.floor / seconds:.0%}" for seconds in row.phi),
        )
    return table


def summary_of(suites: Mapping[str, Sequence[Row]]) -> Table:
    peers = _peers_in(row for rows in suites.values() for row in rows)
    table = _table(["geometric mean"], ["of the floor", *(f"over {name}" for name in peers)])
    for suite, rows in suites.items():
        leads = (f"{mean_lead(rows, p):.2f}" if p in _peers_in(rows) else "" for p in peers)
        table.add_row(suite, f"{mean_lead(rows):.0%}", *leads)
    return table


def _peers_in(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.peers))


def _table(labels: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(*labels, box=box.MARKDOWN)
    for heading in figures:
        table.add_column(heading, justify="right")
    return table
