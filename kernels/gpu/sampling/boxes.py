"""The launches of `roi_align` and its gradient."""

import functools
import math
from dataclasses import replace
from typing import Any

from phi.kernels.gpu.runtime.launch import Launch, index_dtype
from phi.kernels.gpu.sampling.channels import Pack, channel_constants, pack_of, words_of
from phi.plans.sampling import BoxesPlan

BLOCK, SIDE = 256, 16
READ_PACK, SPREAD_PACK = Pack(4, 8), Pack(8, 8)
SUMS = 32  # the most that a thread keeps for the gradient
ITEMS = 4 * BLOCK  # a block takes about this many pairs of a bin and a pack
LEAST_PACKS = 16  # for one block, if the channels lie side by side
SMALL_PANE, LARGE_PANE = 8, 16  # bins a side; a pane is a part of a box's bins


def finding(plan: BoxesPlan) -> Launch:
    return _launch(plan, "find_boxes", plan.boxes, READ_PACK, {}, {})


def reading(plan: BoxesPlan) -> Launch:
    panes = [-(-bins // LARGE_PANE) for bins in plan.bins[::-1]]
    pane = [-(-bins // count) for bins, count in zip(plan.bins[::-1], panes, strict=True)]
    area, packs = math.prod(pane), -(-plan.channels // _pack_size(plan, READ_PACK))
    blocks = -(-packs // max(ITEMS // area, LEAST_PACKS if plan.channels_last else 1))
    sizes = {"panes": panes, "pane": pane, "area": area, "count": plan.boxes}
    sizes["packs_each"] = -(-packs // blocks)
    threads = plan.boxes * math.prod(panes) * blocks * BLOCK
    constants = {"INTERLEAVED": plan.channels_last}
    launch = _launch(plan, "read_boxes", threads, READ_PACK, constants, sizes)
    return replace(launch, least_block=1, keeps_blocks=True)


def spreading(plan: BoxesPlan) -> Launch:
    return Launch.shrinkable(functools.partial(_spreading, plan), BLOCK, 2 * SIDE)


def _spreading(plan: BoxesPlan, block: int) -> Launch:
    size = _pack_size(plan, SPREAD_PACK)
    packs = -(-plan.channels // size)
    rows = max(1 << min(packs, SUMS // size, SIDE).bit_length() - 1, SIDE * SIDE // block)
    bundles = -(-packs // (block * rows // (SIDE * SIDE)))
    pane = SMALL_PANE if max(plan.bins) <= SMALL_PANE or plan.real == "float64" else LARGE_PANE
    down, across = (-(-length // SIDE) for length in plan.size)
    sizes: dict[str, Any] = {"bundles": bundles, "across": across, "down": down}
    threads = plan.batch * math.prod(sizes.values()) * block
    sizes["panes"] = [-(-bins // pane) for bins in plan.bins[::-1]]
    constants = {"ROWS": rows, "PANE": pane, "INTERLEAVED": plan.channels_last}
    return _launch(plan, "spread_boxes", threads, SPREAD_PACK, constants, sizes, block)


def index_of(plan: BoxesPlan) -> str:
    cells = plan.batch * math.prod(length + SIDE for length in plan.size)
    positions = max(cells, plan.boxes * math.prod(plan.bins))
    return index_dtype(positions * (plan.channels + SUMS))


def _pack_size(plan: BoxesPlan, most: Pack) -> int:
    return pack_of(plan, plan.channels_last, most)[0]


def _launch(
    plan: BoxesPlan, name: str, threads: int, pack: Pack,
    constants: dict[str, Any], sizes: dict[str, Any], block: int = BLOCK,
) -> Launch:  # fmt: skip
    boxes = {
        "count": plan.boxes, "batch": plan.batch, "channels": plan.channels,
        "ratio": plan.sampling_ratio, "aligned": plan.aligned,
        "scale": words_of(plan.spatial_scale, plan.real), "size": plan.size[::-1],
        "bins": plan.bins[::-1], "x": plan.strides(plan.size), "y": plan.strides(plan.bins),
    }  # fmt: skip
    return Launch.of(
        f"sampling/{name}",
        channel_constants(plan, plan.channels_last, pack) | constants,
        threads=threads,
        block_size=block,
        index=index_of(plan),
        sizes={"boxes": boxes, **sizes},
    )
