"""PyTorch as the peer: it judges each result in float64, and is timed on the same data."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.utils.dlpack import from_dlpack

import phi
from phi.bench.benches import Bench, bench_for
from phi.bench.measure import Problem
from phi.testing.case import as_tuple

Tensor = torch.Tensor
Function = Callable[..., Any]

REDUCTIONS = {"add": "sum", "mul": "prod", "min": "amin", "max": "amax", "mean": "mean"}


class TorchPeer:
    def __init__(self, clock: Bench) -> None:
        self.clock = clock
        torch.set_num_threads(phi.get_num_threads())

    @classmethod
    def beside(cls, bench: Bench) -> "TorchPeer | None":
        """None where PyTorch cannot run on the bench's hardware."""
        if not bench.is_gpu:
            return cls(bench_for("cpu", bench.repeats))
        if torch.cuda.is_available() and torch.cuda.get_device_name() in bench.describe():
            return cls(bench_for("cuda", bench.repeats))
        return None

    def describe(self) -> str:
        return f"PyTorch {torch.__version__} on {self.clock.device}"

    def check(self, problem: Problem) -> None:
        # Row-major, since PyTorch 2.11's channels-last gradient of a padded average is wrong.
        wide = [_leaf(self.tensor(array).contiguous(), torch.float64) for array in problem.inputs]
        repeatable = problem.attributes.get("reduce") == "assign"  # else any duplicate may win
        torch.use_deterministic_algorithms(repeatable)
        exact = as_tuple(_ways(problem)[0](*wide))
        torch.use_deterministic_algorithms(False)
        if problem.dy is not None:
            exact += _backward(exact[0], wide, self.tensor(problem.dy).double().contiguous())
        # PyTorch gives a gradient to the duplicates that lost, too.
        if repeatable or problem.op.startswith("unpool"):
            exact = exact[:1]
        for array, right in zip(problem.results, exact, strict=False):
            found = self.tensor(array)
            rtol = torch.finfo(found.dtype).eps + 1e-5 if found.is_floating_point() else 0
            atol = 1e-5 * right.abs().max().item() if rtol else 0
            torch.testing.assert_close(found.to(right.dtype), right.detach(), rtol=rtol, atol=atol)

    def times(self, problem: Problem) -> dict[str, Sequence[float]]:
        times: dict[str, Sequence[float]] = {"PyTorch": self.best_times(problem)}
        if self.clock.is_gpu and "pool" not in problem.op and "interp" not in problem.op:
            torch.use_deterministic_algorithms(True)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
            times["deterministic"] = self.best_times(problem)
            torch.use_deterministic_algorithms(False)
        time.sleep(0.03)  # PyTorch's threads spin for a while after a call
        return times

    def ways(self, problem: Problem) -> list[Function]:
        return _ways(problem)

    def best_times(self, problem: Problem) -> list[float]:
        tensors, times = list(map(self.tensor, problem.inputs)), []
        tensors = [tensor if tensor.is_floating_point() else tensor.long() for tensor in tensors]
        for way in self.ways(problem):
            actions = [functools.partial(way, *tensors)]
            if problem.dy is not None:
                leaves = [_leaf(tensor, tensor.dtype) for tensor in tensors]
                y = as_tuple(way(*leaves))[0]
                actions.append(functools.partial(_backward, y, leaves, self.tensor(problem.dy)))
            times.append([self.clock.time(action) for action in actions])
        return [min(direction) for direction in zip(*times, strict=True)]

    def tensor(self, array: Any) -> Tensor:
        array = phi.to_device(array, self.clock.device)
        if array.dtype.name == "bfloat16":  # which DLPack does not take from NumPy
            return from_dlpack(array.view(np.int16)).view(torch.bfloat16)
        return from_dlpack(array)


def _leaf(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if not tensor.is_floating_point():
        return tensor.long()
    return tensor.to(dtype).detach().requires_grad_()


def _backward(y: Tensor, inputs: Sequence[Tensor], dy: Tensor) -> tuple[Tensor, ...]:
    leaves = [tensor for tensor in inputs if tensor.requires_grad]
    return torch.autograd.grad(y, leaves, dy, retain_graph=True)


def _ways(problem: Problem) -> list[Function]:
    """The functions that do the problem's work. The fastest counts."""
    op, given, rank = problem.op, problem.attributes, len(problem.inputs[0].shape) - 2
    if op == "gather_nd":
        return [lambda x, i: x.index_select(0, i[:, 0]), lambda x, i: x.gather(0, _spread(i, x))]
    if op == "scatter_nd":
        return _scatters(given["reduce"])
    if op.endswith("_interp"):
        options = {"mode": op.removesuffix("_interp"), "antialias": given.get("antialias", False)}
        return [lambda x: functional.interpolate(x, None, given["scale_factor"], **options)]
    window = [given[name] for name in ("kernel_size", "strides", "paddings") if name in given]
    if op.startswith("unpool"):
        unpool = getattr(functional, f"max_{op}")
        return [lambda x, indices: unpool(x, indices, *window, given["output_size"])]
    name = "adaptive_" * ("adaptive" in given) + f"{given.get('pooling_type', 'max')}_pool{rank}d"
    names = {"dilations": "dilation", "ceil_mode": "ceil_mode"}
    more = {theirs: given[ours] for ours, theirs in names.items() if ours in given}
    more |= {"return_indices": True} if op.endswith("_with_index") else {}
    pool = getattr(functional, name)
    return [lambda x: pool(x, *window, **more)]


def _scatters(reduce: str) -> list[Function]:
    if reduce == "assign":
        return [lambda x, i, updates: x.index_put((i[:, 0],), updates)]
    if reduce == "add":
        return [
            lambda x, i, updates: x.index_add(0, i[:, 0], updates),
            lambda x, i, updates: x.scatter_add(0, _spread(i, x), updates),
        ]
    return [lambda x, i, updates: x.scatter_reduce(0, _spread(i, x), updates, REDUCTIONS[reduce])]


def _spread(index: Tensor, x: Tensor) -> Tensor:
    return index.expand(-1, x.shape[1]) if x.ndim > 1 else index[:, 0]
