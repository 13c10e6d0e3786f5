"""One workload, forward and gradient, timed in each memory order and beside a peer."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

import phi
from phi.bench.benches import Bench
from phi.bench.workloads import Workload
from phi.registry import has_kernel
from phi.registry.lookup import get_op
from phi.resolve import is_array
from phi.testing.case import as_tuple


class Problem(NamedTuple):
    """A call on a bench's arrays. `results` are phi's, followed by its gradients if it has `dy`."""

    op: str
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]
    dy: Any
    results: tuple[Any, ...]


class Peer(Protocol):
    def describe(self) -> str:
        """Its name and version."""

    def check(self, problem: Problem) -> None:
        """Raise AssertionError unless phi's results agree with the peer's."""

    def times(self, problem: Problem) -> Mapping[str, Sequence[float]]:
        """By the name of each way to run it, the seconds for forward and for any gradient."""


class Row(NamedTuple):
    """Seconds, for one direction of one workload. A peer counts with its better memory order."""

    title: str
    shape: str
    floor: float
    phi: list[float]  # row-major, then channels-last
    peers: dict[str, float]


def measure(
    bench: Bench, workload: Workload, dtype: str, copy_rate: float, peers: Sequence[Peer]
) -> list[Row]:
    """A row for each direction that the device can run."""
    workload = workload if bench.is_gpu else workload.for_host()
    shape = "x".join(map(str, workload.shape))
    shape = f"{workload.entries} of {shape}" if workload.entries else shape
    rows: dict[str, Row] = {}
    for channels_last in (False,) if workload.entries else (False, True):
        problem, calls = _pose(bench, workload, dtype, channels_last)
        ours = {op: bench.time(call) for op, (call, _) in calls.items()}
        theirs: dict[str, Sequence[float]] = {}
        for peer in peers if calls else ():
            peer.check(problem)
            theirs |= peer.times(problem)
        for op, (_, moved) in calls.items():
            is_gradient = op != workload.op
            title = workload.title + ", offset" * bool(workload.offset) + " gradient" * is_gradient
            row = rows.setdefault(op, Row(title, shape, moved / copy_rate, [], {}))
            row.phi.append(ours[op])
            for name, seconds in theirs.items():
                if len(seconds) > is_gradient:
                    row.peers[name] = min(row.peers.get(name, math.inf), seconds[is_gradient])
    return list(rows.values())


def _pose(
    bench: Bench, workload: Workload, dtype: str, channels_last: bool
) -> tuple[Problem, dict[str, tuple[Callable[[], Any], int]]]:
    """The problem, and for each op of it that the device has, its call and the bytes it moves."""
    inputs, attributes = _inputs(bench, workload, dtype, channels_last)
    op, calls = get_op(workload.op), {}

    def run(name: str, arrays: Sequence[Any]) -> tuple[Any, ...]:
        results = _call(bench, name, arrays, attributes)
        if has_kernel(name, bench.device, dtype):
            unread = phi.explain(name, *arrays, **attributes).plan.as_given * (name != op.name)
            read = [a for n, a in zip(get_op(name).inputs, arrays, strict=True) if n not in unread]
            moved = sum(math.prod(a.shape) * a.dtype.itemsize for a in (*read, *results))
            calls[name] = (lambda: phi.call(name, *arrays, **attributes)), moved
        return results

    results, dy = run(op.name, inputs), None
    if workload.gradient and op.grad:
        dy = bench.random(results[0].shape, dtype, channels_last)
        known = dict(zip(op.inputs + op.outputs, inputs + results, strict=True), dy=dy)
        results += run(op.grad, [known[name] for name in get_op(op.grad).inputs])
    return Problem(op.name, inputs, attributes, dy, results), calls


def _call(
    bench: Bench, op: str, arrays: Sequence[Any], attributes: dict[str, Any]
) -> tuple[Any, ...]:
    """A device may have a gradient and not its forward op. What it lacks is prepared on `cpu`."""
    if has_kernel(op, bench.device, arrays[0].dtype):
        return as_tuple(phi.call(op, *arrays, **attributes))
    hosted = [phi.to_numpy(array) if is_array(array) else array for array in arrays]
    return tuple(map(bench.put, as_tuple(phi.call(op, *hosted, **attributes))))


def _inputs(
    bench: Bench, workload: Workload, dtype: str, channels_last: bool
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    shape, attributes = workload.shape, workload.attributes
    x = bench.random(shape, dtype, channels_last, workload.offset)
    if workload.op.startswith("unpool"):
        pooled = _call(bench, f"max_pool{len(shape) - 2}d_with_index", [x], attributes)
        return pooled, attributes | {"output_size": shape[2:]}
    if not workload.entries:
        return (x,), attributes
    rows = bench.rng.random((workload.entries, 1)) ** workload.skew * shape[0]
    index = bench.put(rows.astype(np.int64))
    if workload.op == "gather_nd":
        return (x, index), attributes
    return (x, index, bench.random((workload.entries, *shape[1:]), dtype)), attributes
