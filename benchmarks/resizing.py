"""The resizing workloads."""

from typing import Any, NamedTuple

import torch
from torch.nn import functional


class Workload(NamedTuple):
    mode: str
    scale: float
    shape: tuple[int, ...]
    antialias: bool = False

    @property
    def title(self) -> str:
        return f"{self.mode} x{self.scale}" + (", antialias" if self.antialias else "")

    def bytes_moved(self, x: torch.Tensor, y: torch.Tensor) -> tuple[int, int]:
        return (x.nbytes + y.nbytes,) * 2

    def phi_call(self) -> tuple[str, dict[str, Any]]:
        more = {"float32_coords": True} if self.mode == "nearest" else {"antialias": self.antialias}
        return f"{self.mode}_interp", {"scale_factor": self.scale, **more}

    def torch_call(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (functional.interpolate(x, None, self.scale, self.mode, antialias=self.antialias),)


SUITES = {
    "main": [
        Workload("nearest", 2, (64, 256, 40, 40)),
        Workload("bilinear", 2, (64, 256, 40, 40)),
        Workload("bilinear", 3.7, (32, 128, 33, 33)),
        Workload("bicubic", 2, (64, 256, 40, 40)),
        Workload("trilinear", 2, (16, 32, 32, 32, 32)),
    ],
    # Other kinds of problem, which keep the tuning general.
    "unlike": [
        Workload("bilinear", 2, (256, 512, 7, 7)),
        Workload("bilinear", 8, (16, 21, 65, 65)),
        Workload("bilinear", 0.75, (32, 64, 151, 151)),
        Workload("bicubic", 1.5, (1, 3, 2001, 3001)),
        Workload("bilinear", 0.25, (16, 3, 1080, 1920), antialias=True),
        Workload("bicubic", 0.125, (4, 3, 2160, 3840), antialias=True),
        Workload("nearest", 1.5, (8, 16, 60, 60, 60)),
        Workload("linear", 2.5, (32, 64, 16000)),
    ],
}
