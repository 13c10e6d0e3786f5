"""A training step of unchanged models on a GPU, with and without phi, and the adapter's cost."""

import argparse
import contextlib
import functools
import gc
import os
import statistics
import time
import timeit
from collections.abc import Callable, Iterator

import torch
from rich import box
from rich.console import Console
from rich.table import Table
from torch.nn import functional

import phi
import phi.interop.torch as bridge
from benchmarks.models import JOBS, make_job
from phi.interop.transformers import fuse

# Whether PyTorch is in deterministic mode, and whether phi is enabled. Convolutions are always
# cuDNN's deterministic ones.
MODES = {
    "stock": (False, False),
    "phi": (False, True),
    "stock, deterministic": (True, False),
    "phi, deterministic": (True, True),
}
STEPS = 4

Measure = Callable[[Callable[[], object]], list[str]]


def timed(step: Callable[[], object], deterministic: bool, with_phi: bool) -> tuple[float, int]:
    """The seconds of one step among others, and the peak memory."""
    torch.use_deterministic_algorithms(deterministic)
    with bridge.enabled() if with_phi else contextlib.nullcontext():
        step()
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / STEPS, torch.cuda.max_memory_allocated()


def cells_for(step: Callable[[], object], rounds: int) -> list[str]:
    """The modes take turns, so that a drift in the GPU's clock falls on all alike."""
    found: dict[str, list[tuple[float, int]]] = {mode: [] for mode in MODES}
    failures = dict.fromkeys(MODES, "raises")
    for turn in range(rounds):
        for mode, settings in list(MODES.items())[:: -1 if turn % 2 else 1]:
            if turn and settings == (True, False):  # it is slow, and far from the others
                continue
            try:
                found[mode].append(timed(step, *settings))
            except torch.OutOfMemoryError:
                failures[mode] = "out of memory"
            except RuntimeError as error:
                if "deterministic implementation" not in str(error):
                    raise
    return [
        f"{statistics.median(s for s, _ in runs) * 1e3:.1f} / {runs[-1][1] >> 20}"
        if runs
        else failures[mode]
        for mode, runs in found.items()
    ]


def kernel_cells(step: Callable[[], object]) -> list[str]:
    """The time for which one step keeps the GPU busy, without phi and with it."""
    cells = []
    for setting in (contextlib.nullcontext(), bridge.enabled()):
        with setting:
            step()
            torch.cuda.synchronize()
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as found:
                step()
                torch.cuda.synchronize()
        cells.append(f"{sum(event.self_device_time_total for event in found.events()) / 1e3:.1f}")
    return cells


def step_rows(name: str, compiled: bool, fused: bool, measure: Measure) -> Iterator[list[str]]:
    job = make_job(name, "cuda")
    if fused:
        fuse(job.model)
    job = job.compiled() if compiled else job
    gc.collect()
    gc.freeze()  # a full collection takes as long as a step, and would fall on one mode
    for autocast in (False, True):
        torch.compiler.reset()
        # The weights stay, since from random ones D-FINE diverges in ten steps, with stock PyTorch.
        cells = measure(functools.partial(job.step, autocast, rate=0))
        yield [name, "bfloat16" if autocast else "float32", *cells]
    gc.unfreeze()
    torch.use_deterministic_algorithms(False)


def overhead_row(device: str) -> list[str]:
    x = torch.randn(1, 8, 8, 32, device=device)
    leaf, array = x.clone().requires_grad_(), phi.to_device(x.cpu().numpy(), device)

    def microseconds(action: Callable[[], object]) -> str:
        return f"{min(timeit.repeat(action, number=500, repeat=7)) / 500 * 1e6:.1f}"

    op = "max_pool2d_with_index"
    row = [device, microseconds(lambda: functional.max_pool2d(leaf, 2))]
    row.append(microseconds(lambda: phi.call(op, array, kernel_size=2)))
    with bridge.enabled():
        row.append(microseconds(lambda: functional.max_pool2d(leaf, 2)))
    return row + [
        microseconds(functools.partial(bridge.call, op, t, kernel_size=2)) for t in (x, leaf)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"by default all: {'; '.join(JOBS)}")
    parser.add_argument("--compile", action="store_true", help="with torch.compile")
    parser.add_argument("--fuse", action="store_true", help="with phi's deformable attention")
    parser.add_argument("--kernels", action="store_true", help="only the time of the GPU's kernels")
    parser.add_argument("--rounds", type=int, default=3, help=f"of {STEPS} steps in each mode")
    options = parser.parse_args()
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.backends.cudnn.deterministic = True
    console = Console(width=160, markup=False, highlight=False)
    console.print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}")
    headings = "stock", "phi.call on an array", "enabled", "call", "call, recording a gradient"
    overheads = Table("a tiny max pooling, µs", *headings, box=box.MARKDOWN)
    for device in ("cpu", "cuda"):
        overheads.add_row(*overhead_row(device))
    console.print(overheads)
    table = Table("ms / peak MiB", "dtype", *MODES, box=box.MARKDOWN)
    measure: Measure = functools.partial(cells_for, rounds=options.rounds)
    if options.kernels:
        table = Table("ms in kernels", "dtype", "stock", "phi", box=box.MARKDOWN)
        measure = kernel_cells
    for name in options.models or JOBS:
        for row in step_rows(name, options.compile, options.fuse, measure):
            table.add_row(*row)
    console.print(table)


if __name__ == "__main__":
    main()
