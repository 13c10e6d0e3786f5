"""The samplings that are timed. Coordinates decide the speed, so they are like those of models."""

import functools
import importlib.util
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from phi.testing.case import Array
from phi.testing.workload import Arguments, Function, OnnxNode, Supply, Workload

Shape = tuple[int, ...]


def centres(shape: Shape) -> Array:
    """The cells' centres from -1 to 1, last axis first."""
    axes = [(np.arange(size, dtype="float32") + 0.5) * 2 / size - 1 for size in shape]
    return np.stack(np.meshgrid(*axes, indexing="ij")[::-1], axis=-1)


@dataclass(frozen=True)
class Grid(Workload):
    motion: str = "flow"
    result: Shape = ()

    @property
    def label(self) -> str:
        return f"{super().label} to {'x'.join(map(str, self.result))}"

    @property
    def largest(self) -> int:
        cells = max(math.prod(self.shape[2:]), math.prod(self.result))
        return self.shape[0] * max(self.shape[1], len(self.result)) * cells

    def arguments(self, supply: Supply) -> Arguments:
        rng, rank, grid = supply.rng, len(self.result), centres(self.result)
        cell, each = 2 / np.array(self.shape[:1:-1]), (self.shape[0], *[1] * rank, rank)
        if self.motion == "flow":  # a smooth field of about three cells
            waves = np.sin(
                grid.sum(axis=-1, keepdims=True) * 3 + rng.uniform(0, 6, each).astype("f4")
            )
            grid = grid + waves * (3 * cell).astype("f4")
        elif self.motion == "rotate":
            grid = grid @ np.array([[np.cos(0.5), np.sin(0.5)], [-np.sin(0.5), np.cos(0.5)]], "f4")
        elif self.motion == "patch":
            grid = rng.uniform(-1, 1, each) + grid * self.result[::-1] * cell / 2
        elif self.motion == "zoom":
            grid = 3 * grid
        else:
            grid = 2 * rng.random((self.shape[0], *grid.shape), "float32") - 1
        grid = np.broadcast_to(grid, (self.shape[0], *self.result, rank))
        x = supply.random(self.shape)
        return (x, supply.put(_beside(x, grid))), self.attributes

    def torch_forms(self, torch: Any) -> list[Function]:
        sample = torch.nn.functional.grid_sample
        return [lambda x, grid: sample(x, grid.to(x.dtype), **self.attributes, align_corners=False)]

    def onnx_node(self) -> OnnxNode | None:
        return OnnxNode("GridSample", self.attributes) if len(self.result) == 2 else None


@dataclass(frozen=True)
class Boxes(Workload):
    """Boxes are 10 to 40 cells a side."""

    boxes: int = 1024

    @property
    def label(self) -> str:
        return f"{self.boxes} boxes in {super().label}"

    @property
    def largest(self) -> int:
        results = self.boxes * self.shape[1] * self.attributes["output_size"] ** 2
        return int(max(math.prod(self.shape), results))

    def scaled(self, share: float) -> Self:
        return replace(super().scaled(share), boxes=round(self.boxes * share))

    def arguments(self, supply: Supply) -> Arguments:
        step = self.attributes["output_size"] * 60 / 256  # which one to six samples a bin divide
        extents = np.round(supply.rng.uniform(10, 40, (self.boxes, 2)) / step) * step
        firsts = supply.rng.random((self.boxes, 2)) * (self.shape[:1:-1] - extents)
        samples = np.arange(self.boxes)[:, None] * self.shape[0] // self.boxes
        x, boxes = supply.random(self.shape), np.hstack([samples, firsts, firsts + extents])
        return (x, supply.put(_beside(x, boxes))), self.attributes

    def torch_forms(self, torch: Any) -> list[Function]:
        if not importlib.util.find_spec("torchvision"):
            return []
        align = importlib.import_module("torchvision.ops").roi_align
        return [
            lambda x, boxes: align(x, boxes.detach().to(x.dtype), **self.attributes, aligned=True)
        ]


