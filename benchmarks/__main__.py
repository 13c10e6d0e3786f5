"""Suites of workloads beside the peers and the floor, which is the time of a plain copy."""

import argparse

from benchmarks import publish
from benchmarks.peers import CompiledPeer, OnnxPeer, UntimedPeer
from benchmarks.suites import SUITES, SWEEPS
from phi.bench.benches import bench_for
from phi.bench.measure import Peer
from phi.bench.report import measure_suites
from phi.bench.torch_peer import TorchPeer
from phi.plans.dtypes import FLOATS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
names = [*SUITES, *SWEEPS]
parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of: {', '.join(names)}")
parser.add_argument("--seeds", type=int, nargs="+", default=[8], help="what the sweeps draw from")
parser.add_argument("--device", default="cpu")
parser.add_argument("--dtype", choices=FLOATS, default="float32")
parser.add_argument("--repeats", type=int, default=11)
timed = parser.add_mutually_exclusive_group()
timed.add_argument("--compile", action="store_true", help="also time torch.compile")
timed.add_argument("--alone", action="store_true", help="check the values, but time no peer")
parser.add_argument("--racing", action="store_true", help="skip PyTorch's slow deterministic mode")
parser.add_argument("--save", action="store_true", help="keep the rows, and redraw the docs")
parser.add_argument("--machine", help="the results' name, if not the device's")
options = parser.parse_args()
if unknown := set(options.suites) - set(names):
    parser.error(f"there is no suite {', '.join(sorted(unknown))}")

if options.suites:
    bench = bench_for(options.device, options.repeats)
    peers: list[Peer] = []
    if torch_peer := (UntimedPeer if options.alone else TorchPeer).beside(bench):
        torch_peer.times_deterministic_mode &= not options.racing
        peers += [torch_peer, *[CompiledPeer(torch_peer.clock)] * options.compile]
    if bench.device == "cpu" and not options.alone:
        peers.append(OnnxPeer(bench))
    drawn = {
        name: [workload for seed in options.seeds for workload in draw(seed)]
        for name, draw in SWEEPS.items()
        if name in options.suites
    }
    chosen = {name: (SUITES | drawn)[name] for name in options.suites}
    about, results = measure_suites(chosen, bench, options.dtype, peers)
    if options.save:
        publish.save(options.machine or bench.device, options.dtype, about, results)
if options.save:
    publish.redraw()
