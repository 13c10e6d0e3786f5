"""Keeps measured rows in results/, and makes the tables and the chart of the docs from them."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.table import Table

from phi.bench.measure import Row
from phi.bench.report import plain_console, summary_of, table_of
from phi.drafts import write_whole
from phi.testing.kit import all_suites

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
IN_FULL = "cuda", "cpu"  # the results whose main rows are all shown
MOST_LOSSES = 25  # that a table shows


class Run(NamedTuple):
    about: str
    rows: list[Row]


def save(device: str, dtype: str, about: str, results: Mapping[str, Sequence[Row]]) -> None:
    """Each suite replaces its earlier run in the same setting."""
    setting = "" if dtype == "float32" else f", {dtype}"
    setting += ", fresh pages" * (_is_cpu(device) and os.environ.get("MALLOC_MMAP_MAX_") != "0")
    runs = load(device) | {name + setting: Run(about, list(rows)) for name, rows in results.items()}
    # One row a line, so that a new run shows well in a diff.
    rounded = json.loads(json.dumps(runs), parse_float=lambda text: round(float(text), 7))
    text = json.dumps(rounded).replace('["', '\n["')
    _write_text(RESULTS / f"{device}.json", text + "\n")


def _is_cpu(device: str) -> bool:
    return device.startswith("cpu")


def _write_text(path: Path, text: str) -> None:
    write_whole(path, lambda file: file.write(text.encode()))


def load(device: str) -> dict[str, Run]:
    path = RESULTS / f"{device}.json"
    stored = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {name: Run(about, [Row(*row) for row in rows]) for name, (about, rows) in stored.items()}


def redraw() -> None:
    from benchmarks import chart  # which needs matplotlib

    _write_text(PAGE, with_tables(PAGE.read_text("utf-8")))
    panels = {
        runs["pooling"].about.partition(";")[0]: {name: runs[name].rows for name in _families(runs)}
        for runs in map(load, IN_FULL)
    }
    chart.draw(CHART, list(all_suites()), panels)


def with_tables(page: str) -> str:
    """The page with each `<!-- device -->` to `<!-- end -->` made anew."""
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{_section(found[1])}\n<!-- end -->",
        page,
        flags=re.DOTALL,
    )


def _families(runs: Mapping[str, Run]) -> list[str]:
    """The main suites among these runs, which are shown in full."""
    return [name for name in runs if name in all_suites()]


def _section(device: str) -> str:
    runs = load(device)
    parts = [runs["pooling"].about + ".", _text(summary_of({n: r.rows for n, r in runs.items()}))]
    main = _families(runs) if device in IN_FULL else []
    parts += (_text(table_of(f"{family}, µs", runs[family].rows)) for family in main)
    others = (run.rows for name, run in runs.items() if name not in main and "," not in name)
    if losses := [row for rows in others for row in rows if _is_loss(row, device)]:
        title = "other losses"
        if len(losses) > MOST_LOSSES:
            title = f"the worst of {len(losses)} other losses"
            losses = sorted(losses, key=_lead)[:MOST_LOSSES]
        parts.append(_text(table_of(f"{title}, µs", losses)))
    return "\n\n".join(parts)


def _is_loss(row: Row, device: str) -> bool:
    """Over 5% behind a peer, or for pooling and resizing on a GPU, under half of the floor."""
    is_slow = not _is_cpu(device) and " " not in row.shape and max(row.phi) > 2 * row.floor
    return is_slow or _lead(row) < 1 / 1.05


def _lead(row: Row) -> float:
    """Of phi's worse memory order over the best peer."""
    return min(row.peers.values(), default=math.inf) / max(row.phi)


def _text(table: Table) -> str:
    console = plain_console()
    with console.capture() as capture:
        console.print(table)
    return re.sub(r"(?<= ) +|(?<=---)-+", "", capture.get()).strip()
