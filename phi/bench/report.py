"""Runs suites of workloads, and prints a Markdown table for each."""

import importlib.util
import statistics
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from phi.bench.benches import bench_for
from phi.bench.measure import Row, measure
from phi.bench.workloads import Workload
from phi.plans.dtypes import FLOATS
from phi.registry import InvalidArgumentError


def run_suites(
    suites: Mapping[str, Sequence[Workload]], device: str, dtype: str, repeats: int
) -> None:
    if dtype not in FLOATS:
        raise InvalidArgumentError(f"dtype must be one of {', '.join(FLOATS)}, got {dtype!r}")
    bench, console = bench_for(device, repeats), Console(width=180, markup=False, highlight=False)
    peer = None
    if importlib.util.find_spec("torch"):
        from phi.bench.torch_peer import TorchPeer

        peer = TorchPeer.beside(bench)
    copy_rate = bench.copy_rate()
    beside = peer.describe() if peer else "no PyTorch to compare with"
    console.print(f"{bench.describe()}; {beside}; copy at {copy_rate / 1e9:.0f} GB/s")
    for suite, workloads in suites.items():
        rows = [row for each in workloads for row in measure(bench, each, dtype, copy_rate, peer)]
        missing = f"{suite}: {bench.device} has none of these kernels for {dtype}"
        console.print(table_of(f"{suite}, {dtype}, µs", rows) if rows else missing)


def table_of(title: str, rows: Sequence[Row]) -> Table:
    """Pairs of figures are row-major / channels-last."""
    peers = list(rows[0].peers)
    table = Table(title, "shape", box=box.MARKDOWN)
    for heading in ("floor", "phi", *peers, "of the floor", *(f"over {name}" for name in peers)):
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(
            row.title,
            row.shape,
            f"{row.floor * 1e6:.0f}",
            " / ".join(f"{seconds * 1e6:.0f}" for seconds in row.phi),
            *(f"{row.peers[name] * 1e6:.0f}" for name in peers),
            " / ".join(f"{row.floor / seconds:.0%}" for seconds in row.phi),
            *(" / ".join(f"{row.peers[name] / s:.1f}" for s in row.phi) for name in peers),
        )
    floor, *leads = (
        statistics.geometric_mean(
            (row.peers[name] if name else row.floor) / ours for row in rows for ours in row.phi
        )
        for name in ("", *peers)
    )
    blanks = [""] * (3 + len(peers))
    table.add_row("geometric mean", *blanks, f"{floor:.0%}", *(f"{lead:.2f}" for lead in leads))
    return table
