"""The memory that a call takes beside its arrays, at the usual size and at ten times that."""

import argparse
import tracemalloc
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from rich import box
from rich.table import Table

import phi
from phi.bench.report import plain_console
from phi.registry.lookup import get_device
from phi.testing.sample import arranged
from phi.testing.sampling.workloads import centres

# Entries, rows, and the cells of a row.
PROBLEMS = [(2**25, 2**23, 1), (2**24, 2**22, 3), (2**22, 1000, 33), (2**21, 169_343, 128)]
PROBLEMS += [(2**21, 16_384, 1280)]
# Samples, channels, the sizes of a plane, and whether it is channels-last.
GRIDS = [(4, 3, (224, 224), False), (1, 1, (40, 48, 56), False)]
GRIDS += [(2, 64, (128, 128), last) for last in (False, True)]


def scratch_bytes(device: str, call: Callable[[], object]) -> int:
    """Of a warm call into a given result: on the CPU at its peak, and on a GPU all together."""
    call()
    if device == "cpu":
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak
    backend, sizes = get_device(device).backend, []
    empty = backend.empty

    def counted(*arguments: Any) -> Any:
        sizes.append((array := empty(*arguments)).nbytes)
        return array

    with mock.patch.object(backend, "empty", counted):
        call()
    return sum(sizes)


def bytes_an_entry(device: str, entries: int, rows: int, width: int) -> float:
    """Wide updates are one row, broadcast, so that ten times the size fits in memory."""
    index = np.random.default_rng(0).integers(0, rows, entries, "int32")
    updates = np.ones((entries if width < 4 else 1, width), "float32")
    arrays = np.zeros((rows, width), "float32"), index, updates
    x, *others = (phi.to_device(array, device) for array in arrays)
    return scratch_bytes(device, lambda: phi.index_add(x, *others, out=x)) / entries


def bytes_a_point(
    device: str, batch: int, channels: int, sizes: tuple[int, ...], last: bool
) -> float:
    """Of both gradients of `grid_sample`."""
    data, grid = np.ones((batch, channels, *sizes), "float32"), np.stack([centres(sizes)] * batch)
    arrays = [arranged(data, last), grid] * 2
    x, points, *out = (phi.to_device(array.copy("K"), device) for array in arrays)
    found = scratch_bytes(device, lambda: phi.grid_sample_grad(x, points, x, out=tuple(out)))
    return found / grid[..., 0].size


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scratch", description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    table = Table("bytes an entry", "usual", "ten times the entries and rows", box=box.MARKDOWN)
    for entries, rows, width in PROBLEMS:
        found = (bytes_an_entry(device, times * entries, times * rows, width) for times in (1, 10))
        table.add_row(f"{entries} of {rows}x{width}", *(f"{each:.1f}" for each in found))
    plain_console().print(table)
    names = "usual", "ten times the samples", "ten times the channels"
    table = Table("bytes a point", *names, box=box.MARKDOWN)
    for batch, channels, sizes, last in GRIDS:
        scaled = ((batch, channels), (10 * batch, channels), (batch, 10 * channels))
        found = (bytes_a_point(device, *counts, sizes, last) for counts in scaled)
        label = "x".join(map(str, (batch, channels, *sizes))) + ", channels-last" * last
        table.add_row(label, *(f"{each:.1f}" for each in found))
    plain_console().print(table)


if __name__ == "__main__":
    main()
