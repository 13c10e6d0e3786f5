"""Samplings with their right values, and calls that must fail."""

from typing import Any

import numpy as np

from phi.registry import OutOfRangeError
from phi.testing.case import Array, Case, plane, refused

inf, nan = np.inf, np.nan
ROW = plane([[1, 2, 4, 8]])


def along_row(*xs: float) -> Array:
    """A grid of one row, at these x."""
    return np.array([[[(x, 0) for x in xs]]], "float32")


def boxes(*rows: Any) -> Array:
    return np.array(rows, "float32")


def _reads(title: str, xs: list[float], results: list[float], **given: Any) -> Case:
    return Case(title, "grid_sample", (ROW, along_row(*xs)), given, plane([results]))


WILD = [nan, inf, -inf, 3e38, -3e38]
VALUE, WEIGHTS = ROW.reshape(1, 4, 1, 1), np.ones((1, 2, 1, 1, 1), "float32")
LOCATIONS = np.array([nan, 0.5, inf, 0.5], "float32").reshape(1, 2, 1, 1, 1, 2)
LEVELS = {"spatial_shapes": [(1, 4)]}

# fmt: off
WORKED = (
    _reads("the edges of the end cells", [-1, 0, 1], [0.5, 3, 4]),
    _reads("the centres of the end cells", [-1, 0, 1], [1, 3, 8], align_corners=True),
    _reads("halves go to the even cell", [-0.5, 0, 0.5, 1], [1, 4, 4, 0], mode="nearest"),
    _reads("a reflection", [1.75, -1.75, 4.25], [4, 2, 4], padding_mode="reflection"),
    _reads("a cubic", [0], [(19 * 6 - 3 * 9) / 32], mode="bicubic"),
    _reads("wild points among zeros", WILD, [nan, 0, 0, 0, 0]),
    _reads("wild points at the border", WILD, [nan, 8, 1, 8, 1], padding_mode="border"),
    _reads("wild cubics", WILD, [nan, 8, 1, 8, 1], mode="bicubic", padding_mode="border"),
    _reads("infinite reflections", WILD[:3], [nan] * 3,
           mode="nearest", padding_mode="reflection"),
    Case("an infinity is outside one cell too", "grid_sample",
         (plane([[5]]), along_row(inf, 1e30)), {"align_corners": True}, plane([[0, 5]])),
    Case("an infinity in x reaches no point outside", "grid_sample",
         (plane([[inf, 1, 1, inf]]), along_row(-2, 2)), {}, plane([[0, 0]])),
    Case("labels keep every digit", "grid_sample",
         (plane([[2**63 - 1, 7]], "int64"), along_row(-0.5, nan, 5)), {"mode": "nearest"},
         plane([[2**63 - 1, 0, 0]], "int64")),
    Case("a NaN point adds nothing", "grid_sample_grad",
         (ROW, along_row(nan, inf, 0), plane([[nan, inf, 2]])), {"padding_mode": "zeros"},
         (plane([[0, 1, 1, 0]]), np.array([[[[nan, nan], [0, 0], [8, -3]]]], "float32"))),
    Case("an infinite dy reaches only its cells", "grid_sample_grad",
         ((1, 1, 1, 4), along_row(-0.75, -0.25, -0.25, 0.25), plane([[inf, inf, -inf, 1e-30]])),
         {"mode": "nearest"}, (plane([[inf, nan, 1e-30, 0]]), np.zeros((1, 1, 4, 2), "float32"))),
    Case("samples outside count as zeros", "roi_align",
         (ROW, boxes([0, 2, 0, 10, 1])), {"output_size": 1}, plane([[(4 + 8 + 8) / 8]])),
    Case("a box with no extent has no samples", "roi_align",
         (ROW, boxes([0, 2, 0, 2, 1])), {"output_size": 1}, plane([[0]])),
    Case("unaligned, a box is at least a cell wide", "roi_align",
         (ROW, boxes([0, 2, 0, 2, 0])), {"output_size": 1, "aligned": False}, plane([[6]])),
    Case("wild boxes", "roi_align",
         (ROW, boxes([0, nan, 0, 1, 1], [0, 0, 0, inf, 1], [0, -inf, 0, 1, 1],
                     [0, 1e30, 0, 2e30, 1])),
         {"output_size": 1}, np.array([nan, 0, 0, 0], "float32").reshape(4, 1, 1, 1)),
    Case("a box of a million cells", "roi_align",
         (ROW, boxes([0, 0, 0, 2**20, 1])), {"output_size": 1}, plane([[23 / 2**20]])),
    Case("a NaN box adds nothing", "roi_align_grad",
         (ROW.shape, boxes([0, nan, 0, 1, 1], [0, 0, 0, 1, 1]), np.ones((2, 1, 1, 1), "float32")),
         {"output_size": 1}, plane([[1, 0, 0, 0]])),
    Case("wild locations", "deformable_attention",
         (VALUE, LOCATIONS, WEIGHTS), LEVELS, np.array([[[nan], [0]]], "float32")),
)

