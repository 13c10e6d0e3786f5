"""One workload, forward and gradient, timed in each memory order and beside a peer."""

import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import phi
from phi.bench.benches import Bench
from phi.registry import has_kernel
from phi.registry.lookup import get_op
from phi.resolve import as_tuple, bind, is_array
from phi.testing.workload import Supply, Workload


class Problem(NamedTuple):
    """A call on a bench's arrays. `results` are phi's, followed by its gradients if it has `dy`."""

    workload: Workload
    inputs: tuple[Any, ...]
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
    rows: dict[str, Row] = {}
    for channels_last in (False, True) if workload.has_channels else (False,):
        problem, calls = _pose(bench, workload, dtype, channels_last)
        ours = {op: bench.time(call) for op, (call, _) in calls.items()}
        theirs: dict[str, Sequence[float]] = {}
        for peer in peers if calls else ():
            peer.check(problem)
            try:
                theirs |= peer.times(problem)
            except RuntimeError as error:  # one fault in a peer should not cost the whole suite
                warnings.warn(f"{peer.describe()} fails {workload.title}: {error}", stacklevel=1)
        for op, (_, moved) in calls.items():
            is_gradient = op != workload.op
            title = workload.title + ", offset" * bool(workload.offset) + " gradient" * is_gradient
            row = rows.setdefault(op, Row(title, workload.label, moved / copy_rate, [], {}))
            row.phi.append(ours[op])
            for name, seconds in theirs.items():
                if len(seconds) > is_gradient:
                    row.peers[name] = min(row.peers.get(name, math.inf), seconds[is_gradient])
    return list(rows.values())


def _pose(
    bench: Bench, workload: Workload, dtype: str, channels_last: bool
) -> tuple[Problem, dict[str, tuple[Callable[[], Any], int]]]:
    """The problem, and for each op of it that the device has, its call and the bytes it moves."""
    random = functools.partial(bench.random, dtype=dtype, channels_last=channels_last)
    supply = Supply(random, bench.put, functools.partial(_call, bench), bench.rng)
    inputs, attributes = workload.arguments(supply)
    op, calls = get_op(workload.op), {}

    def run(name: str, arrays: Sequence[Any]) -> tuple[Any, ...]:
        given = get_op(name).own_attributes(attributes)
        results = _call(bench, name, arrays, given)
        if has_kernel(name, bench.device, dtype):
            unread = get_op(name).unread(bind(get_op(name), arrays, given)[1])
            read = [a for n, a in zip(get_op(name).inputs, arrays, strict=True) if n not in unread]
            moved = sum(math.prod(a.shape) * a.dtype.itemsize for a in (*read, *results))
            calls[name] = (lambda: phi.call(name, *arrays, **given)), moved
        return results

    results, dy = run(op.name, inputs), None
    if workload.gradient and op.grad:
        dy = random(results[0].shape)
        known = dict(zip(op.inputs + op.outputs, inputs + results, strict=True))
        known[f"d{op.outputs[0]}"] = dy
        results += run(op.grad, [known[name] for name in get_op(op.grad).inputs])
    return Problem(workload, inputs, dy, results), calls


def _call(
    bench: Bench, op: str, arrays: Sequence[Any], attributes: dict[str, Any]
) -> tuple[Any, ...]:
    """A device may have a gradient and not its forward op. What it lacks is prepared on `cpu`."""
    if has_kernel(op, bench.device, arrays[0].dtype):
        return as_tuple(phi.call(op, *arrays, **attributes))
    hosted = [phi.to_numpy(array) if is_array(array) else array for array in arrays]
    return tuple(map(bench.put, as_tuple(phi.call(op, *hosted, **attributes))))