@dataclass(frozen=True)
class Attention(Workload):
    """`shape` is that of `value`. A query asks about two cells from its own place.

    With no count of `queries`, each cell is one.
    """

    queries: int = 0
    points: int = 4

    has_channels = False

    @property
    def label(self) -> str:
        return f"{self.queries or self.shape[1]} queries of {super().label}"

    @property
    def largest(self) -> int:
        return math.prod(self.shape) * 4  # PyTorch's form stores its samples

    def arguments(self, supply: Supply) -> Arguments:
        rng, levels = supply.rng, self.attributes["spatial_shapes"]
        places = np.concatenate([centres(level).reshape(-1, 2) for level in levels]) / 2 + 0.5
        places = rng.random((self.queries, 2)) if self.queries else places
        shape = (self.shape[0], len(places), self.shape[2], len(levels), self.points)
        offsets = (
            2 * rng.standard_normal((*shape, 2), "float32") / np.array(levels, "f4")[:, None, ::-1]
        )
        arrays = places[:, None, None, None] + offsets, rng.random(shape, "float32") / 8
        value = supply.random(self.shape)
        return (value, *(supply.put(_beside(value, a)) for a in arrays)), self.attributes

    def torch_forms(self, torch: Any) -> list[Function]:
        return [functools.partial(by_grid_sample, torch, levels=self.attributes["spatial_shapes"])]


def by_grid_sample(torch: Any, value: Any, locations: Any, weights: Any, levels: Any) -> Any:
    """Deformable attention as models spell it in PyTorch."""
    batch, _, heads, channels = value.shape
    planes = value.permute(0, 2, 3, 1).flatten(0, 1).split([h * w for h, w in levels], -1)
    grids = (2 * locations.to(value.dtype) - 1).transpose(1, 2).flatten(0, 1)
    samples = [
        torch.nn.functional.grid_sample(plane.unflatten(-1, level), grid, align_corners=False)
        for plane, level, grid in zip(planes, levels, grids.unbind(2), strict=True)
    ]
    factors = weights.to(value.dtype).transpose(1, 2).flatten(0, 1).flatten(2)[:, None]
    sums = (torch.cat(samples, -1) * factors).sum(-1)
    return sums.view(batch, heads * channels, -1).transpose(1, 2).contiguous()


def _beside(data: Any, coordinates: Array) -> Array:
    """In the type of the positions, and so coarse that those are exact, as the judge's are."""
    dtype = "float64" if data.dtype.itemsize == 8 else "float32"
    return np.ascontiguousarray(np.round(coordinates * 4096) / 4096, dtype)


def grid(motion: str, shape: Shape, result: Shape = (), **attributes: Any) -> Workload:
    title = ", ".join(["grid", motion, *attributes.values()])
    return Grid(title, "grid_sample", shape, attributes, motion=motion, result=result or shape[2:])


def boxes(size: int, ratio: int, shape: Shape) -> Workload:
    attributes = {"output_size": size, "sampling_ratio": ratio}
    return Boxes(f"roi_align to {size}, ratio {ratio}", "roi_align", shape, attributes)


def attention(batch: int, *levels: Shape, queries: int = 0) -> Workload:
    title, cells = f"attention, {'de' if queries else 'en'}coder", sum(map(math.prod, levels))
    given = {"spatial_shapes": levels}
    return Attention(title, "deformable_attention", (batch, cells, 8, 32), given, queries=queries)


MAIN = [
    grid("flow", (32, 64, 128, 128)),
    grid("rotate", (256, 3, 224, 224)),
    grid("patch", (17112, 1, 46, 62), (9, 9)),
    grid("flow", (2, 1, 160, 192, 224)),
    grid("random", (3, 32, 256, 256), (1024, 1024)),
    grid("random", (400, 1, 256, 256), (12544, 1)),
    grid("zoom", (64, 16, 128, 128), padding_mode="border"),
    grid("rotate", (256, 3, 224, 224), mode="bicubic", padding_mode="reflection"),
    attention(2, (100, 167), (50, 84), (25, 42), (13, 21)),
    attention(4, (128, 128), (64, 64), (32, 32)),
    attention(16, (80, 80), (40, 40), (20, 20), queries=500),
    boxes(7, 2, (2, 256, 200, 336)),
    boxes(7, 0, (2, 256, 200, 336)),
    boxes(14, 2, (8, 256, 50, 84)),
]
