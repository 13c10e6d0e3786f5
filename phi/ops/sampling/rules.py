"""Validation of sampling calls."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.dtypes import FLOATS
from phi.plans.sampling import PADDING_MODES, TAPS, BoxesPlan, PointsPlan
from phi.registry import ArraySpec, InvalidArgumentError

MOST_CELLS = 2**31 - 128  # of a plane, or of all levels; kernels count them in 32 bits
MOST_LEVELS = 16
MOST_SAMPLING_RATIO = 1024


def plan_grid(x: Input, grid: Input, given: Attributes) -> PointsPlan:
    x = read.required("x", x)
    if (rank := len(x.shape) - 2) not in (2, 3):
        raise InvalidArgumentError(f"x must have 4 or 5 axes (NCHW or NCDHW), got shape {x.shape}")
    grid, sizes = _coordinates("grid", grid, "x", x), _plane(x, rank)
    if len(grid.shape) != rank + 2 or (grid.shape[0], grid.shape[-1]) != (x.shape[0], rank):
        raise InvalidArgumentError(
            f"grid must have shape ({x.shape[0]}, {rank} sizes of the result, {rank}) for x of "
            f"shape {x.shape}, got {grid.shape}"
        )
    modes = [mode for mode in TAPS if rank == 2 or mode != "bicubic"]
    modes = modes if x.dtype in FLOATS else ["nearest"]
    return PointsPlan(
        outputs=(replace(x, shape=grid_shapes(x, grid)[0]),),
        row_major=("grid", "ddgrid"),
        batch=x.shape[0],
        channels=x.shape[1],
        coordinate_dtype=grid.dtype,
        levels=(sizes,),
        queries=math.prod(grid.shape[1:-1]),
        row=grid.shape[-2],
        mode=read.word(f"mode on {x.dtype} in {rank}-D", given["mode"], modes),
        padding_mode=read.word("padding_mode", given["padding_mode"], PADDING_MODES),
        align_corners=read.flag("align_corners", given["align_corners"]),
    )


def plan_grid_grad(x: Input, grid: Input, dy: Input, given: Attributes) -> PointsPlan:
    dy = read.required("dy", dy)
    forward = plan_grid(dx := read.gradient_spec(x, dy), grid, given)
    read.check_result_shape(dy, [forward.outputs[0].shape])
    return replace(forward, outputs=(dx, _coordinates("grid", grid, "x", dx)))


def plan_grid_grad_grad(
    x: Input, grid: Input, dy: Input, ddx: Input, ddgrid: Input, given: Attributes
) -> PointsPlan:
    first = plan_grid_grad(x, grid, dy, given)
    for name, change, original in zip(("x", "grid"), (ddx, ddgrid), first.outputs, strict=True):
        change = read.required(f"dd{name}", change)
        read.check_same_shape(f"dd{name}", change, name, original)
        read.check_same_dtype(f"dd{name}", change, name, original)
    ddy = replace(first.outputs[0], shape=read.required("dy", dy).shape)
    return replace(first, outputs=(*first.outputs, ddy))


def grid_shapes(x: ArraySpec, grid: ArraySpec, /, **given: Any) -> list[Shape]:
    return [(*x.shape[:2], *grid.shape[1:-1])]


def grid_gradient_reads(given: Attributes) -> list[str]:
    return [] if str(given["mode"]).lower() == "nearest" else ["x"]


def plan_boxes(x: Input, boxes: Input, given: Attributes) -> BoxesPlan:
    x = read.required("x", x)
    size, boxes = _plane(x, 2), _coordinates("boxes", boxes, "x", x)
    if boxes.shape[1:] != (5,):
        raise InvalidArgumentError(
            f"boxes must have shape (K, 5): the sample's number, then x1, y1, x2, y2; "
            f"got {boxes.shape}"
        )
    # torchvision's default is -1.
    ratio = read.integer("sampling_ratio", given["sampling_ratio"], -read.MAX_SIZE)
    if ratio > MOST_SAMPLING_RATIO:
        read.refuse("sampling_ratio", f"at most {MOST_SAMPLING_RATIO}", ratio)
    y = replace(x, shape=box_shapes(x, boxes, **given)[0])
    if math.prod(y.shape[2:]) > read.MAX_SIZE:
        read.refuse("output_size", f"at most {read.MAX_SIZE} bins in all", y.shape[2:])
    return BoxesPlan(
        outputs=(y,),
        row_major=("boxes",),
        batch=x.shape[0],
        channels=x.shape[1],
        coordinate_dtype=boxes.dtype,
        size=size,
        boxes=boxes.shape[0],
        bins=y.shape[2:],
        spatial_scale=read.positive("spatial_scale", given["spatial_scale"]),
        sampling_ratio=max(ratio, 0),
        aligned=read.flag("aligned", given["aligned"]),
        check_indices=read.flag("check_indices", given["check_indices"]),
    )


def plan_boxes_grad(x: Input, boxes: Input, dy: Input, given: Attributes) -> BoxesPlan:
    dy = read.required("dy", dy)
    forward = plan_boxes(dx := read.gradient_spec(x, dy), boxes, given)
    read.check_result_shape(dy, [forward.outputs[0].shape])
    return replace(forward, outputs=(dx,))


def box_shapes(x: ArraySpec, boxes: ArraySpec, /, **given: Any) -> list[Shape]:
    return [(boxes.shape[0], x.shape[1], *read.per_axis("output_size", given["output_size"], 2))]


def plan_attention(value: Input, locations: Input, weights: Input, given: Attributes) -> PointsPlan:
    value, levels = read.required("value", value), _levels(given["spatial_shapes"])
    cells = sum(map(math.prod, levels))
    if len(value.shape) != 4 or value.shape[1] != cells or cells > MOST_CELLS:
        raise InvalidArgumentError(
            f"value must have shape (B, S, heads, D), where S is the {cells} cells of "
            f"spatial_shapes, and at most {MOST_CELLS}; got {value.shape}"
        )
    batch, _, heads, channels = value.shape
    locations = _coordinates("locations", locations, "value", value)
    weights = _coordinates("weights", weights, "value", value)
    if given["points"] is None:
        each = locations.shape[4] if len(locations.shape) == 6 else 0
        points, per_head = (each,) * len(levels), (len(levels), each)
        spelt = f"{len(levels)}, P"
    else:
        points = read.each_axis("points", given["points"], len(levels), "int", _count, "level")
        per_head, spelt = (sum(points),), str(sum(points))  # type: ignore[assignment]
    queries = locations.shape[1] if locations.shape[1:] else 0
    if locations.shape != (batch, queries, heads, *per_head, 2):
        raise InvalidArgumentError(
            f"locations must have shape ({batch}, Q, {heads}, {spelt}, 2), got {locations.shape}"
        )
    if weights.shape != locations.shape[:-1]:
        raise InvalidArgumentError(
            f"weights must have the shape of locations without its last axis, "
            f"{locations.shape[:-1]}, got {weights.shape}"
        )
    return PointsPlan(
        outputs=(ArraySpec(attention_shapes(value, locations)[0], value.dtype),),
        batch=batch,
        channels=channels,
        coordinate_dtype=locations.dtype,
        levels=levels,
        queries=queries,
        points=points,
        heads=heads,
        weight_dtype=weights.dtype,
    )


def plan_attention_grad(
    value: Input, locations: Input, weights: Input, dy: Input, given: Attributes
) -> PointsPlan:
    forward, dy = plan_attention(value, locations, weights, given), read.required("dy", dy)
    read.check_same_dtype("dy", dy, "value", forward.outputs[0])
    read.check_result_shape(dy, [forward.outputs[0].shape])
    specs = (spec for spec in (value, locations, weights) if spec)
    return replace(forward, outputs=tuple(replace(spec, channels_last=False) for spec in specs))


def attention_shapes(
    value: ArraySpec, locations: ArraySpec, /, *_: Any, **given: Any
) -> list[Shape]:
    return [(value.shape[0], locations.shape[1], value.shape[2] * value.shape[3])]


def _count(name: str, value: Any) -> int:
    return read.integer(name, value, 0)


def _levels(given: Any) -> tuple[Shape, ...]:
    pairs = given.tolist() if isinstance(given, np.ndarray) and given.size < 1000 else given
    is_list = read.is_sequence(pairs) and 0 < len(pairs) <= MOST_LEVELS
    if not (is_list and all(read.is_sequence(read.plain(pair)) for pair in pairs)):
        read.refuse("spatial_shapes", f"1 to {MOST_LEVELS} pairs of (height, width)", given)
    return tuple(read.per_axis(f"spatial_shapes[{n}]", pair, 2) for n, pair in enumerate(pairs))


def _plane(x: ArraySpec, rank: int) -> Shape:
    if math.prod(sizes := read.spatial_sizes(x, rank)) > MOST_CELLS:
        raise InvalidArgumentError(
            f"a plane of x may have at most {MOST_CELLS} cells, got shape {x.shape}"
        )
    return sizes


def _coordinates(name: str, spec: Input, data_name: str, data: ArraySpec) -> ArraySpec:
    spec = read.required(name, spec)
    if data.dtype not in FLOATS:
        allowed: tuple[str, ...] = FLOATS
    else:
        allowed = (data.dtype, "float32") if data.dtype.endswith("16") else (data.dtype,)
    if spec.dtype not in allowed:
        raise InvalidArgumentError(
            f"{name} must be {' or '.join(allowed)}, since {data_name} is {data.dtype}; "
            f"got {spec.dtype}"
        )
    return replace(spec, channels_last=False)
