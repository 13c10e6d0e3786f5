"""One workload, forward and gradient, checked against PyTorch and then timed beside it."""

import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import torch
from rich import box
from rich.table import Table

import phi
from benchmarks.harness import CpuBench

CPU_ELEMENTS = 16 << 20  # on a CPU the batch is cut until the larger array has about this many


class Workload(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def bytes_moved(self, x: torch.Tensor, y: torch.Tensor) -> tuple[int, int]:
        """What the forward call and the gradient must each read and write."""

    def phi_call(self) -> tuple[str, dict[str, Any]]: ...

    def torch_call(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]: ...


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
        sample = torch.zeros(1, *shape[1:])
        largest = max(sample.numel(), workload.torch_call(sample)[0].numel())
        shape = (min(max(round(CPU_ELEMENTS / largest), 1), shape[0]), *shape[1:])
    data = torch.randn(shape, device=bench.torch_device).to(dtype)
    wide = data.to(torch.float64, copy=True).requires_grad_()
    exact = workload.torch_call(wide)
    gradient = torch.randn_like(exact[0]).to(dtype)
    exact += torch.autograd.grad(exact[0], wide, gradient.to(wide.dtype))

    orders = [
        _time_order(bench, workload, f(data), f(gradient), exact)
        for f in (torch.clone, channels_last)
    ]
    for direction, size in enumerate(workload.bytes_moved(data, gradient)):
        suffix = " gradient" if direction else ""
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
    saved = outputs[-1:] if "pool" in op else ()

    def backward() -> Any:
        return phi.call(f"{op}_grad", x, *saved, dy, **attributes)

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
