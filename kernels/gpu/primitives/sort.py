"""The launches of sort.cl.

CuPy's sort takes memory that a CUDA graph would lose, and cannot carry values or skip high bits.
Oclgrind finds races in PyOpenCL's.
"""

from typing import Any

from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import Launch, c_type
from phi.plans.dtypes import numpy_dtype

DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS  # also the threads of a block
BYTES_PER_THREAD = 60  # of keys or cargo; with more, a tile outgrows the local memory of some GPUs


class Sorter:
    """A stable sort of `count` keys of so many bits. The first `loaded` of them have cargo."""

    def __init__(self, count: int, bits: int, key: str, cargo: str, loaded: int = 0) -> None:
        at_once = BYTES_PER_THREAD // max(numpy_dtype(key).itemsize, numpy_dtype(cargo).itemsize)
        tiles, passes = -(-count // (DIGITS * at_once)), -(-max(bits, 1) // DIGIT_BITS)
        digit_bits = -(-max(bits, 1) // passes)
        self.count, self.key, self.cargo = count, key, cargo
        self.table_size = DIGITS * (tiles + 1)
        sizes = {"keys": count, "tiles": tiles, "mask": 2**digit_bits - 1}
        self.passes = [
            [
                Launch.of(
                    "primitives/sort",
                    {"STAGE": f"STAGE_{stage}", "AT_ONCE": at_once, "CARGO": c_type(cargo)},
                    threads=blocks * DIGITS,
                    block_size=DIGITS,
                    index=key,
                    sizes=sizes | {"loaded": count if shift else loaded, "shift": shift},
                )
                for stage, blocks in (("COUNT", tiles), ("SCAN", 2**digit_bits), ("PLACE", tiles))
            ]
            for shift in range(0, passes * digit_bits, digit_bits)
        ]

    def __call__(self, device: GpuDevice, keys: Any, cargo: Any = None) -> tuple[Any, Any]:
        """The keys in order, each with its cargo or else its position. `keys` is overwritten."""
        counts = device.scratch(self.table_size, self.key, keys)
        spare_keys = device.scratch(self.count, self.key, keys)
        holds = [device.scratch(self.count, self.cargo, keys) for _ in self.passes[:2]]
        for number, launches in enumerate(self.passes):
            for launch in launches:
                device.run(launch, (keys, cargo, counts, spare_keys, holds[number % 2]))
            keys, spare_keys, cargo = spare_keys, keys, holds[number % 2]
        return keys, cargo
