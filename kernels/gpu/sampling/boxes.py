"""The launches of `roi_align` and its gradient."""

import math
from typing import Any

from phi.kernels.gpu.runtime.launch import Launch, index_dtype
from phi.kernels.gpu.sampling.channels import channel_constants, words_of
from phi.plans.sampling import BoxesPlan

BLOCK, SIDE = 256, 16
READ_PACK = 8  # the most channels that a thread reads for a sample
SUMMED_CHANNELS = 32  # the most that share the weights that a thread works out for its cell
ITEMS = 2 * BLOCK  # about so many bins and packs make the work of a block


def finding(plan: BoxesPlan) -> Launch:
    return _launch(plan, "find_boxes", plan.boxes, {}, {})


def reading(plan: BoxesPlan) -> Launch:
    bins, packs = math.prod(plan.bins), -(-plan.channels // _pack_size(plan))
    blocks = -(-packs // max(ITEMS // bins, 1))
    sizes = {
        "blocks": blocks,
        "packs_each": -(-packs // blocks),
        "bins": bins,
        "columns": plan.bins[1],
    }
    constants = {"INTERLEAVED": plan.channels_last}
    return _launch(plan, "read_boxes", plan.boxes * blocks * BLOCK, constants, sizes)


def spreading(plan: BoxesPlan) -> Launch:
    size = _pack_size(plan)
    packs = min(-(-plan.channels // size), SUMMED_CHANNELS // size)
    down, across = (-(-length // SIDE) for length in plan.size)
    sizes = {"bundles": -(-plan.channels // (packs * size)), "across": across, "down": down}
    threads = plan.batch * math.prod(sizes.values()) * BLOCK
    return _launch(plan, "spread_boxes", threads, {"PACKS": packs}, sizes)


def index_of(plan: BoxesPlan) -> str:
    cells = plan.batch * math.prod(length + SIDE for length in plan.size)
    positions = max(cells, plan.boxes * math.prod(plan.bins))
    return index_dtype(positions * (plan.channels + SUMMED_CHANNELS))


def _pack_size(plan: BoxesPlan) -> int:
    return int(channel_constants(plan, plan.channels_last, READ_PACK)["PACK_SIZE"])


def _launch(
    plan: BoxesPlan, name: str, threads: int, constants: dict[str, Any], sizes: dict[str, Any]
) -> Launch:
    boxes = {
        "count": plan.boxes, "batch": plan.batch, "channels": plan.channels,
        "ratio": plan.sampling_ratio, "aligned": plan.aligned,
        "scale": words_of(plan.spatial_scale, plan.real), "size": plan.size[::-1],
        "bins": plan.bins[::-1], "x": plan.strides(plan.size), "y": plan.strides(plan.bins),
    }  # fmt: skip
    return Launch.of(
        f"sampling/{name}",
        channel_constants(plan, plan.channels_last, READ_PACK) | constants,
        threads=threads,
        block_size=BLOCK,
        index=index_of(plan),
        sizes={"boxes": boxes, **sizes},
    )
