"""The paddings that are timed."""

from typing import Any

import numpy as np

from phi.testing.workload import Function, OnnxNode, Workload


class Padding(Workload):
    def torch_forms(self, torch: Any) -> list[Function]:
        amounts, mode = [self.attributes["paddings"]] * 2 * (len(self.shape) - 2), self.mode
        return [lambda x: torch.nn.functional.pad(x, amounts, mode)]

    def onnx_node(self) -> OnnxNode:
        amounts = [0, 0, *[self.attributes["paddings"]] * (len(self.shape) - 2)] * 2
        mode = {"replicate": "edge", "circular": "wrap"}.get(self.mode, self.mode)
        return OnnxNode("Pad", {"mode": mode}, (np.array(amounts, np.int64),))

    @property
    def mode(self) -> str:
        return str(self.attributes["mode"])


def padding(mode: str, amount: int, shape: tuple[int, ...]) -> Workload:
    return Padding(f"{mode} by {amount}", "pad", shape, {"paddings": amount, "mode": mode})


MAIN = [
    padding("reflect", 3, (32, 64, 256, 256)),
    padding("replicate", 3, (32, 64, 256, 256)),
    padding("reflect", 1, (256, 256, 37, 37)),
    padding("circular", 2, (64, 96, 120, 180)),
    padding("reflect", 4, (64, 32, 48000)),
    padding("replicate", 1, (16, 32, 64, 64, 64)),
]
