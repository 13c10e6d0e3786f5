"""The pooling workloads."""

from typing import Any, NamedTuple

import torch
from torch.nn import functional


class Workload(NamedTuple):
    """`window` is kernel size, stride and padding; one number asks for that adaptive size."""

    kind: str  # "avg", "max", or "index" for max with a mask
    window: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def title(self) -> str:
        kind = {"index": "max", "max": "max, no mask", "avg": "avg"}[self.kind]
        if len(self.window) > 1:
            return f"{kind} {', '.join(map(str, self.window))}"
        return f"global {kind}" if self.window == (1,) else f"adaptive {kind} to {self.window[0]}"

    def bytes_moved(self, x: torch.Tensor, y: torch.Tensor) -> tuple[int, int]:
        forward = x.nbytes + y.nbytes + (4 * y.numel() if self.kind == "index" else 0)
        return forward, forward + (x.nbytes if self.kind == "max" else 0)  # no mask, so x is read

    def phi_call(self) -> tuple[str, dict[str, Any]]:
        rank = len(self.shape) - 2
        attributes: dict[str, Any] = dict(
            zip(("kernel_size", "strides", "paddings"), self.window, strict=False)
        )
        attributes["adaptive"] = len(self.window) == 1
        if self.kind == "index":
            return f"max_pool{rank}d_with_index", attributes
        return f"pool{rank}d", attributes | {"pooling_type": self.kind, "exclusive": False}

    def torch_call(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        name = f"{'avg' if self.kind == 'avg' else 'max'}_pool{len(self.shape) - 2}d"
        function = getattr(functional, name if len(self.window) > 1 else f"adaptive_{name}")
        if self.kind == "index":
            return tuple(function(x, *self.window, return_indices=True))
        return (function(x, *self.window),)


MAIN = [
    Workload("index", (3, 2, 1), (256, 64, 112, 112)),
    Workload("index", (2, 2, 0), (64, 64, 224, 224)),
    Workload("index", (5, 1, 2), (256, 512, 20, 20)),
    Workload("avg", (3, 1, 1), (256, 288, 35, 35)),
    Workload("avg", (2, 2, 0), (256, 128, 56, 56)),
    Workload("avg", (1,), (1024, 2048, 7, 7)),
    Workload("avg", (6,), (16, 2048, 65, 65)),
    Workload("index", (2, 2, 0), (16, 32, 64, 64, 64)),
    Workload("avg", (3, 2, 1), (16, 32, 64, 64, 64)),
]
SUITES = {
    "main": MAIN,
    "no-mask": [workload._replace(kind="max") for workload in MAIN if workload.kind == "index"],
    # Other kinds of problem, which keep the tuning general.
    "unlike": [
        Workload("index", (3, 2, 0), (64, 64, 147, 147)),
        Workload("index", (3, 1, 1), (1024, 832, 7, 7)),
        Workload("index", (13, 1, 6), (128, 512, 19, 19)),
        Workload("index", (2, 2, 0), (1, 3, 4001, 4001)),
        Workload("index", (4, 4, 0), (64, 64, 16000)),
        Workload("index", (1,), (256, 256, 28, 28)),
        Workload("index", (7,), (256, 512, 23, 23)),
        Workload("avg", (3, 2, 1), (256, 3, 299, 299)),
        Workload("avg", (5, 3, 0), (256, 768, 17, 17)),
        Workload("avg", (8, 8, 0), (32, 64, 192, 192)),
        Workload("avg", (5, 1, 2), (1, 2, 16_000_001)),
        Workload("avg", (1,), (8, 96, 300, 300)),
    ],
}
