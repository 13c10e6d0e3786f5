"""A family of ops beside PyTorch and the floor: the bytes that must move, over the copy rate."""

import argparse

from benchmarks.suites import SUITES
from phi.bench.report import run_suites
from phi.plans.dtypes import FLOATS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("family", choices=SUITES)
parser.add_argument("--device", default="cpu")
parser.add_argument("--dtype", choices=FLOATS, default="float32")
parser.add_argument("--all", action="store_true", help="every suite of the family, not just main")
parser.add_argument("--repeats", type=int, default=11)
options = parser.parse_args()

suites = SUITES[options.family]
chosen = suites if options.all else {"main": suites["main"]}
run_suites(chosen, options.device, options.dtype, options.repeats)
