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
MOST_SHOWN = 25  # rows in a table of the worst
NEAR_THE_FLOOR = "sweep", "hard", "no-mask"  # on a GPU, these suites are judged by the floor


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
    losses = [row for rows in others for row in rows if _lead(row) < 1 / 1.05]
    parts += _worst("other losses", sorted(losses, key=_lead))
    if not _is_cpu(device):
        parts += _worst("rows under half of the floor", _far_from_the_floor(runs))
    return "\n\n".join(parts)


def _worst(title: str, rows: Sequence[Row]) -> list[str]:
    """A table of the first of these rows, if there are any."""
    if len(rows) > MOST_SHOWN:
        title = f"the worst of {len(rows)} {title}"
    return [_text(table_of(f"{title}, µs", rows[:MOST_SHOWN]))] if rows else []


def _far_from_the_floor(runs: Mapping[str, Run]) -> list[Row]:
    found = []
    for name, run in runs.items():
        suite, comma, dtype = name.partition(",")
        slow = (row for row in run.rows if suite in NEAR_THE_FLOOR and max(row.phi) > 2 * row.floor)
        found += [row._replace(title=row.title + comma + dtype) for row in slow]
    return sorted(found, key=lambda row: row.floor / max(row.phi))


def _lead(row: Row) -> float:
    """Of phi's worse memory order over the best peer."""
    return min(row.peers.values(), default=math.inf) / max(row.phi)


def _text(table: Table) -> str:
    console = plain_console()
    with console.capture() as capture:
        console.print(table)
    return re.sub(r"(?<= ) +|(?<=---)-+", "", capture.get()).strip()
