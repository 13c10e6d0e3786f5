"""Pooling beside PyTorch and the floor: the bytes that must move, over the rate of a large copy.

Each result is checked against PyTorch's before it is timed. Whole calls are timed, allocation
included. PyTorch counts with its better memory order.
"""

import argparse
import math
import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from rich import box
from rich.console import Console
from rich.table import Table
from torch.nn import functional

import phi
from benchmarks.harness import BENCHES, CpuBench

CPU_ELEMENTS = 16 << 20  # on a CPU the batch is cut to about this much input


class Workload(NamedTuple):
    """`window` is kernel size, stride and padding; one number asks for that adaptive size."""

    kind: str  # "avg", "max", or "index" for max with a mask
    window: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def title(self) -> str:
        kind = {"index": "max", "max": "max, no mask", "avg": "avg"}[self.kind]
        if len(self.window) > 1:
            return f"{kind} {', '.join(map(str, self.window))}"
        return f"global {kind}" if self.window == (1,) else f"adaptive {kind} to {self.window[0]}"

    def phi_call(self) -> tuple[str, dict[str, Any]]:
        rank = len(self.shape) - 2
        attributes: dict[str, Any] = dict(
            zip(("kernel_size", "strides", "paddings"), self.window, strict=False)
        )
        attributes["adaptive"] = len(self.window) == 1
        if self.kind == "index":
            return f"max_pool{rank}d_with_index", attributes
        return f"pool{rank}d", attributes | {"pooling_type": self.kind, "exclusive": False}

    def torch_call(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        name = f"{'avg' if self.kind == 'avg' else 'max'}_pool{len(self.shape) - 2}d"
        function = getattr(functional, name if len(self.window) > 1 else f"adaptive_{name}")
        if self.kind == "index":
            return tuple(function(x, *self.window, return_indices=True))
        return (function(x, *self.window),)


MAIN = [
    Workload("index", (3, 2, 1), (256, 64, 112, 112)),
    Workload("index", (2, 2, 0), (64, 64, 224, 224)),
    Workload("index", (5, 1, 2), (256, 512, 20, 20)),
    Workload("avg", (3, 1, 1), (256, 288, 35, 35)),
    Workload("avg", (2, 2, 0), (256, 128, 56, 56)),
    Workload("avg", (1,), (1024, 2048, 7, 7)),
    Workload("avg", (6,), (16, 2048, 65, 65)),
    Workload("index", (2, 2, 0), (16, 32, 64, 64, 64)),
    Workload("avg", (3, 2, 1), (16, 32, 64, 64, 64)),
]
SUITES = {
    "main": MAIN,
    "no-mask": [workload._replace(kind="max") for workload in MAIN if workload.kind == "index"],
    # Other kinds of problem, which keep the tuning general.
    "unlike": [
        Workload("index", (3, 2, 0), (64, 64, 147, 147)),
        Workload("index", (3, 1, 1), (1024, 832, 7, 7)),
        Workload("index", (13, 1, 6), (128, 512, 19, 19)),
        Workload("index", (2, 2, 0), (1, 3, 4001, 4001)),
        Workload("index", (4, 4, 0), (64, 64, 16000)),
        Workload("index", (1,), (256, 256, 28, 28)),
        Workload("index", (7,), (256, 512, 23, 23)),
        Workload("avg", (3, 2, 1), (256, 3, 299, 299)),
        Workload("avg", (5, 3, 0), (256, 768, 17, 17)),
        Workload("avg", (8, 8, 0), (32, 64, 192, 192)),
        Workload("avg", (5, 1, 2), (1, 2, 16_000_001)),
        Workload("avg", (1,), (8, 96, 300, 300)),
    ],
}


class Row(NamedTuple):
    """Seconds, for one direction of one workload."""

    title: str
    shape: tuple[int, ...]
    floor: float
    phi: list[float]  # row-major, then channels-last
    torch: float


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def check(found: torch.Tensor, exact: torch.Tensor) -> None:
    tolerance = torch.finfo(found.dtype).eps + 1e-5 if found.is_floating_point() else 0
    atol = 1e-5 * exact.abs().max().item() if tolerance else 0
    torch.testing.assert_close(found.to(exact.dtype), exact, rtol=tolerance, atol=atol)


def measure(
    bench: CpuBench, workload: Workload, dtype: torch.dtype, copy_rate: float
) -> Iterator[Row]:
    shape = workload.shape
    if bench.torch_device == "cpu":
        shape = (min(max(round(CPU_ELEMENTS / math.prod(shape[1:])), 1), shape[0]), *shape[1:])
    data = torch.randn(shape, device=bench.torch_device).to(dtype)
    wide = data.to(torch.promote_types(dtype, torch.float32), copy=True).requires_grad_()
    exact = workload.torch_call(wide)
    gradient = torch.randn_like(exact[0]).to(dtype)
    exact += torch.autograd.grad(exact[0], wide, gradient.to(wide.dtype))

    orders = [
        _time_order(bench, workload, f(data), f(gradient), exact)
        for f in (torch.clone, channels_last)
    ]
    moved = (
        data.nbytes + gradient.nbytes + (4 * gradient.numel() if workload.kind == "index" else 0)
    )
    reread = data.nbytes if workload.kind == "max" else 0  # with no mask, the gradient needs x
    for direction, (suffix, size) in enumerate([("", moved), (" gradient", moved + reread)]):
        ours, theirs = zip(*(order[direction] for order in orders), strict=True)
        yield Row(workload.title + suffix, shape, size / copy_rate, list(ours), min(theirs))


def _time_order(
    bench: CpuBench,
    workload: Workload,
    data: torch.Tensor,
    gradient: torch.Tensor,
    exact: tuple[torch.Tensor, ...],
) -> list[tuple[float, float]]:
    """phi's and PyTorch's time, forward and gradient, in the memory order of `data`."""
    op, attributes = workload.phi_call()
    x, dy = bench.to_phi(data), bench.to_phi(gradient)
    result = phi.call(op, x, **attributes)
    outputs = result if isinstance(result, tuple) else (result,)

    def backward() -> Any:
        return phi.call(f"{op}_grad", x, outputs[-1], dy, **attributes)

    for found, right in zip((*outputs, backward()), exact, strict=True):
        check(bench.to_torch(found), right.detach())
    ours = [bench.time_phi(lambda: phi.call(op, x, **attributes)), bench.time_phi(backward)]
    leaf = data.detach().requires_grad_()
    y = workload.torch_call(leaf)[0]
    theirs = [
        bench.time_torch(lambda: workload.torch_call(data)),
        bench.time_torch(lambda: torch.autograd.grad(y, leaf, gradient, retain_graph=True)),
    ]
    return list(zip(ours, theirs, strict=True))


def report(title: str, rows: list[Row]) -> Table:
    table = Table(title, "shape", box=box.MARKDOWN)
    for heading in (
        "floor",
        "phi",
        "phi, channels last",
        "PyTorch",
        "of the floor",
        "over PyTorch",
    ):
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(
            row.title,
            "x".join(map(str, row.shape)),
            *(f"{seconds * 1e6:.0f}" for seconds in (row.floor, *row.phi, row.torch)),
            " / ".join(f"{row.floor / seconds:.0%}" for seconds in row.phi),
            " / ".join(f"{row.torch / seconds:.1f}" for seconds in row.phi),
        )

    def mean(yardstick: Callable[[Row], float]) -> float:
        return statistics.geometric_mean(yardstick(r) / seconds for r in rows for seconds in r.phi)

    means = f"{mean(lambda row: row.floor):.0%}", f"{mean(lambda row: row.torch):.2f}"
    table.add_row("geometric mean", *[""] * 5, *means)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=BENCHES, default="cpu")
    parser.add_argument(
        "--dtype", choices=("float16", "bfloat16", "float32", "float64"), default="float32"
    )
    parser.add_argument("--suite", choices=SUITES, nargs="+", default=["main"])
    parser.add_argument("--repeats", type=int, default=11)
    options = parser.parse_args()

    torch.manual_seed(0)
    bench, console = BENCHES[options.device](options.repeats), Console(width=160, markup=False)
    copy_rate = bench.copy_rate()
    console.print(
        f"{bench.describe()}; PyTorch {torch.__version__}; copy at {copy_rate / 1e9:.0f} GB/s"
    )
    dtype = getattr(torch, options.dtype)
    for suite in options.suite:
        rows = [
            row for workload in SUITES[suite] for row in measure(bench, workload, dtype, copy_rate)
        ]
        console.print(report(f"{suite}, {options.dtype}, µs", rows))


if __name__ == "__main__":
    main()
