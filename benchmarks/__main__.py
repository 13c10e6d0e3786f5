"""A family of ops beside PyTorch and the floor: the bytes that must move, over the copy rate."""

import argparse
from collections.abc import Mapping, Sequence

import torch
from rich.console import Console

from benchmarks import pooling, resizing
from benchmarks.harness import BENCHES
from benchmarks.measure import Workload, measure, report

FAMILIES: dict[str, Mapping[str, Sequence[Workload]]] = {
    "pooling": pooling.SUITES,
    "resizing": resizing.SUITES,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("family", choices=FAMILIES)
parser.add_argument("--device", choices=BENCHES, default="cpu")
parser.add_argument(
    "--dtype", choices=("float16", "bfloat16", "float32", "float64"), default="float32"
)
parser.add_argument("--all", action="store_true", help="every suite of the family, not just main")
parser.add_argument("--repeats", type=int, default=11)
options = parser.parse_args()

torch.manual_seed(0)
bench, console = BENCHES[options.device](options.repeats), Console(width=160, markup=False)
copy_rate, dtype = bench.copy_rate(), getattr(torch, options.dtype)
console.print(
    f"{bench.describe()}; PyTorch {torch.__version__}; copy at {copy_rate / 1e9:.0f} GB/s"
)
for suite, workloads in FAMILIES[options.family].items():
    if options.all or suite == "main":
        rows = [row for workload in workloads for row in measure(bench, workload, dtype, copy_rate)]
        console.print(report(f"{suite}, {options.dtype}, µs", rows))
