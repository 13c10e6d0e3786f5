"""The chart of the README: each family's main rows, as a lead over PyTorch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from phi.bench.measure import Row
from phi.bench.report import mean_lead
from phi.drafts import write_whole

PEER = "PyTorch"
TICKS = [0.5, 1, 2, 4, 8, 16, 32]
Rows = Mapping[str, Sequence[Row]]  # by family


def draw(path: Path, families: Sequence[str], panels: Mapping[str, Rows]) -> None:
    """One panel for each title. A dot is one row in one memory order."""
    figure = Figure(figsize=(9, 1.3 + 0.35 * len(families)), layout="constrained")
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, (title, rows) in zip(grid[0], panels.items(), strict=True):
        axes.axvline(1, color="#999999")
        for place, family in enumerate(families):
            if family not in rows:
                axes.text(1.1, place, "not measured", va="center", color="#777777")
                continue
            compared = (row for row in rows[family] if PEER in row.peers)
            leads = [row.peers[PEER] / ours for row in compared for ours in row.phi]
            dots = axes.scatter(leads, [place] * len(leads), color="#0072b2", alpha=0.4, lw=0)
            mean = axes.scatter(mean_lead(rows[family], PEER), place, 300, "#d55e00", marker="|")
        axes.set(xscale="log", title=title, xlabel=f"times the speed of {PEER}")
        axes.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        axes.set_yticks(range(len(families)), families)
        axes.set_ylim(len(families) - 0.5, -0.5)
        axes.minorticks_off()
    labels = ["one workload, in one memory order", "geometric mean"]
    figure.legend([dots, mean], labels, loc="outside lower center", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "phi"}):
        undated = {"Date": None, "Creator": None}
        write_whole(path, lambda file: figure.savefig(file, format="svg", metadata=undated))
