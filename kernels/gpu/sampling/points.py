"""The launches of read_points.cl, for the result, and slopes.cl, for the coordinates' gradient."""

import functools
import math

from phi.kernels.gpu.runtime.launch import Launch, index_dtype
from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.gpu.sampling.channels import Pack, words_of
from phi.kernels.gpu.sampling.taps import lanes_of, point_constants, reaches_of, sampling_of
from phi.plans.dtypes import FLOATS, bits_dtype
from phi.plans.sampling import PointsPlan

BLOCK = 128
READ_PACK, SLOPES_PACK = Pack(8, 8), Pack(4, 8, loads=2)
MOST_LANES = 8
PATCH_HEIGHT, PATCH_WIDTH, CUBIC_PATCH = 8, 32, 16
THREADS_WANTED, MOST_TURNS = 1 << 20, 8
# The least channels, and the least queries for each cell, at which a channels-last copy pays.
REGROUPED_CHANNELS, REGROUPED_READS = 4, 8


def regroups(plan: PointsPlan) -> bool:
    """Whether to read a channels-last copy of x, where one fetch brings a cell's channels."""
    is_read_often = plan.queries >= REGROUPED_READS * plan.cells
    return not plan.interleaves and plan.channels >= REGROUPED_CHANNELS and is_read_often


def _patches(plan: PointsPlan, lanes: int) -> tuple[dict[str, Constant], dict[str, int]]:
    """The constants and the struct of patches.h.

    Patches are not used where several threads share a point, since those already fill a cache line.
    """
    width, band = CUBIC_PATCH if plan.mode == "bicubic" else PATCH_WIDTH, PATCH_HEIGHT * plan.row
    helps = lanes == 1 and plan.rank == 2 and plan.row > width and band <= plan.queries
    fields = {"queries": plan.queries // band * band, "row": plan.row, "band": band}
    return {"PATCH_WIDTH": width * helps, "PATCH_HEIGHT": PATCH_HEIGHT}, fields


def reading(plan: PointsPlan, directed: bool) -> Launch:
    dtype, regrouped = bits_dtype(plan.dtype) if plan.mode == "nearest" else "", regroups(plan)
    constants = point_constants(plan, directed, READ_PACK, regrouped, dtype)
    packs = -(-plan.channels // int(constants["PACK_SIZE"]))
    interleaved = plan.interleaves or regrouped
    patched, patches = _patches(plan, packs if interleaved else 1)
    threads = plan.batch * plan.queries * plan.heads * packs
    sizes = {
        "threads": threads, "packs": packs, "sampling": sampling_of(plan, (), regrouped),
        "missing": words_of(math.nan if plan.dtype in FLOATS else 0, plan.dtype),
        "patches": patches,
    }  # fmt: skip
    return Launch.of(
        "sampling/read_points",
        constants | patched | {"INTERLEAVED": interleaved},
        threads=threads,
        block_size=BLOCK,
        index=index_dtype(*reaches_of(plan)),
        sizes=sizes,
    )


def sloping(plan: PointsPlan, directed: bool, peaks: bool, wanted: tuple[bool, ...]) -> Launch:
    """`wanted` is for the gradients of the coordinates and of the weights."""
    make = functools.partial(_sloping, plan, directed, peaks, wanted)
    return Launch.shrinkable(make, BLOCK, MOST_LANES)


def _sloping(
    plan: PointsPlan, directed: bool, peaks: bool, wanted: tuple[bool, ...], block: int
) -> Launch:
    regrouped = regroups(plan)
    constants = point_constants(plan, directed, SLOPES_PACK, regrouped)
    lanes = lanes_of(plan, plan.interleaves or regrouped, SLOPES_PACK, MOST_LANES)
    blocks, turns = -(-plan.queries * lanes // block), sum(plan.points)
    if not plan.weight_dtype:
        # In a large grid a block takes several turns of queries, so that fewer blocks compete for
        # the atomic maximum that finds their sample's scale.
        most = max(min(plan.count * lanes // THREADS_WANTED, MOST_TURNS), 1)
        in_all, blocks = blocks, -(-blocks // most)
        turns = -(-in_all // blocks)
    patched, patches = _patches(plan, lanes)
    constants |= patched | {"LANES": lanes, "SLOPES": any(wanted), "PEAKS": peaks}
    constants["ONE_PACK"] = plan.channels == lanes * int(constants["PACK_SIZE"])
    sizes = {
        "turns": turns,
        "blocks": blocks,
        "patches": patches,
        "sampling": sampling_of(plan, (), regrouped),
    }
    return Launch.of(
        "sampling/slopes",
        constants,
        threads=plan.batch * plan.heads * blocks * block,
        block_size=block,
        index=index_dtype(*reaches_of(plan)),
        sizes=sizes | dict(zip(("wants_coordinates", "wants_weights"), wanted, strict=True)),
    )
