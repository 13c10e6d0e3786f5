"""The resizings that are timed."""

from typing import Any

import numpy as np

from phi.testing.workload import Function, OnnxNode, Workload


class Resizing(Workload):
    def torch_forms(self, torch: Any) -> list[Function]:
        scale, antialias = self.attributes["scale_factor"], self.attributes.get("antialias", False)
        options = {"mode": self.op.removesuffix("_interp"), "antialias": antialias}
        return [lambda x: torch.nn.functional.interpolate(x, None, scale, **options)]

    def judging_form(self, torch: Any) -> Function:
        (resize,) = self.torch_forms(torch)

        def gather(x: Any) -> Any:
            """On a GPU, PyTorch's own gradient may go to other cells than those that it read."""
            cells = torch.arange(x[0, 0].numel(), dtype=torch.float64, device=x.device)
            read = resize(cells.view(1, 1, *x.shape[2:]))[0, 0].long()
            return x.flatten(2).index_select(2, read.flatten()).unflatten(2, read.shape)

        return gather if self.op == "nearest_interp" else resize

    def onnx_node(self) -> OnnxNode:
        mode = next(mode for mode in ("nearest", "linear", "cubic") if mode in self.op)
        options: dict[str, Any] = {"mode": mode}
        if mode == "nearest":
            options |= {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        elif self.attributes["antialias"]:
            options |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
        scales = [1, 1, *[self.attributes["scale_factor"]] * (len(self.shape) - 2)]
        return OnnxNode("Resize", options, (None, np.array(scales, "float32")))


def resizing(mode: str, scale: float, shape: tuple[int, ...], antialias: bool = False) -> Workload:
    more = {"float32_coords": True} if mode == "nearest" else {"antialias": antialias}
    title = f"{mode} x{scale}" + (", antialias" if antialias else "")
    return Resizing(title, f"{mode}_interp", shape, {"scale_factor": scale, **more})


MAIN = [
    resizing("nearest", 2, (64, 256, 40, 40)),
    resizing("bilinear", 2, (64, 256, 40, 40)),
    resizing("bilinear", 3.7, (32, 128, 33, 33)),
    resizing("bicubic", 2, (64, 256, 40, 40)),
    resizing("trilinear", 2, (16, 32, 32, 32, 32)),
]