GRID, BOX = along_row(0), boxes([0, 0, 0, 1, 1])

ERRORS = (
    refused("grid_sample", (ROW[0], GRID), {}, "x must have 4 or 5 axes"),
    refused("grid_sample", (ROW[..., :0], GRID), {}, "spatial sizes of at least 1"),
    refused("grid_sample", (ROW, GRID[..., :1]), {}, "(1, 2 sizes of the result, 2) for x of"),
    refused("grid_sample", (ROW, GRID.repeat(2, 0)), {}, "got (2, 1, 1, 2)"),
    refused("grid_sample", (ROW, GRID.astype("float64")), {},
            "grid must be float32, since x is float32; got float64"),
    refused("grid_sample", (ROW[None], np.zeros((1, 1, 1, 1, 3), "float32")), {"mode": "bicubic"},
            "mode on float32 in 3-D must be one of 'nearest', 'bilinear', got 'bicubic'"),
    refused("grid_sample", (ROW.astype("uint8"), GRID), {}, "must be one of 'nearest', got"),
    refused("grid_sample", (ROW, GRID), {"padding_mode": "reflect"}, "'border', 'reflection'"),
    refused("grid_sample_grad", (ROW, GRID, ROW), {}, "dy must have the result's shape"),
    refused("grid_sample_grad", (ROW.shape, GRID, ROW[..., :1]), {}, "x must be an array"),
    refused("grid_sample_grad_grad", (ROW, GRID, ROW[..., :1], ROW, ROW), {},
            "ddgrid must have the shape of grid"),
    refused("roi_align", (ROW, BOX[:, 1:]), {"output_size": 1}, "boxes must have shape (K, 5)"),
    refused("roi_align", (ROW, BOX.astype(int)), {"output_size": 1}, "boxes must be float32"),
    refused("roi_align", (ROW, BOX), {"output_size": 0}, "output_size must be at least 1"),
    refused("roi_align", (ROW, BOX), {"output_size": 1, "spatial_scale": 0}, "positive and finite"),
    refused("roi_align", (ROW, BOX), {"output_size": 1, "sampling_ratio": 1025}, "at most 1024"),
    refused("roi_align_grad", (ROW, BOX, ROW), {"output_size": 1}, "dy must have the result's"),
    refused("deformable_attention", (VALUE, LOCATIONS, WEIGHTS), {"spatial_shapes": [(2, 3)]},
            "where S is the 6 cells of spatial_shapes"),
    refused("deformable_attention", (VALUE, LOCATIONS, WEIGHTS), {"spatial_shapes": (1, 4)},
            "spatial_shapes must be 1 to 16 pairs of (height, width)"),
    refused("deformable_attention", (VALUE, LOCATIONS[0], WEIGHTS), LEVELS,
            "locations must have shape (1, Q, 1, 1, P, 2)"),
    refused("deformable_attention", (VALUE, LOCATIONS, WEIGHTS), LEVELS | {"points": [1, 2]},
            "points must be one int, or 1 (one per level)"),
    refused("deformable_attention", (VALUE, LOCATIONS, WEIGHTS[:, :1]), LEVELS,
            "weights must have the shape of locations without its last axis"),
    refused("deformable_attention_grad", (VALUE, LOCATIONS, WEIGHTS, ROW), LEVELS,
            "dy must have the result's shape, (1, 2, 1)"),
)

# These depend on the data, so it is a kernel that finds them.
STRAYS = tuple(
    refused(op, (ROW, boxes(BOX[0], [number, 0, 0, 1, 1]), *dy), {"output_size": 1},
            f"boxes[1, 0] is {number}; x has 1 samples", OutOfRangeError)
    for number in (1.0, -1.0, 0.5, nan)
    for op, dy in (("roi_align", []), ("roi_align_grad", [np.ones((2, 1, 1, 1), "float32")]))
)
# fmt: on
