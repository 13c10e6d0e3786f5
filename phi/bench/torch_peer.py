"""PyTorch as the peer: it judges each result in float64, and is timed on the same data."""

import functools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import phi
from phi.bench.benches import Bench, bench_for
from phi.bench.measure import Problem
from phi.resolve import as_tuple
from phi.testing.workload import Function

Tensor = torch.Tensor

COMPARED_AT_ONCE = 1 << 24  # cells


class TorchPeer:
    def __init__(self, clock: Bench) -> None:
        self.clock, self.times_deterministic_mode = clock, clock.is_gpu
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
        workload = problem.workload
        if self.would_break(problem):
            TorchPeer(bench_for("cpu", 1)).check(problem)
            return
        if not (judge := workload.judging_form(torch)):
            return
        # Row-major, since PyTorch 2.11's channels-last gradient of a padded average is wrong.
        wide = [_leaf(self.tensor(array).contiguous(), torch.float64) for array in problem.inputs]
        # Or else any duplicate may win.
        torch.use_deterministic_algorithms(
            workload.picks_winners and workload.has_deterministic_form
        )
        exact = as_tuple(judge(*wide))
        torch.use_deterministic_algorithms(False)
        if problem.dy is not None and not workload.picks_winners:
            exact += _backward(exact[0], wide, self.tensor(problem.dy).double().contiguous())
        for array, right in zip(problem.results, exact, strict=False):
            found = self.tensor(array)
            rtol = torch.finfo(found.dtype).eps + 1e-5 if found.is_floating_point() else 0
            atol = 1e-5 * right.abs().max().item() if rtol else 0
            assert found.shape == right.shape, (found.shape, right.shape)
            # In parts, since the comparison makes several copies.
            parts = (each.flatten().split(COMPARED_AT_ONCE) for each in (found, right.detach()))
            for ours, theirs in zip(*parts, strict=True):
                torch.testing.assert_close(ours.to(right.dtype), theirs, rtol=rtol, atol=atol)

    def times(self, problem: Problem) -> dict[str, Sequence[float]]:
        if self.would_break(problem) or not self.ways(problem):
            return {}
        times: dict[str, Sequence[float]] = {"PyTorch": self.best_times(problem)}
        if self.times_deterministic_mode and problem.workload.has_deterministic_form:
            torch.use_deterministic_algorithms(True)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
            times["deterministic"] = self.best_times(problem)
            torch.use_deterministic_algorithms(False)
        time.sleep(0.03)  # PyTorch's threads spin for a while after a call
        return times

    def would_break(self, problem: Problem) -> bool:
        return self.clock.is_gpu and problem.workload.breaks_torch_on_a_gpu

    def ways(self, problem: Problem) -> list[Function]:
        return problem.workload.torch_forms(torch)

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
    return torch.autograd.grad(y, leaves, dy, retain_graph=True, allow_unused=True)
