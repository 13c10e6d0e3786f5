"""The launches that find the most frequent value of each block."""

import math
from typing import Any

from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype
from phi.kernels.strided import dense_strides
from phi.plans.dtypes import numpy_dtype
from phi.plans.rescale import RescalePlan
from phi.registry.records import Run

IN_REGISTERS, BY_ONE_THREAD = 32, 256  # the most cells of a block
CELLS_A_SHARE = 16
SLOTS_AT_ONCE = 1 << 22


def vote_limit(plan: RescalePlan) -> str | None:
    """A mode takes blocks of under 2**32 cells."""
    if plan.method == "mode" and plan.block_cells >= 2**32:
        return f"a mode takes blocks of fewer than {2**32} cells, got {plan.block_cells}"
    return None


def by_votes(device: GpuDevice, plan: RescalePlan) -> Run:
    lowered, cells, blocks = plan.lower().axes, plan.block_cells, plan.outputs[0].size
    sizes = [axis.size for axis in lowered]
    axes = [
        {"count": a.count, "factor": min(int(a.step), a.size), "size": a.size, "stride": stride}
        for a, stride in zip(lowered, dense_strides(sizes, 1, range(len(sizes))), strict=True)
    ]
    constants = cell_constants(plan.cell_dtype)
    if cells <= BY_ONE_THREAD:
        held = max(1 << (cells - 1).bit_length(), 4) if cells <= IN_REGISTERS else 0
        launch = Launch.of(
            "rescale/vote", {**constants, "RANK": len(axes), "HELD": held, "ROUND": held or 4},
            threads=blocks, block_size=256, index=index_dtype(math.prod(sizes)),
            sizes={"axes": axes, "blocks": blocks},
        )  # fmt: skip
        return lambda x, y: device.run(launch, (x, y))

    slot_bits = min((cells - 1).bit_length(), 8 * numpy_dtype(plan.cell_dtype).itemsize) + 1
    batch, shares = min(max(SLOTS_AT_ONCE >> slot_bits, 1), blocks), -(-cells // CELLS_A_SHARE)
    index = index_dtype(math.prod(sizes), batch << slot_bits, 2 * cells)

    def launches(first: int) -> tuple[Launch, Launch]:
        count, both = min(batch, blocks - first), {"first": first, "slot_bits": slot_bits}
        own = {"axes": axes, "shares": shares, "blocks": count, "whole_block": cells}
        return Launch.of(
            "rescale/tally", {**constants, "RANK": len(axes)},
            threads=count * shares, block_size=256, index=index, sizes=own | both,
        ), Launch.of(
            "rescale/winner", constants,
            threads=count * 256, block_size=256, index=index, sizes=both,
            least_block=1, keeps_blocks=True,
        )  # fmt: skip

    batches = [launches(first) for first in range(0, blocks, batch)]

    def run(x: Any, y: Any) -> None:
        tables = [device.zeros(batch << slot_bits, dtype, x) for dtype in (index, "uint32")]
        for tally, winner in batches:
            device.run(tally, (x, *tables))
            device.run(winner, (x, y, *tables))

    return run
