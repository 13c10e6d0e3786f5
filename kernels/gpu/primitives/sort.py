"""The launches of sort.cl.

CuPy's sort takes memory that a CUDA graph would lose, and cannot carry values or skip high bits.
Oclgrind finds races in PyOpenCL's.
"""

import functools
from typing import Any

from phi.kernels.gpu.runtime.device import GpuDevice, Room
from phi.kernels.gpu.runtime.launch import Launch, c_type
from phi.plans.dtypes import numpy_dtype

MOST_DIGITS = 256  # a block has a thread for each
BYTES_PER_THREAD = 60  # of keys or cargo; with more, a tile outgrows the local memory of some GPUs
SHARED_PER_THREAD = 2 * BYTES_PER_THREAD + 4  # bytes: keys, cargo, and where a digit's keys go


class Sorter:
    """A stable sort of `count` keys of so many bits. The first `loaded` of them have cargo."""

    def __init__(self, count: int, bits: int, key: str, cargo: str, loaded: int = 0) -> None:
        self.count, self.bits, self.key, self.cargo = count, max(bits, 1), key, cargo
        self.loaded, self.plan_for = loaded, functools.cache(self._plan)

    def _plan(self, room: Room) -> tuple[int, list[list[Launch]]]:
        """The size of the table of counts, and the launches of each pass."""
        count, key, cargo, loaded = self.count, self.key, self.cargo, self.loaded
        fitting = min(MOST_DIGITS, room.threads, room.shared_bytes // SHARED_PER_THREAD)
        block = max(1 << fitting.bit_length() - 1, 32)
        at_once = BYTES_PER_THREAD // max(numpy_dtype(key).itemsize, numpy_dtype(cargo).itemsize)
        tiles, passes = -(-count // (block * at_once)), -(-self.bits // (block.bit_length() - 1))
        digit_bits = -(-self.bits // passes)
        sizes = {"keys": count, "tiles": tiles, "mask": 2**digit_bits - 1}
        return block * (tiles + 1), [
            [
                Launch.of(
                    "primitives/sort",
                    {"STAGE": f"STAGE_{stage}", "AT_ONCE": at_once, "CARGO": c_type(cargo)},
                    threads=blocks * block,
                    block_size=block,
                    index=key,
                    sizes=sizes | {"loaded": count if shift else loaded, "shift": shift},
                )
                for stage, blocks in (("COUNT", tiles), ("SCAN", 2**digit_bits), ("PLACE", tiles))
            ]
            for shift in range(0, passes * digit_bits, digit_bits)
        ]

    def __call__(self, device: GpuDevice, keys: Any, cargo: Any = None) -> tuple[Any, Any]:
        """The keys in order, each with its cargo or else its position. `keys` is overwritten."""
        table_size, passes = self.plan_for(device.room(keys))
        counts = device.scratch(table_size, self.key, keys)
        spare_keys = device.scratch(self.count, self.key, keys)
        holds = [device.scratch(self.count, self.cargo, keys) for _ in passes[:2]]
        for number, launches in enumerate(passes):
            for launch in launches:
                device.run(launch, (keys, cargo, counts, spare_keys, holds[number % 2]))
            keys, spare_keys, cargo = spare_keys, keys, holds[number % 2]
        return keys, cargo
