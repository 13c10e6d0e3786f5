"""The peers beyond those of `phi bench`: torch.compile, ONNX Runtime, and an untimed PyTorch."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

import phi
from phi.bench.benches import Bench
from phi.bench.measure import Problem
from phi.bench.torch_peer import TorchPeer
from phi.testing.workload import Function, OnnxNode


class CompiledPeer(TorchPeer):
    def describe(self) -> str:
        return "torch.compile"

    def check(self, problem: Problem) -> None:
        """Eager PyTorch judges the same functions."""

    def times(self, problem: Problem) -> dict[str, Sequence[float]]:
        torch.compiler.reset()
        # A backward pass is timed many times, so it may not reuse what it saved.
        with torch._functorch.config.patch(donated_buffer=False):
            return {"compiled": self.best_times(problem)}

    def ways(self, problem: Problem) -> list[Function]:
        return [torch.compile(way, dynamic=False) for way in super().ways(problem)]


class UntimedPeer(TorchPeer):
    """PyTorch only judges the values. Some of its gradients are very slow in half types."""

    def times(self, problem: Problem) -> dict[str, Sequence[float]]:
        return {}


class OnnxPeer:
    """It has no gradients, and takes row-major arrays only."""

    def __init__(self, clock: Bench) -> None:
        self.clock = clock

    def describe(self) -> str:
        import onnxruntime

        return f"ONNX Runtime {onnxruntime.__version__}"

    def check(self, problem: Problem) -> None:
        """`times` checks the result of the session that it times."""

    def times(self, problem: Problem) -> dict[str, Sequence[float]]:
        x, node = problem.inputs[0], problem.workload.onnx_node()
        if x.dtype != np.float32 or not x.flags.c_contiguous or not node:
            return {}
        feeds = dict(zip("abc", problem.inputs, strict=False))
        run = functools.partial(_session(node, feeds).run, None, feeds)
        found, ours = run()[0], problem.results[0]
        # Its threads may lose a scatter's duplicates, and it rounds some sizes and edges otherwise.
        if found.shape != ours.shape or not np.allclose(found, ours, atol=2e-3):
            return {}
        return {"ONNX Runtime": [self.clock.time(run)]}


def _session(node: OnnxNode, feeds: dict[str, Any]) -> Any:
    import onnxruntime
    from onnx import helper, numpy_helper

    names = ["" if value is None else f"constant{n}" for n, value in enumerate(node.constants)]
    pairs = zip(node.constants, names, strict=True)
    constants = [numpy_helper.from_array(value, name) for value, name in pairs if name]
    outputs = [f"result{number}" for number in range(node.results)]
    given = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for key, a in feeds.items()
    ]
    made = list(map(helper.make_empty_tensor_value_info, outputs))
    call = helper.make_node(node.name, [*feeds, *names], outputs, **node.attributes)
    graph = helper.make_graph([call], node.name, given, made, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = phi.get_num_threads()
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
