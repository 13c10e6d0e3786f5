"""The peers beyond eager PyTorch: torch.compile on a GPU, and ONNX Runtime on the CPU."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

import phi
from phi.bench.benches import Bench
from phi.bench.measure import Problem
from phi.bench.torch_peer import Function, TorchPeer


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
        x = problem.inputs[0]
        if x.dtype != np.float32 or not x.flags.c_contiguous or not (node := _node_for(problem)):
            return {}
        feeds = dict(zip("abc", problem.inputs, strict=False))
        run = functools.partial(_session(*node, feeds).run, None, feeds)
        found, ours = run()[0], problem.results[0]
        # Its threads may lose a scatter's duplicates, and it rounds some sizes and edges otherwise.
        if found.shape != ours.shape or not np.allclose(found, ours, atol=2e-3):
            return {}
        return {"ONNX Runtime": [self.clock.time(run)]}


def _node_for(problem: Problem) -> tuple[str, dict[str, Any], int] | None:
    """The operator, its attributes, and how many results it has."""
    op, given, rank = problem.op, problem.attributes, problem.inputs[0].ndim - 2
    if op == "gather_nd":
        return "GatherND", {}, 1
    if op == "scatter_nd" and given["reduce"] != "mean":
        return "ScatterND", {"reduction": given["reduce"].replace("assign", "none")}, 1
    if op.endswith("_interp"):
        mode = next(mode for mode in ("nearest", "linear", "cubic") if mode in op)
        options: dict[str, Any] = {"mode": mode, "scales": [1, 1, *[given["scale_factor"]] * rank]}
        if mode == "nearest":
            options |= {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        elif given["antialias"]:
            options |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
        return "Resize", options, 1
    if not op.startswith(("pool", "max_pool")):
        return None
    name, masks = "AveragePool" if given.get("pooling_type") == "avg" else "MaxPool", "index" in op
    if "adaptive" in given:
        return (f"Global{name}", {}, 1) if given["kernel_size"] == 1 and not masks else None
    names = {"kernel_size": "kernel_shape", "strides": "strides", "dilations": "dilations"}
    options = {theirs: [given[ours]] * rank for ours, theirs in names.items() if ours in given}
    options |= {"pads": [given["paddings"]] * 2 * rank, "ceil_mode": int("ceil_mode" in given)}
    return name, options | ({"count_include_pad": 1} if name == "AveragePool" else {}), 1 + masks


def _session(name: str, attributes: dict[str, Any], results: int, feeds: dict[str, Any]) -> Any:
    import onnxruntime
    from onnx import helper, numpy_helper

    inputs, outputs, constants = list(feeds), ["y", "mask"][:results], []
    if scales := attributes.pop("scales", None):
        inputs += "", "scales"
        constants.append(numpy_helper.from_array(np.array(scales, "float32"), "scales"))
    given = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for key, a in feeds.items()
    ]
    made = list(map(helper.make_empty_tensor_value_info, outputs))
    node = helper.make_node(name, inputs, outputs, **attributes)
    graph = helper.make_graph([node], name, given, made, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = phi.get_num_threads()
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
